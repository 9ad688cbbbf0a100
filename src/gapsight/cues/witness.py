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
from gapsight.models.features import load_pretrained

SIGLIP = "google/siglip-base-patch16-224"

Role = Literal["foreign", "object", "unknown"]

_SIDE = 224
_SURROUNDINGS = ["snow", "grass", "sand", "water", "sky", "trees", "leaves", "flowers", "soil", "rocks", "gravel", "a road", "a floor", "a carpet", "wood", "a brick wall", "tiles", "fabric", "a sofa", "a table", "a fence", "a cage", "a net", "a plain background", "a person", "a hand", "a ruler", "a sticker", "a coin", "a leash", "a toy", "a ball", "a bowl", "a cup", "a pen", "a cable", "a colour chart", "a traffic cone"]
_OBJECTS = ["an animal", "a dog", "a cat", "a bird", "a fish", "an insect", "fur", "an animal's legs", "skin", "food", "fruit", "a vehicle", "a wheel", "a boat", "an aircraft", "a machine", "a tool", "an electronic device", "a musical instrument", "metal", "a building", "a window", "furniture", "clothing", "a sign"]
_KNOWN = -7.0
"""A logit above which the witness sees the class in whole photos of it."""
_FAR = 4.0


@dataclass(frozen=True)
class Testimony:
    name: str
    role: Role
    reason: str


def testify(
    wholes: Sequence[Tensor], masks: Sequence[Tensor], class_name: str, is_a_thing: bool
) -> Testimony:
    """What the (H, W) `masks` show in these (C, H, W) photos of a class, the clearest first."""
    cut_outs = [_cut_out(image, mask) for image, mask in zip(wholes, masks, strict=True)]
    words = (*_SURROUNDINGS, *_OBJECTS)
    texts = torch.cat([_texts(words), _texts((class_name.replace("_", " "),))])
    alone, whole = (_logits(_sheet(pictures), texts) for pictures in (cut_outs, wholes))
    best = int(alone[:-1].argmax())
    name = words[best]
    if not is_a_thing and whole[-1] < _KNOWN:
        return Testimony(
            name, "unknown", f"the name '{class_name}' gives the witness nothing to go by"
        )
    if alone[-1] > min(alone[best], whole[-1] - _FAR / 2):
        return Testimony(class_name, "object", f"the witness sees {class_name} in the cut-outs")
    if name in _OBJECTS:
        kinds = whole[len(_SURROUNDINGS) : -1].topk(3).indices.tolist()
        if name in (_OBJECTS[kind] for kind in kinds):
            return Testimony(
                name, "object", f"the witness sees {name} in it and in the whole photo"
            )
        return Testimony(name, "unknown", f"it looks like {name}, which may belong to the object")
    as_object = alone[len(_SURROUNDINGS) : -1].max()
    if alone[-1] > whole[-1] - _FAR or alone[best] - as_object.maximum(alone[-1]) < 1:
        return Testimony(name, "unknown", "the witness cannot tell it from the object")
    return Testimony(name, "foreign", f"the witness sees {name} in it, and no {class_name}")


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
