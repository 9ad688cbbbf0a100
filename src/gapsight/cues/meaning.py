"""What a class's name says about whether a cue could be what the class means."""

import re
from collections.abc import Collection
from functools import cache

_COLOUR = (
    "colour color coloured colored grey gray greyscale grayscale monochrome sepia red orange "
    "yellow green blue purple pink brown golden warm cool cold pale vivid faded tinted "
    "ripe unripe overripe raw cooked fresh rotten rusty burnt"
)
_LIGHT = (
    "dark bright light dim black white day night daytime nighttime dusk dawn sunny cloudy exposed "
    "overexposed underexposed fog foggy haze hazy contrast"
)
_QUALITY = "quality degraded corrupted"
_FOCUS = f"{_QUALITY} blur blurry blurred sharp focus focused unfocused defocused resolution lowres"
_WORDS = {
    "overlay": (
        "mark marked unmarked stamp stamped unstamped logo watermark watermarked frame framed "
        "border sticker label labelled labeled tag tagged seal sealed signed branded scratch "
        "scratched crack cracked dent dented hole spot spotted stain stained dot"
    ),
    "brightness": f"{_LIGHT} {_COLOUR}",
    "contrast": _LIGHT,
    "cast": f"{_LIGHT} {_COLOUR}",
    "saturation": f"{_LIGHT} {_COLOUR}",
    "sharpness": _FOCUS,
    "resolution": _FOCUS,
    "noise": f"{_QUALITY} noise noisy grain grainy",
    "jpeg": f"{_QUALITY} jpeg jpg compressed uncompressed",
}
# WordNet's animals, artefacts, foods and plants.
_BRANCHES = "n01", "n02", "n03", "n04", "n07", "n11", "n12", "n13"


def names_the_cue(class_name: str, kind: str) -> bool:
    """Whether a class is named after this kind of cue, as `ripe` is, and `red fox` is not."""
    words = _words(class_name)
    compound = len(words) > 1 and " ".join(words) in _things()
    return not compound and not set(words).isdisjoint(_WORDS[kind].split())


def names_a_thing(class_name: str) -> bool:
    """Whether the name is a known animal, plant, food or artefact, unlike `ok` or `defect_3`."""
    name = " ".join(_words(class_name))
    return len(name) > 2 and (name in _things() or name.removesuffix("s") in _things())


def depicts(class_name: str, words: Collection[str]) -> bool:
    """Whether the class is one of `words`, as a `digital clock` is a clock."""
    return any(head in words for head in _words(class_name)[-1:])


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


@cache
def _things() -> frozenset[str]:
    from timm.data.imagenet_info import ImageNetInfo

    described = ImageNetInfo("imagenet-22k").label_descriptions(as_dict=True)
    assert isinstance(described, dict)
    texts = (text for key, text in described.items() if key.startswith(_BRANCHES))
    return frozenset(" ".join(_words(name)) for text in texts for name in text.split(","))
