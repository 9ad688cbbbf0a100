"""The settings that every source of samples shares."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from gapsight.core.errors import InputError
from gapsight.core.fields import SuitePath, resolve_path
from gapsight.core.spec import Spec, base_folder, refuse_field
from gapsight.data.mask_encoding import EncodingName
from gapsight.data.values import ValueRange


def _pair(given: Any) -> Any:
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != 2:
        raise InputError("Write the values of black and white as a pair, such as [0, 4095].")
    return given


def _rising(value_range: ValueRange) -> ValueRange:
    if value_range[0] >= value_range[1]:
        raise InputError("The value of black comes first, and must be below that of white.")
    return value_range


def _text(given: Any) -> Any:
    return str(given) if type(given) is int else given


def path_or_list(given: Any, info: ValidationInfo) -> Path | tuple[str | int, ...]:
    if isinstance(given, str | Path):
        return resolve_path(given, base_folder(info))
    if not isinstance(given, list | tuple) or not all(type(one) in (str, int) for one in given):
        raise InputError("Write the path of a file, or a list of class names or numbers.")
    return tuple(given)


def _names(given: Any, info: ValidationInfo) -> Path | tuple[str, ...]:
    if isinstance(given, dict) and set(given) == set(range(len(given))):
        given = [given[number] for number in range(len(given))]
    found = path_or_list(given, info)
    return found if isinstance(found, Path) else tuple(map(str, found))


def _split(given: Any, info: ValidationInfo) -> Any:
    """A plain word is a split's name, and anything else the path of its list."""
    given = _text(given)
    if not isinstance(given, str | Path):
        raise InputError("Write the name of a split, such as val, or the path of its list.")
    is_name = isinstance(given, str) and re.fullmatch(r"\s*[\w-]+\s*", given)
    return str(given).strip() if is_name else resolve_path(given, base_folder(info))


def _rate(given: Any) -> Any:
    if isinstance(given, str) and given.strip().lower() == "all":
        return "all"
    try:
        rate = float(Fraction(str(given).replace(" ", "")))
    except (ValueError, ArithmeticError):
        rate = 0
    if not 1e-6 <= rate <= 1e6:
        raise InputError("Write the frames to take each second, such as 2 or 1/10, or 'all'.")
    return rate


def _listed(given: Any) -> Any:
    if isinstance(given, dict):
        return {name: _listed(values) for name, values in given.items()}
    values = given if isinstance(given, list | tuple) else [given]
    if not values or not all(type(value) is int and value >= 0 for value in values):
        raise InputError("Write a mask's value or a list of them, such as [0, 255].")
    return tuple(values)


ANNOTATION_FIELDS = ("coco", "voc", "kitti", "yolo", "labelme")

BoxFormat = Literal["xywh", "xyxy", "cxcywh"]
Difficulty = Literal["easy", "moderate", "hard"]
YoloLayout = Literal["boxes", "polygons", "pose"]

_Name = Annotated[str, BeforeValidator(_text), Field(min_length=1)]
_Values = tuple[int, ...]
_Background = Annotated[
    _Values | dict[str, _Values],
    BeforeValidator(_listed, json_schema_input_type=int | _Values | dict[str, int | _Values]),
]


class Options(Spec):
    limit: int | None = Field(default=None, ge=1)
    """Take only the first samples."""
    split: Annotated[str | Path, BeforeValidator(_split)] | None = None
    """A split of a YOLO data.yaml (by default val) or in ImageSets, or a file that lists images."""
    fps: (
        Annotated[
            float | Literal["all"], BeforeValidator(_rate, json_schema_input_type=float | str)
        ]
        | None
    ) = None
    """How many frames to take from each second of a video (by default 1), or all."""
    reduce: bool = True
    """Work on a smaller copy of a photo that is far larger than the model's input."""
    value_range: Annotated[ValueRange, BeforeValidator(_pair), AfterValidator(_rising)] | None = (
        None
    )
    """The stored values that stand for black and white."""
    label_column: Annotated[str, BeforeValidator(_text)] | None = None
    """The title of the table's column of labels, where several could be meant."""
    mask_encoding: EncodingName | dict[str, EncodingName] | None = None
    """What the masks' values mean: one word for all of them, or one for each name."""
    mask_background: _Background | None = None
    """The values of a mask of classes that lie outside its region, for all or for each name."""
    coco: SuitePath | None = None
    """A COCO annotation file."""
    voc: SuitePath | None = None
    """A folder of Pascal VOC files."""
    kitti: SuitePath | None = None
    """A folder of KITTI's object labels."""
    difficulty: Difficulty | None = None
    """KITTI's level: objects that are smaller or more hidden need not be found."""
    yolo: SuitePath | None = None
    """A folder of YOLO text files, or the data.yaml that belongs to them."""
    labelme: SuitePath | None = None
    """A folder of LabelMe files."""
    class_names: Annotated[Path | tuple[str, ...], BeforeValidator(_names)] | None = None
    """The names of YOLO's class numbers: a list, a text file or a YAML file."""
    rename: dict[_Name, _Name] | None = None
    """For classes of the annotations, the model's names, such as {Pedestrian: person}."""
    yolo_layout: YoloLayout | None = None
    """What a YOLO line holds after its class, where the lines and data.yaml leave that open."""
    box_format: BoxFormat | None = None
    """The four numbers of a box, where they are not as its format has them."""

    @property
    def annotation_fields(self) -> list[str]:
        return [field for field in ANNOTATION_FIELDS if getattr(self, field)]

    @model_validator(mode="after")
    def _one_kind_of_annotations(self) -> Self:
        if len(fields := self.annotation_fields) > 1:
            refuse_field((fields[1],), f"Give either '{fields[0]}' or '{fields[1]}'.")
        if self.voc and self.box_format not in (None, "xyxy"):
            refuse_field(("box_format",), "Pascal VOC names each side. Write xyxy, or remove this.")
        return self

    def require_use(self, source: str, *, boxes: bool = False) -> None:
        """Refuse a setting that nothing would use.

        `source` is `images`, `video`, `yolo` (a data.yaml), `dataset` or `arrays`.
        """
        stated = self.annotation_fields
        if stated and boxes:
            raise InputError(f"Give either '{stated[0]}' or 'boxes'.", ("boxes",))
        if stated and source in ("arrays", "dataset"):
            message = f"'{stated[0]}' finds images by file name. Give a folder of them."
            raise InputError(message, (stated[0],))
        kind = "boxes" if boxes else stated[0] if stated else source
        annotated = kind not in ("images", "video", "arrays")
        uses = {
            "class_names": (kind in ("yolo", "boxes"), "These name the classes of 'yolo'."),
            "yolo_layout": (kind == "yolo", "This describes the files of 'yolo'."),
            "difficulty": (kind == "kitti", "This chooses among the objects of 'kitti'."),
            "box_format": (
                annotated and kind != "labelme",
                "This describes the boxes of 'coco', 'voc', 'kitti' or 'yolo'.",
            ),
            "rename": (annotated, "This renames the classes of annotations, such as 'coco'."),
            "fps": (source == "video", "This is for a video as 'images'."),
            "split": (source not in ("arrays", "dataset"), "This chooses among files."),
        }
        for field, (is_used, purpose) in uses.items():
            if getattr(self, field) and not is_used:
                raise InputError(f"{purpose} Add that, or remove this.", (field,))
