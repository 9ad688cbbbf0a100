"""Say which samples to test: in a suite file, or from Python."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)

from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import SuitePath, resolve_path
from gapsight.core.mistakes import describe
from gapsight.data.annotations.yolo_metadata import is_yaml
from gapsight.data.array_files import is_array_file
from gapsight.data.base import Data
from gapsight.data.boxed import BoxedData
from gapsight.data.datasets import DatasetData, is_dataset
from gapsight.data.files import FileData
from gapsight.data.listing import list_images, list_videos, name_of
from gapsight.data.memory import MemoryData
from gapsight.data.options import Options, path_or_list
from gapsight.data.packed import ArrayFileData
from gapsight.data.splits import listed_split, yolo_split
from gapsight.data.values import ValueRange
from gapsight.data.videos import VideoData


class DataSpec(Options):
    """The `data:` mapping of a suite file."""

    images: SuitePath
    """A folder, an image, a video, a glob, a YOLO data.yaml, or an IDX or NumPy file."""
    masks: dict[str, SuitePath] = Field(default_factory=dict)
    """For each name, a folder whose files match the images by relative path, less suffix."""
    labels: Annotated[Path | tuple[str | int, ...], BeforeValidator(path_or_list)] | None = None
    """A table, a list, or an IDX or NumPy file. Without it, sub-folder names are the labels."""

    def load(self) -> Data:
        """List the files. No image is decoded yet."""
        return _from_files(self.images, self.masks, self.labels, self)


def load_data(
    images: Any,
    *,
    masks: Mapping[str, Any] | None = None,
    labels: Any = None,
    limit: int | None = None,
    reduce: bool = True,
    value_range: ValueRange | None = None,
    label_column: str | None = None,
    coco: str | Path | None = None,
    yolo: str | Path | None = None,
    labelme: str | Path | None = None,
    class_names: str | Path | Sequence[str] | Mapping[int, str] | None = None,
    mask_encoding: str | Mapping[str, str] | None = None,
    mask_background: int | Sequence[int] | Mapping[str, int | Sequence[int]] | None = None,
    yolo_layout: str | None = None,
    box_format: str | None = None,
    voc: str | Path | None = None,
    kitti: str | Path | None = None,
    difficulty: str | None = None,
    boxes: Any = None,
    rename: Mapping[str, str] | None = None,
    split: str | Path | None = None,
    fps: float | str | None = None,
) -> Data:
    """The samples of files, a tensor or array, a list of images, or a torch dataset or loader.

    `masks` maps each name to a folder, or for images in memory to one mask for each image.
    `limit` takes the first samples only. `reduce` allows work on a smaller copy of a photo that
    the model would shrink anyway. `value_range` gives the stored values of black and white.
    `coco`, `voc`, `kitti`, `yolo` or `labelme` annotates the objects. So does `boxes`: for each
    image a mapping of `boxes` and `labels`, or True for those of a dataset's items.
    `class_names` names numbered classes. The other arguments are the fields of a suite's `data`.
    """
    boxes = None if boxes is False else boxes
    stated: dict[str, Any] = {"limit": limit, "value_range": value_range}
    stated |= {"coco": coco, "yolo": yolo, "labelme": labelme, "voc": voc, "kitti": kitti}
    stated |= {"difficulty": difficulty, "rename": rename, "split": split, "fps": fps}
    stated |= {"label_column": label_column, "class_names": class_names}
    stated |= {"mask_encoding": mask_encoding, "mask_background": mask_background}
    stated |= {"yolo_layout": yolo_layout, "box_format": box_format}
    if isinstance(images, Data | DataSpec):
        if (
            masks
            or labels is not None
            or boxes is not None
            or not reduce
            or any(stated.values())
            or mask_background == 0
        ):
            raise InputError(
                "This data is loaded already. Give the options where you first load it."
            )
        return resolve_data(images)
    try:
        options = Options(reduce=reduce, **stated)
    except ValidationError as error:
        field, message = describe(error)[0]
        raise InputError(f"{field[0]}: {message}", field) from None
    masks = {} if masks is None else masks
    if not isinstance(masks, Mapping):
        raise InputError("Give each mask a name, as in masks={'paint': ...}.", ("masks",))
    in_files = isinstance(images, str | PathLike)
    for name, source in masks.items():
        if isinstance(source, str | PathLike) != in_files:
            remedy = "a folder, as the images are" if in_files else "arrays, as the images are"
            raise InputError(f"Give the mask '{name}' as {remedy}.", ("masks", name))
    if isinstance(labels, str | PathLike):
        labels = _path(labels)
    if in_files:
        folders = {name: _path(source) for name, source in masks.items()}
        return _from_files(_path(images), folders, labels, options, boxes)
    return _from_memory(images, masks, labels, options, boxes)


def resolve_data(data: DataSpec | Data) -> Data:
    """The samples that a `DataField` stands for."""
    return data if isinstance(data, Data) else data.load()


def _from_files(
    place: Path, masks: Mapping[str, Path], labels: Any, options: Options, boxes: Any = None
) -> Data:
    has_boxes = boxes is not None
    if is_array_file(place):
        options.require_use("arrays", boxes=has_boxes)
        return _with_boxes(ArrayFileData(place, masks, labels, options), boxes, options)
    if is_yaml(place):
        options.require_use("yolo", boxes=has_boxes)
        name = f"{name_of(PurePath(place.name))} ({options.split or 'val'})"
        return FileData(yolo_split(place, options.split), name, masks, labels, options, boxes)
    with at_field("images"):
        videos = list_videos(place, beside_images=options.fps is not None)
        listing = videos or list_images(place, leave_out=list(masks.values()))
    options.require_use("video" if videos else "images", boxes=has_boxes)
    name = name_of(place.relative_to(listing.root.parent))
    kind = VideoData if videos else FileData
    return kind(listed_split(listing, options), name, masks, labels, options, boxes)


def _from_memory(
    images: Any, masks: Mapping[str, Any], labels: Any, options: Options, boxes: Any
) -> Data:
    options.require_use("dataset" if is_dataset(images) else "arrays", boxes=boxes is not None)
    if not is_dataset(images):
        return _with_boxes(MemoryData(images, masks, labels, options), boxes, options)
    data = DatasetData(images, masks, labels, options, boxes)
    return _with_boxes(data, data.targets() if boxes is True else boxes, options)


def _with_boxes(data: MemoryData | DatasetData, boxes: Any, options: Options) -> Data:
    return data if boxes is None else BoxedData(data, boxes, options)


def _path(given: str | PathLike[str]) -> Path:
    return resolve_path(given if isinstance(given, str) else Path(given), Path.cwd())


def _parse(given: Any, info: ValidationInfo) -> DataSpec | Data:
    if isinstance(given, Data | DataSpec):
        return given
    if isinstance(given, str | PathLike) or type(given) is int:
        given = {"images": given}
    if not isinstance(given, Mapping):
        raise InputError(
            "Write a folder here, or a mapping such as {images: photos}."
            if info.context
            else "Give a folder, a mapping such as {'images': 'photos'}, or load_data(...)."
        )
    return DataSpec.model_validate(given, context=info.context)


def _dump(data: DataSpec | Data, info: SerializationInfo) -> Any:
    if isinstance(data, Data):
        return data.name
    return data.model_dump(mode=info.mode, exclude_defaults=info.exclude_defaults)


DataField = Annotated[
    DataSpec | Data,
    PlainValidator(_parse, json_schema_input_type=DataSpec | str),
    PlainSerializer(_dump),
]
"""A field that takes a `DataSpec`, its mapping, a path alone, or loaded `Data`."""
