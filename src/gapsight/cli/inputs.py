"""The options that state a model and its data, for commands that need no suite."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapsight.cli.options import in_panel

ModelSource = Annotated[
    str, typer.Argument(metavar="MODEL", help="Such as timm:NAME, nets.py:build or net.onnx.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The random seed.")]
Weights = Annotated[str | None, in_panel("Model", "FILE", "Weights to load into the model.")]
Classes = Annotated[
    str | None, in_panel("Model", "A,B|FILE", "Class names in order, or a zero-shot model's.")
]
Task = Annotated[str | None, in_panel("Model", "TASK", "Such as detection or embedding.")]
Resize = Annotated[str | None, in_panel("Model", "N|H,W", "Resize to this short side, or size.")]
Crop = Annotated[str | None, in_panel("Model", "N|H,W", "Then crop the centre to this size.")]
Mean = Annotated[
    str | None, in_panel("Model", "R,G,B", "Normalisation mean, for values of 0 to 1.")
]
Std = Annotated[str | None, in_panel("Model", "R,G,B", "Normalisation standard deviation.")]
Labels = Annotated[
    str | None, in_panel("Data", "FILE", "The images' labels. By default, their folders' names.")
]
Voc = Annotated[str | None, in_panel("Data", "DIR", "Pascal VOC annotations.")]
Kitti = Annotated[str | None, in_panel("Data", "DIR", "KITTI's object labels.")]
Split = Annotated[
    str | None, in_panel("Data", "NAME|FILE", "A split of a data.yaml or ImageSets, or a list.")
]
Fps = Annotated[str | None, in_panel("Data", "N|all", "Frames to take from each second of video.")]


def stated_model(
    source: str, weights: str | None, classes: str | None, task: str | None, **lists: str | None
) -> dict[str, Any]:
    """A suite's `model`. `lists` are options that may hold commas."""
    fields = {"source": source, "weights": weights, "task": task, "labels": _classes(classes)}
    fields |= {name: _listed(given) for name, given in lists.items()}
    return {name: value for name, value in fields.items() if value}


def _classes(given: str | None) -> Any:
    """A lone word that names no file is the class of a model with one score."""
    from gapsight.models.label_files import BUILT_IN

    word = given and given not in BUILT_IN and not set(given) & set(",./\\")
    return [given] if given and word and not Path(given).exists() else _listed(given)


def _listed(given: str | None) -> Any:
    return [part.strip() for part in given.split(",")] if given and "," in given else given
