"""Wording that the descriptions of changes share."""

from collections.abc import Iterable

from torch import Tensor

from gapsight.changes.base import Values
from gapsight.changes.colour import colour_name

NO_CHANGE = "no change"


def percent(share: float | Tensor) -> str:
    """A share's size, with a decimal only where it is small."""
    size = abs(float(share)) * 100
    return f"{size:.0f}%" if size >= 9.95 else f"{round(size, 1):g}%"


def signed(share: float | Tensor, below: str, above: str) -> str:
    """`20% darker`, or nothing for a share that rounds to nil."""
    size = percent(share)
    return "" if size == "0%" else f"{size} {below if share < 0 else above}"


def listed(parts: Iterable[str]) -> str:
    return ", ".join(part for part in parts if part and part != NO_CHANGE) or NO_CHANGE


def unless_nil(amount: float | Tensor, words: str) -> str:
    return words if float(amount) else NO_CHANGE


def in_part(thing: str, presence: Tensor, layer: str = "blend") -> str:
    """A replacement that may show only in part."""
    if presence > 0.995:
        return thing
    return unless_nil(presence, f"a {percent(presence)} {layer} of {thing}")


def named_colour(values: Values) -> str:
    return colour_name(*(float(values[name]) for name in ("hue", "saturation", "lightness")))


def with_article(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def place(across: float, down: float) -> str:
    """Where two shares from 0 to 1 point: `top left`."""
    row = "top" if down < 1 / 3 else "bottom" if down > 2 / 3 else ""
    column = "left" if across < 1 / 3 else "right" if across > 2 / 3 else ""
    return f"{row} {column}".strip() or "centre"
