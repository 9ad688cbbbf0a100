"""Holds discover's cues against the truth, on photos that it never saw."""

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torchvision.ops import box_iou
from torchvision.transforms.v2.functional import pil_to_tensor

from discover import planting
from discover.cases import random_for
from gapsight.core.sample import Sample
from gapsight.models.foreground import foreground
from gapsight.regions.part import Part

BORNE_OUT = 0.05
_OVERLAP = 0.25


def _taken_for(model, photos, toward, edit):
    """Which of the other classes' photos are taken for `toward`, before an edit and after it."""
    hosts = [
        image for image, label in zip(photos.images, photos.labels, strict=True) if label != toward
    ]
    random = random_for("judging")
    return [model.answers(one) == toward for one in (hosts, [edit(h, random) for h in hosts])]


def effect(model, photos, toward, edit):
    """By how much an edit raises the share of other classes' photos that are taken for `toward`."""
    before, after = _taken_for(model, photos, toward, edit)
    return round(float(after.float().mean() - before.float().mean()), 3)


def true_effect(model, photos, toward, name):
    return effect(model, photos, toward, _true_edit(name))


def true_share_turned(model, photos, toward, name):
    """As a card's sentence counts: among the photos that were not taken for the class before."""
    before, after = _taken_for(model, photos, toward, _true_edit(name))
    return round(float(after[~before].float().mean()), 3)


def _true_edit(name):
    return lambda *given: planting.CUES[name].put_in(*given)[0]


def planted_cue(cue, case, examined):
    """The name of the planted cue that `cue` is, if it is one and points to its class."""
    if cue.toward != case.classes[case.toward]:
        return None
    return next((name for name in case.cues if _is(cue, name, case, examined)), None)


def _is(cue, name, case, examined):
    planted = planting.CUES[name]
    if cue.family == "probe":
        return planted.family != "capture" and any(word in cue.name for word in planted.known_as)
    if "capture" in (cue.family, planted.family):
        return cue.property in planted.known_as
    hits = []
    for example in cue.examples:
        row = int(example.sample)
        true, found = examined.boxes[row].get(name), example.box
        if true and found:
            seen = _in_view(true, examined.images[row].size if case.crops else (1, 1))
            hits.append(float(box_iou(torch.tensor([seen]), torch.tensor([found]))) >= _OVERLAP)
    return sum(hits) > len(cue.examples) / 2


def _in_view(box, size):
    sides = np.array(size * 2) / min(size)
    return (np.multiply(box, sides) - (sides - 1) / 2).clip(0, 1).tolist()


def is_on_the_object(cue, examined, folder):
    """Whether most of a part lies on the foreground, as another method outlines that."""
    shares = []
    for example in cue.examples[:3]:
        image = pil_to_tensor(examined.images[int(example.sample)]) / 255
        part = Part(file=folder / cue.recipe["clusters"]).mask(Sample("", image, ""))
        if (whole := foreground(image)) is not None:
            shares.append(float((part * whole).sum() / part.sum()))
    return bool(shares) and np.median(shares) > 0.5


def independent_edit(cue, folder, crops):
    """What a cue says that it is, made again with Pillow."""
    stated = cue.recipe["adding"]["change"]
    kind = stated["kind"]
    if kind == "overlay":
        return lambda photo, random: _over(photo, _overlay(photo, stated, folder, crops))
    if kind == "transplant":
        return lambda photo, random: _over(photo, _donor(photo, stated, folder, random))
    if kind == "blur":
        return lambda photo, random: planting.blurred(stated["sigma"] * min(photo.size))(
            photo, random
        )
    if kind == "noise":
        return planting.noisy(stated["sigma"] * 255 * 0.77)  # That of a mid grey.
    if kind == "jpeg":
        return planting.compressed(stated.get("quality", 20))
    if kind == "low_resolution":
        return planting.shrunk(stated.get("factor", 3))

    def toned(photo, random):
        photo = planting.gained(*stated.get("gains", (1.0, 1.0, 1.0)))(photo, random)
        photo = photo.point(lambda value: value + round(255 * stated.get("offset", 0)))
        photo = ImageEnhance.Color(photo).enhance(stated.get("saturation", 1))
        return ImageEnhance.Contrast(photo).enhance(stated.get("contrast", 1))

    return toned


def _over(photo, layer):
    return Image.alpha_composite(photo.convert("RGBA"), layer).convert("RGB")


def _overlay(photo, stated, folder, crops):
    if "text" in stated:
        opacity = stated.get("opacity", 1)
        picture = planting.words(stated["text"], stated.get("colour", "white"), opacity, weight=1)
    else:
        picture = Image.open(folder / stated["image"])
    in_view = crops and stated.get("relative_to", "view") == "view"
    view = Image.new("RGBA", (min(photo.size),) * 2 if in_view else photo.size)
    if (place := stated.get("place")) == "original":
        drawn = picture.resize(view.size)
    else:
        x, y = ("right" in place, "bottom" in place) if place else (stated["x"], stated["y"])
        fits = ImageOps.contain(picture, view.size).width
        width = stated["size"] * fits if "size" in stated else picture.width
        drawn = planting.layer(view, picture, width, x, y)
    return planting.layer(photo, drawn, drawn.width, 0.5, 0.5)


def _donor(photo, stated, folder, random):
    """Kept off the middle of the photo, where the object mostly is."""
    donor = Image.open(random.choice(sorted((folder / stated["donors"]).iterdir()))).resize(
        photo.size
    )
    return Image.composite(Image.new("RGBA", photo.size), donor, planting.oval(photo, random, 0.3))
