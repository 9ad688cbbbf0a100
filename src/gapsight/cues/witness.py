"""SigLIP as a witness: it names a cut-out, and says whether the class itself is in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes.planes import resized
from gapsight.cues.base import box_of
from gapsight.cues.meaning import names_a_thing
from gapsight.models.features import load_pretrained

SIGLIP = "google/siglip-base-patch16-224"

Role = Literal["foreign", "object", "unknown"]

_SIDE = 224
_BACKGROUNDS = (
    *("snow", "grass", "sand", "water", "sky", "trees", "leaves", "flowers", "soil", "rocks"),
    *("gravel", "a road", "a floor", "a carpet", "wood", "a brick wall", "tiles", "fabric"),
    *("a sofa", "a table", "a fence", "a cage", "a net", "a plain background"),
)
_SURROUNDINGS = (
    *_BACKGROUNDS,
    *("a person", "a hand", "a ruler", "a sticker", "a coin", "a leash", "a toy", "a ball"),
    *("a bowl", "a cup", "a pen", "a cable", "a colour chart", "a traffic cone"),
)
_OF_ANIMALS = "an animal", "fur", "an animal's legs", "an animal's ears", "an animal's face"
_OBJECTS = (
    *_OF_ANIMALS,
    *("a dog", "a cat", "a bird", "a fish", "an insect"),
    *("skin", "food", "fruit", "a vehicle", "a wheel", "a boat", "an aircraft", "a machine"),
    *("a tool", "an electronic device", "a musical instrument", "metal", "a building", "a window"),
    *("furniture", "clothing", "a sign"),
)
_ANY_PIECE = "a toy", "a ball", "a bowl", "a cup", "a cable"
"""What a piece of an artefact may look like, once it is cut out."""
_WORDS = *_SURROUNDINGS, *_OBJECTS
_KNOWN = -7.0
"""A logit above which the witness sees the class in whole photos of it."""
_FAR = 4.0


@dataclass(frozen=True)
class Testimony:
    name: str
    role: Role
    reason: str


class Witness:
    """Knows one class, from its name and some (C, H, W) photos of it."""

    def __init__(self, photos: Sequence[Tensor], class_name: str) -> None:
        self.class_name = class_name
        self.texts = torch.cat([_texts(_WORDS), _texts((class_name.replace("_", " "),))])
        self.whole = _logits(_sheet(photos), self.texts)

    def testify(
        self, photos: Sequence[Tensor], masks: Sequence[Tensor], in_the_middle: bool
    ) -> Testimony:
        """What the (H, W) `masks` show in these photos of the class."""
        cut_outs = [_cut_out(image, mask) for image, mask in zip(photos, masks, strict=True)]
        alone, whole, own = _logits(_sheet(cut_outs), self.texts), self.whole, self.class_name
        if in_the_middle:  # A scrap of fur looks like leaves, but a background reaches the border.
            alone[: len(_BACKGROUNDS)] = -torch.inf
        best, kinds = int(alone[:-1].argmax()), slice(len(_SURROUNDINGS), -1)
        name = _WORDS[best]
        if not names_a_thing(own) and whole[-1] < _KNOWN:
            return Testimony(name, "unknown", f"the name '{own}' gives SigLIP nothing to go by")
        if alone[-1] > min(alone[best], whole[-1] - _FAR / 2):
            return Testimony(own, "object", f"SigLIP sees {own} in the cut-outs")
        seen = [_OBJECTS[kind] for kind in whole[kinds].topk(3).indices.tolist()]
        if name in seen or (name in _OF_ANIMALS and not set(seen).isdisjoint(_OF_ANIMALS)):
            return Testimony(name, "object", f"SigLIP sees {name} in it, as in whole photos")
        if name in _OBJECTS or (in_the_middle and name in _ANY_PIECE):
            return Testimony(name, "unknown", f"it looks like {name}, and may belong to the object")
        if alone[-1] > whole[-1] - _FAR or alone[best] - alone[len(_SURROUNDINGS) :].max() < 1:
            return Testimony(name, "unknown", "SigLIP cannot tell it from the object")
        return Testimony(name, "foreign", f"SigLIP sees {name} in it, and no {own}")


@cache
def load_witness() -> tuple[Any, Any]:
    purpose = "to name the parts of photos"
    network = load_pretrained(SIGLIP, "AutoModel", purpose).eval().requires_grad_(False)
    return network, load_pretrained(SIGLIP, "AutoTokenizer", purpose)


@lru_cache(maxsize=64)
def _texts(words: tuple[str, ...]) -> Tensor:
    network, tokenizer = load_witness()
    prompts = [f"a photo of {word}." for word in words]
    # It was trained on texts padded to their full length, and reads no others well.
    tokens = tokenizer(prompts, padding="max_length", truncation=True, return_tensors="pt")
    pooled = [network.text_model(ids).pooler_output for ids in tokens["input_ids"].split(8)]
    return F.normalize(torch.cat(pooled), dim=1)


def embedded(picture: Tensor) -> Tensor:
    pooled = load_witness()[0].vision_model(picture[None] * 2 - 1).pooler_output
    return F.normalize(pooled, dim=1)[0]


def _logits(picture: Tensor, texts: Tensor) -> Tensor:
    network = load_witness()[0]
    logits: Tensor = texts @ embedded(picture) * network.logit_scale.exp() + network.logit_bias
    return logits


def _cut_out(image: Tensor, mask: Tensor) -> Tensor:
    left, top, right, bottom = box_of(mask) or (0, 0, 1, 1)
    height, width = mask.shape
    on_grey = image * mask + 0.5 * (1 - mask)
    rows = slice(int(top * height), round(bottom * height) + 1)
    return on_grey[:, rows, int(left * width) : round(right * width) + 1]


def _sheet(pictures: Sequence[Tensor]) -> Tensor:
    """Four pictures in one, which costs one pass and evens out a poor example."""
    tiles = []
    for number in range(4):
        picture = pictures[number % len(pictures)].expand(3, -1, -1)
        across, down = (max(picture.shape[1:]) - side for side in picture.shape[:0:-1])
        padding = across // 2, across - across // 2, down // 2, down - down // 2
        tiles.append(resized(F.pad(picture, padding, value=0.5)[None], (_SIDE // 2,) * 2)[0])
    return torch.cat([torch.cat(tiles[:2], dim=2), torch.cat(tiles[2:], dim=2)], dim=1)
