"""Decide once how a set of masks is encoded, and turn each into weights accordingly."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.data.mask_files import Layers, MaskSource, decode_mask, without_ringing
from gapsight.data.mask_values import Look, has_few_values, look_of, white_of
from gapsight.data.reduction import Array

EncodingName = Literal["classes", "soft", "alpha"]

MOST_TRIED = 64
_MOST_PIXELS_TRIED = 10**8
_FIRM = ("classes", "soft")
_ASK = (
    "Set 'mask_encoding' in the data: 'classes' if every value but the background's is fully "
    "inside, or 'soft' if grey is partly inside."
)
_ASK_BACKGROUND = "Set 'mask_background' in the data to the values that lie outside, such as 0."
_WORDS: dict[Look, tuple[str, str]] = {
    "binary": ("binary", "only black and white occur"),
    "numbers": ("classes", "flat areas of small numbers or a few colours"),
    "few": ("classes", "few values occur"),
    "classes": ("classes", "flat areas with hard edges"),
    "soft": ("soft", "the values run smoothly from black to white"),
}


@dataclass(frozen=True)
class MaskEncoding:
    """All that decides the weights of a set's masks."""

    stated: EncodingName | None = None
    outside: tuple[int, ...] = ()
    """The background's values, if they were stated."""
    look: Look = "binary"
    """The most telling look among the masks that were tried."""
    transparency: Literal["region", "margin"] | None = None
    """Whether what is visible is the region, or a drawing in black and white."""
    by_index: bool = False
    """Whether a palette's index 0 is the background, whatever its colour."""
    background: float = 0
    darkest_colour: float | None = None
    white: float = 0

    def weights(self, source: MaskSource) -> tuple[Array, float]:
        """(H, W) values, and the value of full weight."""
        layers = decode_mask(source)
        if self.outside:
            return self._not_outside(layers), 1
        if self.stated == "alpha":
            opacity = np.ones(layers.colour.shape[:2]) if layers.alpha is None else layers.alpha
            return opacity, float(opacity.max()) or 1
        values, coloured = self.plane(layers)
        if values.dtype.kind == "b":
            return values, 1
        if self._is_soft(values, coloured):
            return values, 255 if values.dtype == np.uint8 else max(self.white, white_of(values))
        return self._above_background(values, coloured), 1

    def plane(self, layers: Layers) -> tuple[Array, bool]:
        """The layer that holds the region, and whether it is the brightness of colours."""
        if layers.alpha is not None:
            if not layers.black_and_white(0 if self.transparency == "margin" else 0.01):
                return layers.alpha, False
            if self.transparency == "region" and not self.stated:
                raise InputError(
                    "It is black and white, and the other masks are cut-outs. If its region is "
                    "what is visible too, set 'mask_encoding: alpha' in the data."
                )
        elif self.transparency == "region" and layers.is_photo:
            return np.ones(layers.colour.shape[:2], bool), False  # A cut-out of all of it.
        if layers.luminance is not None:
            soft = self.stated == "soft"
            return layers.luminance if soft else without_ringing(layers.luminance), False
        if layers.indices is not None and self.stated != "soft":
            plain = layers.indices.min() == layers.indices.max()
            if layers.palette_is_arbitrary or (plain and self.by_index):
                return layers.indices != 0, False
        return layers.brightness, layers.coloured

    def _is_soft(self, values: Array, coloured: bool) -> bool:
        if self.stated == "classes":
            return False
        own = _look(values, coloured)
        if self.stated or own in ("binary", "numbers"):
            return bool(self.stated) and own != "binary"
        if self.look in _FIRM and own in _FIRM and own != self.look:
            found = "has soft edges" if own == "soft" else "holds classes"
            raise InputError(f"It {found}, unlike the other masks. {_ASK}")
        if own == "unclear" and self.look not in (*_FIRM, "numbers"):
            raise InputError(f"Its values could be classes or weights. {_ASK}")
        return "soft" in (self.look, own)

    def _above_background(self, values: Array, coloured: bool) -> Array:
        low, high = float(values.min()), float(values.max())
        background = self.darkest_colour if coloured else self.background
        if background is None:
            background = low if low < high else 0
        if low < high and (low < background or (coloured and low > background)):
            raise InputError(f"Its background is not that of the other masks. {_ASK_BACKGROUND}")
        inside: Array = values > background
        return inside

    def _not_outside(self, layers: Layers) -> Array:
        if layers.luminance is not None:
            distances = [np.abs(layers.luminance.astype(int) - value) for value in self.outside]
            inside = without_ringing(np.min(distances, 0).clip(0, 255).astype(np.uint8))
        else:
            values = layers.colour if layers.indices is None else layers.indices[..., None]
            inside = ~np.any([(values == value).all(2) for value in self.outside], 0)
        return inside if layers.alpha is None else inside & (layers.alpha > 0)


@dataclass(frozen=True)
class _Trial:
    """What one mask showed."""

    name: str
    transparency: str | None
    by_index: bool
    look: Look
    coloured: bool
    low: float
    high: float
    white: float


def decide(
    about: str,
    sources: Mapping[str, MaskSource],
    stated: EncodingName | None = None,
    outside: tuple[int, ...] = (),
) -> tuple[MaskEncoding, tuple[Decision, ...]]:
    """The encoding that is stated, or else the one that fits these masks. Asks if two do."""
    encoding = MaskEncoding("classes" if outside else stated, outside)
    value: str | None = encoding.stated
    if outside:
        value = f"classes, with {' and '.join(map(str, outside))} outside"
    decisions = (
        [Decision(about=about, value=value, grounds="stated", field="mask_encoding")]
        if value
        else []
    )
    if outside:
        return encoding, tuple(decisions)

    def tried(part: str, value: str, because: str, field: str = "mask_encoding") -> None:
        decisions.append(
            Decision(about=about + part, value=value, grounds="tried", because=because, field=field)
        )

    trials = list(_tried(sources, encoding))
    clear = [trial.transparency for trial in trials if trial.transparency]
    if stated == "alpha":
        if trials and not clear:
            raise InputError(
                f"{trials[0].name} and the other masks have no transparency. Set "
                "'mask_encoding' to 'classes' or 'soft', or leave it out."
            )
        return encoding, tuple(decisions)
    if clear and clear.count("region") > clear.count("margin"):
        encoding = replace(encoding, transparency="region")
        tried(", transparency", "what is visible is inside", "they are cut-outs or paint")
    elif clear:
        encoding = replace(encoding, transparency="margin")
        tried(", transparency", "what is white is inside", "what is visible is black and white")
    if sum(trial.by_index for trial in trials) * 2 > sum(t.low < t.high for t in trials):
        encoding = replace(encoding, by_index=True)
        tried(", palette", "index 0 is outside", "black is no background", "mask_background")
    if clear or encoding.by_index:
        trials = list(_tried(sources, encoding))
    if not stated:
        encoding = replace(encoding, look=_common_look(trials))
        value, because = _WORDS[encoding.look]
        tried("", value, f"{because} in the {len(trials)} tried")
    if "soft" in (stated, encoding.look):
        white = max((trial.white for trial in trials if trial.look != "binary"), default=0)
        return replace(encoding, white=white), tuple(decisions)
    encoding = replace(
        encoding,
        background=_background([trial for trial in trials if not trial.coloured]) or 0,
        darkest_colour=_background([trial for trial in trials if trial.coloured]),
    )
    if encoding.background:
        tried(", background", f"{encoding.background:g}", "no value is lower", "mask_background")
    return encoding, tuple(decisions)


def _tried(sources: Mapping[str, MaskSource], encoding: MaskEncoding) -> Iterator[_Trial]:
    pixels = 0
    for name, source in sources.items():
        with suppress(InputError, MemoryError):  # Reading its sample says what is wrong.
            layers = decode_mask(source)
            values, coloured = encoding.plane(layers)
            clear = None
            if layers.alpha is not None and layers.alpha.any():
                clear = "region" if values is layers.alpha else "margin"
            yield _Trial(
                name,
                clear,
                layers.palette_is_arbitrary,
                _look(values, coloured),
                coloured,
                float(values.min()),
                float(values.max()),
                white_of(values),
            )
            if (pixels := pixels + values.size) > _MOST_PIXELS_TRIED:
                return


def _look(values: Array, coloured: bool) -> Look:
    return "numbers" if coloured and has_few_values(values) else look_of(values)


def _common_look(trials: list[_Trial]) -> Look:
    examples = {trial.look: trial.name for trial in reversed(trials)}
    if "classes" in examples and "soft" in examples:
        raise InputError(
            f"{examples['classes']} holds classes, and {examples['soft']} has soft edges. {_ASK}"
        )
    telling: tuple[Look, ...] = ("classes", "soft", "numbers", "unclear", "few")
    look: Look = next((look for look in telling if look in examples), "binary")
    # Among resized masks of classes, the few with small objects look soft.
    counts = Counter(trial.look for trial in trials)
    if look == "unclear" or (look == "soft" and counts["unclear"] > counts["soft"]):
        raise InputError(f"The values of {examples['unclear']} could be classes or weights. {_ASK}")
    return look


def _background(trials: list[_Trial]) -> float | None:
    """The lowest value. A mask of one value may be all inside, unless that value is 0."""
    telling = [trial for trial in trials if trial.low < trial.high or not trial.low]
    if not telling:
        return None
    lowest = min(telling, key=lambda trial: trial.low)
    others = [trial for trial in telling if trial.low > lowest.low]
    if len(others) * 2 > len(telling):
        raise InputError(
            f"The lowest value is {lowest.low:g} in {lowest.name}, and higher in most masks, such "
            f"as {others[0].name}. {_ASK_BACKGROUND}"
        )
    return lowest.low
