"""The settings that every source of samples shares."""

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


def _listed(given: Any) -> Any:
    if isinstance(given, dict):
        return {name: _listed(values) for name, values in given.items()}
    values = given if isinstance(given, list | tuple) else [given]
    if not values or not all(type(value) is int and value >= 0 for value in values):
        raise InputError("Write a mask's value or a list of them, such as [0, 255].")
    return tuple(values)


BoxFormat = Literal["xywh", "xyxy", "cxcywh"]
YoloLayout = Literal["boxes", "polygons", "pose"]

_Values = tuple[int, ...]
_Background = Annotated[
    _Values | dict[str, _Values],
    BeforeValidator(_listed, json_schema_input_type=int | _Values | dict[str, int | _Values]),
]


class Options(Spec):
    limit: int | None = Field(default=None, ge=1)
    """Take only the first samples."""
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
    yolo: SuitePath | None = None
    """A folder of YOLO text files, or the data.yaml that belongs to them."""
    labelme: SuitePath | None = None
    """A folder of LabelMe files."""
    class_names: Annotated[Path | tuple[str, ...], BeforeValidator(_names)] | None = None
    """The names of YOLO's class numbers: a list, a text file or a YAML file."""
    yolo_layout: YoloLayout | None = None
    """What a YOLO line holds after its class, where the lines and data.yaml leave that open."""
    box_format: BoxFormat | None = None
    """The four numbers of a COCO or YOLO box, where they are not in that format's own order."""

    @property
    def annotation_fields(self) -> list[str]:
        return [field for field in ("coco", "yolo", "labelme") if getattr(self, field)]

    @model_validator(mode="after")
    def _one_kind_of_annotations(self) -> Self:
        if len(fields := self.annotation_fields) > 1:
            refuse_field((fields[1],), f"Give either '{fields[0]}' or '{fields[1]}'.")
        if self.class_names and not self.yolo:
            refuse_field(("class_names",), "These name the classes of 'yolo'. Add that field.")
        if self.yolo_layout and not self.yolo:
            refuse_field(("yolo_layout",), "This describes the files of 'yolo'. Add that field.")
        return self
