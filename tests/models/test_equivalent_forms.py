"""One model in many equivalent forms: the plain verdicts, a refusal or `inconclusive`.

Never another verdict. Once its form is stated, only the plain verdicts will do.
GAPSIGHT_SEEDS sets how many draws of images, forms and batch sizes are tried.
"""

import colorsys
import os
import random
from collections import namedtuple
from functools import cache
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import box_convert, masks_to_boxes

import gapsight as gs
from support.small import verdicts
from support.tasks import HEIGHT, WIDTH, scene

SEEDS = range(int(os.environ.get("GAPSIGHT_SEEDS", 1)))
HUE = {"change": {"kind": "hue", "degrees": 60}, "search": {"kind": "grid", "steps": 3}}
SHIFT = {"change": {"kind": "shift", "distance": 0.15}, "search": {"kind": "random", "steps": 4}}
Named = namedtuple("Named", "features logits")


def pictures(seed):
    """A block in each, at its own place. A sixth of a turn of hue never ends near a boundary."""
    draw, images = random.Random(seed), []
    for degrees in draw.sample([0, 60, 120, 240], 4):
        left, top = draw.randint(9, 26), draw.randint(6, 12)
        box = left, top, left + draw.randint(8, 12), top + draw.randint(8, 12)
        images.append(scene((box, colorsys.hsv_to_rgb(degrees / 360, 0.9, 0.9))))
    return torch.stack(images)


def colour(images):
    return images.amax((2, 3))


# The known models.


def classes(images):
    """Red, yellow, magenta, green, cyan, blue and white, by the nearest colour."""
    corners = [[1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1]]
    return 6 - 12 * (colour(images)[:, None] - torch.tensor(corners)).square().sum(2)


def present(images):
    """Each of red, green and blue, on its own."""
    return 12 * (colour(images) - 0.5)


def pixels(images):
    """Background, something red, and something else."""
    red, bright = 12 * (images[:, 0] - 0.5), 12 * (images.amax(1) - 0.5)
    return torch.stack([-bright, red, torch.minimum(bright, -red)], 1)


def objects(images):
    """(N, 3, 4) corners in pixels and (N, 3) logits: the block if it has red, and a blue ghost."""
    bright = images.amax(1) > 0.5
    bright[:, 0, 0] |= ~bright.any(2).any(1)
    block = masks_to_boxes(bright) + torch.tensor([0, 0, 1, 1])
    ghost = torch.tensor([WIDTH - 6.0, 1, WIDTH - 1, 5]).expand_as(block)
    red, _, blue = present(images).unbind(1)
    return torch.stack([block, ghost, ghost], 1), torch.stack([red, blue - 1, 0 * red - 9], 1)


CHECKS = {
    "classification": [
        HUE | {"expect": {"kind": "keeps_answer", "max_drop": 1}},
        HUE | {"expect": {"kind": "stays_in", "classes": [0, 1, 2], "max_drop": 1}},
    ],
    "multilabel": [HUE | {"expect": {"kind": "same_labels", "classes": [0]}}],
    "segmentation": [HUE | {"expect": {"kind": "keeps_mask", "classes": [1]}}],
    "detection": [HUE, HUE | {"expect": "no_new_objects"}, SHIFT],
}

# Their forms. Each is a function of images, and what would state it.


def of_scores(known, draw):
    gain = draw.uniform(2, 30)
    shares = (lambda z: z.sigmoid()) if known is present else (lambda z: z.softmax(1))
    forms = {
        "logits": (lambda z: z, "logits"),
        "scaled up": (lambda z: z * gain, "logits"),
        "probabilities": (shares, "probabilities"),
        "rounded": (lambda z: shares(z).round(decimals=2), "probabilities"),
        "percentages": (lambda z: 100 * shares(z), "percentages"),
        "one-hot": (lambda z: shares(z).round(), "probabilities"),
    }
    if known is present:
        forms["log-probabilities"] = F.logsigmoid, None
    else:
        forms["log-probabilities"] = lambda z: z.log_softmax(1), "logits"
        forms["shares of any whole"] = lambda z: gain * shares(z), "probabilities"
    if known is classes:
        forms["scaled down"] = lambda z: z / (100 * gain), "similarities"
        forms["similarities"] = lambda z: (z / 20).sigmoid(), "similarities"
        forms["small similarities"] = lambda z: (z / 20).sigmoid() / 7, "similarities"
        forms["cosines"] = lambda z: (z / 40).tanh(), "similarities"
    return {
        name: (lambda images, form=form: form(known(images)), meaning and {"outputs": meaning})
        for name, (form, meaning) in forms.items()
    }


def of_parts(known, draw):
    width, offset = draw.choice([5, 32, 64]), draw.choice([0, 0.5])

    def features(images):
        maps = images.repeat(1, width, 1, 1)[:, :width] - offset
        return maps if known is pixels else colour(maps)

    forms = {
        "first of a tuple": (lambda z, other: (z, other), 0),
        "second of a tuple": (lambda z, other: (other, z), 1),
        "after nothing": (lambda z, other: [None, z], 1),
        "named tuple": (lambda z, other: Named(other, z), "logits"),
        "mapping": (lambda z, other: {"hidden": other, "head": z}, "head"),
    }
    return {
        name: (lambda x, form=form: form(known(x), features(x)), {"output_key": key})
        for name, (form, key) in forms.items()
    }


def of_maps(draw):
    names = {"labels": ["background", "red", "other"]}
    return {
        "classes last": (lambda images: pixels(images).movedim(1, -1), {}),
        "class numbers": (lambda images: pixels(images).argmax(1), names),
        "class numbers as floats": (lambda images: pixels(images).argmax(1).float(), names),
    }


def of_boxes(draw):
    numbers, names = torch.arange(3), {"labels": ["block", "ghost", "other"]}

    def rows(boxes, scores):
        return torch.cat([boxes, scores[..., None], numbers.expand_as(scores)[..., None]], 2)

    def anchors(boxes, logits, before):
        objectness = [logits.sigmoid()[..., None]] * before
        scores = torch.eye(3).expand(len(boxes), 3, 3) if before else logits.sigmoid().diag_embed()
        return F.pad(torch.cat([boxes, *objectness, scores], 2), (0, 0, 0, 9))

    def queries(boxes, logits, columns):
        table = F.pad(torch.where(torch.eye(3).bool(), logits[..., None], -12), (0, columns - 3))
        return {"logits": table, "pred_boxes": boxes}

    def listed(boxes, scores):
        return [
            {"boxes": b, "scores": s, "labels": numbers} for b, s in zip(boxes, scores, strict=True)
        ]

    layouts = {
        "mappings": (lambda b, z: listed(b, z.sigmoid()), {}),
        "logits": (listed, {"outputs": "logits"}),
        "percentages": (lambda b, z: listed(b, 100 * z.sigmoid()), {"outputs": "percentages"}),
        "tuple": (lambda b, z: (b, z.sigmoid(), numbers.expand_as(z)), {"task": "detection"}),
        "rows": (lambda b, z: rows(b, z.sigmoid()), {"task": "detection"}),
        "yolov5": (lambda b, z: anchors(b, z, 1), {"outputs": "yolov5"}),
        "yolov8": (lambda b, z: anchors(b, z, 0).mT, {"outputs": "yolov8"}),
        "sigmoid queries": (lambda b, z: queries(b, z, 3), names),
        "softmax queries": (lambda b, z: queries(b, z, 4), names),
    }

    def form(layout, box_format, units):
        def network(images):
            boxes, logits = objects(images)
            boxes = boxes / torch.tensor([WIDTH, HEIGHT] * 2) if units == "fractions" else boxes
            if box_format == "yxyx":
                return layout(boxes[..., [1, 0, 3, 2]], logits)
            return layout(box_convert(boxes, "xyxy", box_format), logits)

        return network

    forms = {}
    ways = [(f, u) for f in ("xyxy", "xywh", "cxcywh", "yxyx") for u in ("pixels", "fractions")]
    ways = draw.sample(ways, len(ways)) + draw.sample(ways, 1)
    for (name, (layout, fields)), (box_format, units) in zip(layouts.items(), ways, strict=True):
        stated = fields | {"box_format": box_format, "box_units": units}
        forms[name] = form(layout, box_format, units), stated
    return forms


def forms_of(task, draw):
    if task == "detection":
        return of_boxes(draw)
    known = {"classification": classes, "multilabel": present, "segmentation": pixels}[task]
    maps = of_maps(draw) if known is pixels else {}
    return of_scores(known, draw) | of_parts(known, draw) | maps


def delivered(network, draw):
    """The same numbers, perhaps in arrays, in memory that is refilled, or for one batch size."""
    arrays, refills, batch = draw.random() < 0.4, draw.random() < 0.6, draw.choice([None, 1, 3, 7])
    kept = {}

    def deliver(part, path):
        if isinstance(part, dict):
            return {name: deliver(one, (*path, name)) for name, one in part.items()}
        if isinstance(part, tuple | list):
            items = [deliver(one, (*path, place)) for place, one in enumerate(part)]
            return Named(*items) if isinstance(part, Named) else type(part)(items)
        if part is not None and refills:
            part = kept.setdefault((path, part.shape), torch.empty_like(part)).copy_(part)
        return np.asarray(part) if arrays and part is not None else part

    def predict(images):
        assert batch in (None, len(images))
        return deliver(network(images), ())

    return predict, {"batch": batch}


def outcome(task, network, seed, /, **fields):
    """Each check's verdicts, or None where it is inconclusive."""
    checks = [
        gs.Invariance(name=str(number), evidence=False, **check)
        for number, check in enumerate(CHECKS[task])
    ]
    suite = gs.Suite(
        model=gs.load_model(network, **fields), data=gs.load_data(pictures(seed)), checks=checks
    )
    with mock.patch("gapsight.workflows.run.write_report"):  # It would take half of the time.
        results = gs.run(suite).checks
    return [None if one.status == "inconclusive" else verdicts(one) for one in results]


@cache
def plain(task, seed):
    network, stated = next(iter(forms_of(task, random.Random(seed)).values()))
    found = outcome(task, network, seed, task=task, **stated)
    assert None not in found
    assert {"gap", "no_gap_found"} <= {v for one in found for v in one}
    return found


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in CHECKS for name in forms_of(task, random.Random(0))]
)
def test_no_form_gives_another_verdict(task, name, seed):
    network, stated = forms_of(task, random.Random(seed))[name]
    network, fields = delivered(network, random.Random(f"{seed} {task} {name}"))
    wanted = plain(task, seed)
    # No output tells these tasks from others, nor one raw YOLO layout from the other.
    if task in ("multilabel", "segmentation"):
        fields["task"] = task
    elif name.startswith("yolo") or name in ("tuple", "rows"):
        fields |= {key: stated[key] for key in ("outputs", "task") if key in stated}

    try:
        found = outcome(task, network, seed, **fields)
    except gs.InputError as error:
        found = str(error)
    if isinstance(found, str):
        assert any(f"`{field}" in found for field in stated or ["outputs"])
    else:
        for ours, theirs in zip(found, wanted, strict=True):
            pairs = zip(ours or theirs, theirs, strict=True)
            assert all(one in (other, "inconclusive") for one, other in pairs), (found, wanted)
    if stated is not None:
        assert outcome(task, network, seed, **fields | stated) == wanted
