"""The objects in each image, from COCO, Pascal VOC, KITTI, YOLO or LabelMe files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gapsight.core.errors import InputError, at_field
from gapsight.data.annotations.coco import read_coco
from gapsight.data.annotations.kitti import read_kitti
from gapsight.data.annotations.labelme import read_labelme
from gapsight.data.annotations.shapes import Drawing, Drawings
from gapsight.data.annotations.targets import in_order_of, read_targets
from gapsight.data.annotations.voc import read_voc
from gapsight.data.annotations.yolo import read_yolo
from gapsight.data.faults import within_memory
from gapsight.data.listing import Listing, folded, name_of, some_of
from gapsight.data.options import Options

_COCO_BYTES_PER_BYTE = 3  # At the least: the file's bytes, its text, and the parsed objects.
_MOST_FAULTS_QUOTED = 10
_READERS = {"coco": read_coco, "voc": read_voc, "kitti": read_kitti, "labelme": read_labelme}


def read_annotations(images: Listing, options: Options, boxes: Any = None) -> Drawings | None:
    (field,) = options.annotation_fields or ["images"]
    if boxes is not None:
        found = read_targets(in_order_of(images, boxes), len(images.images), options)
        found = found.with_only(found.of_images[: options.limit])
    elif field in _READERS:
        place = getattr(options, field)
        with at_field(field), within_memory(place, _COCO_BYTES_PER_BYTE * (field == "coco")):
            found = _READERS[field](place, images, options)
    elif place := options.yolo or images.described_by:
        with within_memory(place):
            found = read_yolo(place, images, options)
    else:
        return None
    with at_field(field):
        _require_mostly_sound(found.of_images)
    return finished(found, list(map(name_of, images.images[: options.limit])), options)


def finished(found: Drawings, names: Sequence[str], options: Options) -> Drawings:
    """With its classes renamed, and with notes on the images, of these `names`, that lack any."""
    pairs, notes = list(zip(names, found.of_images, strict=True)), list(found.notes)
    if bare := [name for name, drawing in pairs if drawing is None]:
        notes.append(f"There are no annotations for {some_of(bare)}.")
    if thinned := [name for name, drawing in pairs if drawing and drawing.notes]:
        notes.append(f"Shapes that enclose nothing were skipped in {some_of(thinned)}.")
    damaged = [(name, drawing.fault) for name, drawing in pairs if drawing and drawing.fault]
    quoted, rest = damaged[:_MOST_FAULTS_QUOTED], damaged[_MOST_FAULTS_QUOTED:]
    notes += (f"The annotations of {name} were left out. {fault}" for name, fault in quoted)
    if rest:
        notes.append(f"So were those of {some_of([name for name, _ in rest])}.")
    if options.rename:
        present = set(map(folded, found.labels() + found.declared))
        if unused := [name for name in options.rename if folded(name) not in present]:
            notes.append(f"'rename' lists classes that no object has: {some_of(unused)}.")
        found = found.renamed(options.rename)
    return replace(found, notes=tuple(notes))


def _require_mostly_sound(drawings: Sequence[Drawing | None]) -> None:
    """Where most fail, the format or a setting is wrong, and the rest cannot be trusted."""
    faults = [one.fault for one in drawings if one and (one.fault or one.shapes)]
    if len(damaged := list(filter(None, faults))) > len(faults) / 2:
        raise InputError(damaged[0])
