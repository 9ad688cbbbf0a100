"""Run a sweep's units, and put their outcomes together as curves."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gapsight.checks.base import Context
from gapsight.checks.sweep.estimates import Estimator
from gapsight.checks.sweep.job import CLEAN, MOST_LOSSES, Block, Lost, SweepJob, key_of
from gapsight.checks.sweep.outcomes import Outcomes
from gapsight.checks.sweep.pictures import Shot, take
from gapsight.checks.sweep.results import Crossing, Curve, Loss, Measurement, Point
from gapsight.checks.sweep.units import Axis
from gapsight.core.sample import Box
from gapsight.data import Data


class Measuring:
    """Holds one point's outcomes at a time."""

    def __init__(self, job: SweepJob, data: Data, context: Context, folder_name: str) -> None:
        self.job, self._data, self._context = job, data, context
        self._folder = f"details/{folder_name}"
        self._units: list[Path] = []
        self._places: dict[str, int] = {}
        self._lost: dict[str, list[Lost]] = {name: [] for name in job.design.series}
        self._shots: list[Shot] = []
        self.example: str | None = None
        self.left_out: Counter[str] = Counter()
        self.altered: set[str] = set()
        self.not_finite = self.blind = 0
        for unit in context.units(job, data):
            self._add(unit, Block.load(unit))
        self.clean = job.outcomes(self._units, CLEAN) if self._units else None
        for stale in (context.folder / self._folder / "outcomes").glob("*.safetensors"):
            stale.unlink()

    def curves(
        self, axes: dict[str, Axis], metric: str, marked_drop: float
    ) -> tuple[Measurement, list[Curve], str | None]:
        """The clean scores, the curves, and the picture of an unchanged image."""
        if self.clean is None or not self.clean.samples:
            return Measurement(), [], None
        self.example = self.example or self.clean.samples[0]
        estimator, design, curves = Estimator(self.clean, metric), self.job.design, []

        def measured(key: str) -> Measurement:
            outcomes: Outcomes = self.job.outcomes(self._units, key)
            file = f"{self._folder}/outcomes/{key}.safetensors"
            outcomes.save(self._context.folder / file)
            return estimator.measure(outcomes).model_copy(update={"file": file})

        for number, (name, axis) in enumerate(axes.items()):
            points, plan = [], self.job.plans.get(name)
            for level, share in enumerate(design.shares, 1):
                key, (amount, text) = key_of(number, level), axis.at(share)
                worst = measured(key_of(number, level, worst=True)) if plan else None
                picture = self._shot(f"levels/{key}", self.example, name, level)
                place = {"level": level, "amount": amount, "text": text, "picture": picture}
                points.append(
                    Point.model_validate({**dict(measured(key)), **place, "worst": worst})
                )
            curve = Curve(
                change=name,
                unit=axis.unit,
                start=axis.at(0)[0],
                points=tuple(points),
                crossing=_crossing(points, axis, marked_drop),
                worst_crossing=_crossing([p.worst for p in points if p.worst], axis, marked_drop),
                search=plan and plan.search.model_dump(include={"kind", "steps"}),
                first_lost=self._losses(number, name),
            )
            curves.append(curve)
        picture = self._shot(f"levels/{CLEAN}", self.example)
        take(self._shots, design, self.job.title, self._places, self._data, self._context)
        return measured(CLEAN), curves, picture

    def _add(self, unit: Path, block: Block) -> None:
        self._units.append(unit)
        for sample in block.read:
            self._places.setdefault(sample, len(self._places))
        self.example = self.example or block.example
        self.left_out.update(block.left_out)
        self.altered.update(block.altered)
        self.not_finite += block.not_finite
        self.blind += block.blind
        for name, lost in block.lost.items():
            ranked = sorted([*self._lost[name], *lost], key=lambda one: one.rank)
            self._lost[name] = ranked[:MOST_LOSSES]

    def _losses(self, number: int, change: str) -> tuple[Loss, ...]:
        losses = []
        for rank, lost in enumerate(self._lost[change], 1):
            stem = f"lost/{number + 1}-{rank}"
            before = self._shot(f"{stem}-before", lost.sample, box=lost.box_before)
            after = self._shot(f"{stem}-after", lost.sample, change, lost.level, lost.box_after)
            pictures = {"picture_before": before, "picture_after": after}
            losses.append(Loss.model_validate({**dict(lost), **pictures}))
        return tuple(losses)

    def _shot(
        self,
        stem: str,
        sample: str,
        change: str | None = None,
        level: int = 0,
        box: Box | None = None,
    ) -> str:
        path = f"{self._folder}/{stem}.png"
        self._shots.append(Shot(path=path, sample=sample, change=change, level=level, box=box))
        return path


def _crossing(levels: Sequence[Measurement], axis: Axis, marked: float) -> Crossing | None:
    before = 0.0
    for level, one in enumerate(levels, 1):
        drop = one.drop or 0
        if drop > round(marked, 6):
            between = max(0, marked - before) / (drop - before)
            amount, text = axis.at((level - 1 + between) / len(levels))
            return Crossing(level=level, amount=amount, text=text)
        before = drop
    return None
