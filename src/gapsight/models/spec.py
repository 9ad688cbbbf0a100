"""The suite's `model`: its fields, and the `Model` that they add up to."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import torch
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import Share, SuitePath, resolve_path
from gapsight.core.fingerprint import fingerprint
from gapsight.core.hashing import digest
from gapsight.core.reading import Decision
from gapsight.core.spec import Spec, base_folder, refuse_field
from gapsight.models.detections import YOLO_AS_ROWS, BoxFormat, BoxUnits, Layout
from gapsight.models.embeddings import Pooling
from gapsight.models.heads import Meaning
from gapsight.models.hugging_face import Wish
from gapsight.models.label_files import BUILT_IN, read_labels
from gapsight.models.model import Model
from gapsight.models.modes import plain_autograd
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.reading import Reading, decisions
from gapsight.models.sources import load_source, parse_source, source_name
from gapsight.models.zero_shot import parse_prompts

Task = Literal[
    "classification", "multilabel", "detection", "segmentation", "regression", "embedding"
]

_MOST_SIDE = 16384
_Pixels = Annotated[int, Field(gt=0, le=_MOST_SIDE)]
Side = _Pixels | tuple[_Pixels, _Pixels]

_Texts = str | list[str]

_OF_CLASSES = {"classification", "multilabel", "segmentation"}
_GEOMETRY = ("resize", "crop", "letterbox")
_STEPS = (*_GEOMETRY, "interpolation", "fill", "align", "bgr", "scale", "mean", "std")
_OF_DETECTORS = ("box_format", "box_units", "nms")


def _source(given: Any, info: ValidationInfo) -> Any:
    return parse_source(given, base_folder(info))


def _labels(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str | Path):
        return given if given in BUILT_IN else resolve_path(given, base_folder(info))
    if not isinstance(given, list | tuple):
        raise InputError("Write the labels as a list of names in order, or name a file of them.")
    return tuple(map(str, given))


def _per_channel(given: Any) -> Any:
    values = (given,) if isinstance(given, int | float | str) else given
    if isinstance(values, list | tuple) and len(values) not in (1, 3):
        raise InputError("Give one value, or one for each of the three channels.")
    return values


class ModelSpec(Spec):
    """Where a model comes from. What is stated here overrides what came with its weights."""

    source: Annotated[
        Any, PlainValidator(_source, json_schema_input_type=str), PlainSerializer(source_name)
    ]
    weights: SuitePath | None = None
    labels: (
        Annotated[Any, PlainValidator(_labels, json_schema_input_type=str | list[str])] | None
    ) = None
    task: Task | None = None
    prompts: (
        Annotated[
            Any, PlainValidator(parse_prompts, json_schema_input_type=_Texts | dict[str, _Texts])
        ]
        | None
    ) = None
    """For a zero-shot model: a text for each class, or templates whose {} stands for a label."""

    resize: Side | None = None
    """The short side, or the height and width."""
    crop: Side | None = None
    letterbox: Side | None = None
    """Fit the image into this size without stretching it, and pad the rest."""
    fill: Annotated[int, Field(ge=0, le=255)] | None = None
    """The grey of the letterbox's padding, from 0 to 255."""
    align: Literal["centre", "center", "top_left"] | None = None
    """Where the image lies in the letterbox."""
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "opencv"] | None = (
        None
    )
    channels: Literal[1, 3] | None = None
    bgr: bool | None = None
    scale: PositiveFloat | None = None
    """The value of white before `mean` and `std`: 255 for a network that takes 0 to 255."""
    mean: Annotated[tuple[float, ...], BeforeValidator(_per_channel)] | None = None
    std: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_per_channel)] | None = None
    channels_last: bool | None = None
    numpy: bool | None = None
    """Whether the model takes NumPy arrays. By default, if it fails on a tensor."""
    batch: PositiveInt | None = None
    """The only batch size that the model takes."""

    outputs: Literal[Meaning, Layout] | None = None
    """What the scores are, or the layout of a raw YOLO output. By default found by trial."""
    box_format: BoxFormat | None = None
    box_units: BoxUnits | None = None
    nms: Share | None = None
    """The overlap above which the weaker of two raw YOLO boxes is dropped."""
    output_key: NonNegativeInt | str | None = None
    """Which part of a tuple or mapping is the answer: its number from 0, or its name."""
    pooling: Pooling | None = None
    """How an embedding is made of a model's tokens: the first one, or their mean."""

    _earlier: tuple[Decision, ...] = PrivateAttr(())

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        is_yolo = self.outputs in get_args(Layout)
        mistakes = {
            "weights": self.weights
            and callable(self.source)
            and "gapsight never alters a live model. Load the weights into it first.",
            "mean": self.mean
            and max(self.mean) > (self.scale or 1)
            and "Images range from 0 to 1, so divide `mean` and `std` by 255, or add `scale: 255`.",
            "letterbox": self.letterbox
            and (self.resize or self.crop)
            and "A letterbox does its own resizing. Remove `resize` and `crop`.",
            "fill": self.fill is not None and not self.letterbox and "This needs `letterbox`.",
            "align": self.align and not self.letterbox and "This needs `letterbox`.",
            "outputs": is_yolo
            and self.task not in (None, "detection")
            and "This is a detector's output. Remove `task`.",
            "prompts": self.prompts
            and self.task not in (None, "classification", "multilabel")
            and "Prompts make a classifier. Remove them, or `task`.",
            "labels": self.labels
            and self.task == "embedding"
            and "An embedding has no classes. Remove this.",
            "nms": self.nms is not None
            and not is_yolo
            and "Only raw YOLO outputs need this. Remove it, or state `outputs`.",
        }
        for field, message in mistakes.items():
            if isinstance(message, str):
                refuse_field((field,), message, getattr(self, field))
        return self

    def _read_as(self, reading: tuple[Decision, ...]) -> Self:
        """This spec, with what it leaves open decided as in an earlier `reading`."""
        twin = self.model_copy()
        twin._earlier = reading
        return twin

    def load(self) -> Model:
        with at_field("labels"):
            stated = read_labels(self.labels) if self.labels else None
        # Builders draw initial weights: the same ones every time, and none of the user's numbers.
        with plain_autograd(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            base = load_source(self.source, self.weights, Wish(self.task, self.prompts, stated))
        labels = base.listed_labels if stated is None else stated
        known = self._known(Reading(base.known))
        return Model(
            base.network,
            name=base.name,
            preprocessing=self._preprocessing(base),
            labels=labels,
            origin=self._origin(base),
            gives=base.gives,
            batch=self.batch or base.batch,
            numpy=base.numpy if self.numpy is None else self.numpy,
            fully_declared=base.fully_declared and self.task in (None, base.task),
            known=[*known, *self._earlier],
        )

    def _known(self, declared: Reading) -> list[Decision]:
        """What is stated, and then what the model declares, as far as that still applies."""
        layout = self.outputs if self.outputs in get_args(Layout) else None
        of_detector = self._stated(*_OF_DETECTORS)
        task = self.task or ("detection" if layout or of_detector else None)
        if of_detector and task != "detection":
            raise InputError("Only a detector has boxes. Remove this.", (next(iter(of_detector)),))
        if layout and declared.get("layout") == "rows":
            raise InputError(YOLO_AS_ROWS, ("outputs",))
        own = declared.get("task")
        if own == "features" and task not in ("regression", "embedding"):
            return list(declared)
        if own == "embedding" and (
            task not in (None, own, "regression") or (self.labels and not task)
        ):
            raise InputError(
                "This model gives an embedding, and no classes. Remove this, or name another.",
                ("task" if task else "labels",),
            )
        if (task or own) != "embedding" and self.pooling:
            raise InputError("This is for `task: embedding`. Add that.", ("pooling",))
        if task == "embedding" and own not in (None, task, "features") and self.output_key is None:
            raise InputError(
                f"This model's task is {own}. Give the part of it that makes the embedding.",
                ("task",),
            )
        kept = list(declared)
        if task not in (None, own):
            alike = {task, own} <= _OF_CLASSES or own is None
            kept = [
                one
                for one in kept
                if one.about in ("output", "prompts") or (alike and one.about == "scores")
            ]
        scores = None if layout or (task or own) in ("regression", "embedding") else self.outputs
        stated = {"task": task, "output": self.output_key, "layout": layout, "scores": scores}
        return [*decisions("stated", "", pooling=self.pooling, **stated, **of_detector), *kept]

    def _origin(self, base: Model) -> str | None:
        # A model that is loaded already is no live object: its own origin stands for it.
        loaded = isinstance(self.source, Model)
        stated = fingerprint(self.model_copy(update={"source": None}) if loaded else self)
        return base.origin and stated and digest(base.origin, stated)

    def _stated(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _preprocessing(self, base: Model) -> Preprocessing:
        known, stated = base.preprocessing, self._stated(*_STEPS)
        geometry = bool(self._stated(*_GEOMETRY))
        if not (
            (known.faithful or geometry) and (known.faithful_values or (self.mean and self.std))
        ):
            raise InputError(
                f"The image processor of {base.name} has steps that gapsight cannot follow. State "
                "them, with `resize`, `crop` or `letterbox`, and `mean` and `std`."
            )
        for name in ("crop", "letterbox"):
            if isinstance(side := stated.get(name), int):
                stated[name] = side, side
        if geometry and not self.letterbox:
            known = replace(known, letterbox=None, align="centre")
        if self.letterbox or (geometry and known.guessed):
            known = replace(known, resize=None, crop=None, longest=None)
        if self.letterbox:
            stated.setdefault("interpolation", "opencv")
        if stated:
            known = replace(known, **stated, real=None, faithful=True, faithful_values=True)
        in_colour = self.bgr or 3 in map(len, (self.mean or (), self.std or ()))
        if self.channels == 1 and in_colour:
            raise InputError("`bgr`, `mean` or `std` speaks of three channels.", ("channels",))
        if known.channels is None and in_colour:
            known = replace(known, channels=3)
        return replace(known, **self._stated("channels", "channels_last"))
