"""The amount of a change at each level, in the change's own units."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from gapsight.checks.sweep.series import Swept, part_of
from gapsight.core.errors import InputError
from gapsight.core.scene import Scene
from gapsight.core.space import Range

_Format = Callable[[float], str]


def _plain(symbol: str = "", factor: float = 1) -> _Format:
    return lambda value: f"{float(f'{value * factor:.3g}'):zg}{symbol}"


_PERCENT, _DEGREES, _LEVELS = _plain("%", 100), _plain("°"), _plain("/255", 255)

_FIELDS = {
    "blur": ("sigma", _PERCENT),
    "motion_blur": ("length", _PERCENT),
    "pixels": ("epsilon", _LEVELS),
    "shear": ("degrees", _plain()),
    "shift": ("distance", _PERCENT),
    "warp": ("distance", _PERCENT),
}
"""The field that states the amount, for kinds whose parameters are many, or are in pixels."""
_PARAMETERS = {
    **dict.fromkeys(["amount", "blur", "coat", "cover", "darkness", "density"], _PERCENT),
    **dict.fromkeys(["intensity", "opacity", "side", "right", "down"], _PERCENT),
    **dict.fromkeys(["angle", "turn", "lean", "slope"], _DEGREES),
    **dict.fromkeys(["zoom", "factor", "contrast"], _plain("×")),
    "exposure": _plain(" stops"),
    "temperature": _plain(" mired"),
    "sigma": _LEVELS,
}


@dataclass(frozen=True)
class Axis:
    unit: str
    span: Range
    written: _Format = str

    @classmethod
    def of(cls, swept: Swept, scene: Scene) -> "Axis":
        change, amounts = swept.change, swept.amounts(swept.change.space(scene))
        if not any(torch.as_tensor(one.low < one.high).any() for one in amounts.values()):
            raise InputError(f"This change cannot go {swept.direction} from no change.")
        ours = change.is_built_in() and change.kind != "simulator"
        (name, span), *others = amounts.items()
        if ours and change.kind in _FIELDS and (swept.vary is None or change.kind.endswith("blur")):
            field, written = _FIELDS[change.kind]
            return cls(field, Range(0, getattr(change, field), 0), written)
        if others or span.shape or torch.is_tensor(span.low) or torch.is_tensor(span.high):
            return cls("strength", Range(0, 1, 0), _PERCENT)
        if ours and change.kind == "night":
            return cls("darkness", span, _PARAMETERS["exposure"])
        return cls(name, span, _PARAMETERS.get(name, _plain()) if ours else _plain())

    @classmethod
    def of_severity(cls, most: int) -> "Axis":
        return cls("severity", Range(0, most, 0), lambda value: f"{value:.2g}")

    def at(self, share: float) -> tuple[float, str]:
        """The amount at a share of the bound, and that in words. Of two ends, the upper counts."""
        part = part_of(self.span, share)
        low, high, none = float(part.low), float(part.high), float(part.unchanged)
        ends = [end for end in (low, high) if end != none] or [none]
        words = " or ".join(map(self.written, ends))
        if len(ends) == 2 and low == -high:
            words = f"±{self.written(high)}"
        return float(f"{ends[-1]:.6g}"), f"{self.unit} {words}"
