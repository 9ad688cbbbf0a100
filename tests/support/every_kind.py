"""A small suite file that fails, for each kind of check and for each task of a model."""

import numpy as np
from PIL import Image
from torchvision.transforms.functional import to_pil_image

from support.marked import lay_out_marked
from support.project import MODEL, TURN, write_suite
from support.tasks import RED, scene

_QUICK = TURN | {"search": {"kind": "grid", "steps": 4}, "evidence": {"draws": 8, "shrink": False}}
_NET = """
import torch
from torch import nn

def build():
    mixer = nn.Conv2d(3, 3, 1, bias=False)
    mixer.weight.data = 20 * torch.eye(3).view(3, 3, 1, 1)
    return nn.Sequential(mixer, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
"""
_TASK_NETS = """
from support import tasks

def detection():
    return tasks.BlobDetector(shortcut=True)

def segmentation():
    return tasks.Segmenter(shortcut=True)

def colours():
    return lambda images: (images.amax((2, 3)) - 0.5) * 20
"""

KINDS = {
    "invariance": _QUICK | {"region": {"kind": "box", "box": [0, 0, 12, 12]}},
    "sweep": {"changes": ["hue", "fog"], "levels": 2, "allow_drop": 0.1, "health_check": False},
    "shortcuts": {"families": ["overlay"]},
    "coverage": {
        "profile": "photos",
        "add": "turn",
        "criteria": [{"kind": "kmnc", "minimum": 1}, "nbc", "snac", "tknc", "tknp", "nc"],
    },
    "stability": {
        "explainer": ["gradcam", "saliency"],
        "nb_samples": 2,
        "fidelity_steps": 2,
        "maximum": 0,
    },
}
TASKS = {
    "classification": {"source": "nets.py:colours", "labels": MODEL["labels"]},
    "multilabel": {"source": "nets.py:colours", "labels": MODEL["labels"]},
    "regression": {"source": "nets.py:colours"},
    "embedding": {"source": "nets.py:colours"},
    "detection": {"source": "nets.py:detection", "labels": ["background", "sign"]},
    "segmentation": {"source": "nets.py:segmentation", "labels": ["background", "sign"]},
}
_EXPECT = {"regression": {"expect": {"kind": "stays_within", "tolerance": 8}}}


def suite_of_kind(folder, kind):
    check = KINDS[kind] | {"kind": kind, "name": "the check"}
    if kind == "shortcuts":
        model, data = lay_out_marked(folder)
        return write_suite(folder, check, model=model, data=data)
    for channel, name in enumerate(MODEL["labels"]):
        pixels = np.random.default_rng(channel).integers(20, 60, (12, 18, 3), dtype=np.uint8)
        pixels[2:9, 3:11, channel] = 220
        (folder / "photos" / name).mkdir(parents=True)
        Image.fromarray(pixels).save(folder / "photos" / name / "a.png")
    (folder / "mixer.py").write_text(_NET)
    needed = [_QUICK] if "add" in check else []
    return write_suite(folder, *needed, check, model=MODEL | {"source": "mixer.py:build"})


def suite_of_task(folder, task):
    (folder / "nets.py").write_text(_TASK_NETS)
    (folder / "photos").mkdir()
    for left in (4, 8):
        image = scene(((left, 4, left + 10, 16), RED), ((30, 12, 44, 28), RED))
        to_pil_image(image).save(folder / "photos" / f"{left}.png")
    check = _QUICK | _EXPECT.get(task, {})
    return write_suite(folder, check, model=TASKS[task] | {"task": task})
