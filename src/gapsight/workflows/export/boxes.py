"""A detector's gaps, each with the boxes of the objects in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from gapsight.core.errors import InputError
from gapsight.core.sample import Annotation, Sample
from gapsight.data import Data
from gapsight.data.png import read_png
from gapsight.data.reduction import scale_box
from gapsight.engine import Motion
from gapsight.expectations.objects import MOST_BOXES_STORED
from gapsight.expectations.places import clipped, contains, moved_boxes, moved_points
from gapsight.models.labels import Labels
from gapsight.workflows.export.choosing import Chosen
from gapsight.workflows.export.manifest import Gap, LabelledBox

_THUMBNAIL = 8
_SAME_PICTURE = 0.03
"""The mean difference of two thumbnails that resampling alone can cause."""


def with_boxes(
    chosen: Sequence[Chosen], names: Sequence[str], data: Data | None, run: Path
) -> tuple[list[Gap], list[str]]:
    """The gaps with the boxes of `data` where it has them, else the model's; and notes."""
    boxes: dict[int, list[Annotation]] = {}
    for sample, rows in _annotated(chosen, data, run) if data and data.object_labels else ():
        for row in rows:
            boxes[row] = _placed(sample.objects, sample.size, chosen[row])
    annotated, crowded = set(boxes), 0
    for row, one in enumerate(chosen):
        if row not in annotated:
            found = one.finding.before.answer.boxes if one.finding.before else ()
            crowded += len(found) >= MOST_BOXES_STORED
            boxes[row] = _placed([Annotation(box.label, box.box) for box in found], one.size, one)
    numbers = _class_numbers({box.label for own in boxes.values() for box in own}, names)
    gaps = [
        Gap(
            file=one.image,
            labelling="data" if row in annotated else "model-labelled",
            boxes=tuple(
                LabelledBox(
                    label=own.label,
                    class_number=numbers[own.label],
                    box=own.box,
                    crowd=own.ignore == "crowd",
                )
                for own in boxes[row]
            ),
            **one.provenance(),
        )
        for row, one in enumerate(chosen)
    ]
    bare = len(chosen) - len(annotated)
    notes = {
        "Model-labelled, with the boxes that it found in the unchanged image": bare,
        f"With only the surest {MOST_BOXES_STORED} boxes, so annotate them first": crowded,
    }
    return gaps, [f"{note}: {count:,}." for note, count in notes.items() if count]


def as_coco(gaps: Sequence[Gap]) -> dict[str, Any]:
    images, annotations = [], []
    categories: dict[int, str] = {}
    for number, gap in enumerate(gaps, 1):
        height, width = gap.size
        image = {"id": number, "file_name": gap.file.removeprefix("images/")}
        source = {"sample": gap.sample, "check": gap.check, "labelling": gap.labelling}
        images.append(image | {"width": width, "height": height} | source)
        for entry in gap.boxes or ():
            left, top, right, bottom = entry.box
            across, down = round(right - left, 2), round(bottom - top, 2)
            categories.setdefault(entry.class_number, entry.label)
            annotations.append(
                {
                    "image_id": number,
                    "category_id": entry.class_number,
                    "bbox": [left, top, across, down],
                    "area": round(across * down, 2),
                    "iscrowd": int(entry.crowd),
                }
            )
    return {
        "info": {"description": "Gaps that gapsight found"},
        "licenses": [],
        "images": images,
        "annotations": [{"id": number, **one} for number, one in enumerate(annotations, 1)],
        "categories": [{"id": key, "name": name} for key, name in sorted(categories.items())],
    }


def _annotated(
    chosen: Sequence[Chosen], data: Data, run: Path
) -> Iterator[tuple[Sample, list[int]]]:
    """Each annotated source image, with the positions of its gaps."""
    wanted = defaultdict(list)
    for row, one in enumerate(chosen):
        wanted[one.finding.sample].append(row)
    side = max((min(one.size) for one in chosen), default=None)
    for row in range(len(data)):
        if not wanted:
            return
        (sample,) = data.read(range(row, row + 1), side)
        if isinstance(sample, Sample) and (rows := wanted.pop(sample.id, None)):
            _require_same_picture(sample, chosen[rows[0]], run)
            if sample.annotated:
                yield sample, rows
    if wanted:
        raise _changed(f"{data.name} has no readable image '{next(iter(wanted))}' any more")


def _require_same_picture(sample: Sample, one: Chosen, run: Path) -> None:
    if one.finding.original is None:
        return
    now, then = (
        F.adaptive_avg_pool2d(image, _THUMBNAIL)
        for image in (sample.image, read_png(run / one.finding.original))
    )
    stretch = sample.size[0] * one.size[1] / (sample.size[1] * one.size[0])
    if (now - then).abs().mean() > _SAME_PICTURE or abs(stretch - 1) > 0.05:
        raise _changed(f"The image '{sample.id}' has changed since the run")


def _changed(what: str) -> InputError:
    return InputError(
        f"{what}, so its annotations cannot be used. Run the suite again, or take the model's "
        "boxes with --model-labelled."
    )


def _placed(objects: Sequence[Annotation], size: tuple[int, int], one: Chosen) -> list[Annotation]:
    """The objects of a picture of `size`, as they lie in the gap's image, if they are in view."""
    frame = torch.tensor([0.0, 0, one.size[1], one.size[0]])
    placed = []
    for annotation in (own for own in objects if own.ignore != "dont_care"):
        box = torch.tensor(scale_box(annotation.box, size, one.size), dtype=torch.float32)
        if one.finding.motion:
            box = _moved(box, annotation, one.finding.motion, one.size[1] / size[1], frame)
        left, top, right, bottom = (round(edge, 2) for edge in clipped(box, frame).tolist())
        if right > left and bottom > top:
            placed.append(replace(annotation, box=(left, top, right, bottom), mask=None))
    return placed


def _moved(
    box: torch.Tensor, annotation: Annotation, motion: Motion, scale: float, frame: torch.Tensor
) -> torch.Tensor:
    matrix = torch.tensor(motion, dtype=torch.float32)
    loose = moved_boxes(box, matrix)
    # A turned or cut box is wider than what shows of its object, whose outline gives the tight one.
    whole = torch.equal(clipped(loose, frame), loose)
    mask = annotation.mask if matrix[0, 1] or matrix[1, 0] or not whole else None
    if mask is None or not len(pixels := (mask >= 0.5).nonzero()):
        return loose
    centres = moved_points((pixels.flip(1) + 0.5) * scale, matrix)
    if not len(centres := centres[contains(frame, centres)]):
        return torch.zeros(4)
    reach = matrix[:2, :2].abs().sum(1) * scale / 2
    return clipped(torch.cat([centres.amin(0) - reach, centres.amax(0) + reach]), loose)


def _class_numbers(used: set[str], names: Sequence[str]) -> dict[str, int]:
    """The model's number for each name. Names that it lacks come after its last class."""
    labels = Labels(names)
    # Annotations without names, as YOLO's may be, go by the model's numbers.
    numbers = {name: int(name) for name in used if name.isdecimal() and int(name) < len(names)}
    numbers |= {name: found[0] for name in used if (found := labels.candidates(name))}
    unknown = sorted(used - numbers.keys())
    return numbers | {name: len(names) + place for place, name in enumerate(unknown)}
