"""A run's gaps as a torch dataset."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from gapsight.core.errors import InputError
from gapsight.data import Data, load_data, resolve_data
from gapsight.data.png import read_png
from gapsight.engine import Grade
from gapsight.runner import Results, load_suite
from gapsight.workflows.export.boxes import with_boxes
from gapsight.workflows.export.choosing import choose
from gapsight.workflows.export.classes import in_class_folders


class GapDataset(Dataset[tuple[Any, Any]]):
    """The gaps of a run or of its folder, as pairs of a (C, H, W) image in [0, 1] and a target.

    A classifier's target is the model's number of the class. A detector's holds `boxes` (left,
    top, right, bottom) and `labels`, as torchvision's detectors take them. `gaps[k]` says where
    item k came from.

    `checks` and `weakest` narrow the gaps down. `data` holds a detector's annotations; by default
    it is that of the run's suite file, and `model_labelled` does without. `transform` is applied
    to each image.
    """

    def __init__(
        self,
        run: Results | str | Path,
        *,
        checks: Sequence[str] = (),
        weakest: Grade = "borderline",
        data: Any = None,
        model_labelled: bool = False,
        transform: Callable[[Tensor], Any] | None = None,
    ) -> None:
        results = run if isinstance(run, Results) else Results.load(run)
        model = results.model
        if model.task not in ("classification", "detection"):
            raise InputError(
                f"Only the gaps of classifiers and detectors can be exported, and the task of "
                f"{model.name} is {model.task}. Its images are in {results.folder / 'images'}."
            )
        chosen, left_out = choose(results, [checks] if isinstance(checks, str) else checks, weakest)
        if model.task == "classification":
            gaps, notes = in_class_folders(chosen, model.labels)
        else:
            source = None if model_labelled or not chosen else _data_of(results, data)
            gaps, notes = with_boxes(chosen, model.labels, source, results.folder)
            if notes and source is None and not model_labelled:
                notes.append("The run had no suite file. To use annotations, give its `data`.")
        self.gaps, self.notes = tuple(gaps), (*left_out, *notes)
        self.folder, self.transform = results.folder, transform

    def __len__(self) -> int:
        return len(self.gaps)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        gap = self.gaps[index]
        image = read_png(self.folder / gap.image)
        given = self.transform(image) if self.transform else image
        if gap.boxes is None:
            return given, gap.class_number
        boxes = torch.tensor([one.box for one in gap.boxes], dtype=torch.float32).view(-1, 4)
        labels = torch.tensor([one.class_number for one in gap.boxes], dtype=torch.long)
        return given, {"boxes": boxes, "labels": labels}


def _data_of(results: Results, given: Any) -> Data | None:
    if given is not None:
        return load_data(given)
    if results.suite is None:
        return None
    try:
        return resolve_data(load_suite(results.suite).data)
    except InputError as error:
        raise InputError(
            f"The run's data cannot be opened, to look for annotations: {error} "
            "Or take the model's boxes with --model-labelled."
        ) from None
