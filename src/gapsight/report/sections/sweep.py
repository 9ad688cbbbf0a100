"""A sweep: each change's curves, its pictures, and the classes and objects that go first."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from gapsight.checks.sweep.results import Curve, Loss, Scores, SweepResult, title_of
from gapsight.core.display import Row
from gapsight.core.intervals import percent
from gapsight.report.curve_chart import CurveChart, curve_chart
from gapsight.report.pictures import Picture, embed, read_image
from gapsight.report.quota import Demand, Quota
from gapsight.report.sections.base import Cell, Item, Lead, Section
from gapsight.report.wording import counted
from gapsight.runner.results import Results

_MOST_CLASSES = 12
_MOST_LEVELS_PICTURED = 6
_MOST_OPEN = 3
_MOST_IN_NOTEBOOK = 4


@dataclass(frozen=True)
class Card:
    curve: Curve
    fails: bool
    open: bool
    charts: dict[str, CurveChart]
    classes: list[tuple[str, list[Scores | None]]]
    """Those that lose most, each with its clean scores and those of every level."""
    fallen_from: dict[str, str | None]
    """For each of them, the first level that is down by more than the marked drop."""
    pictures: dict[str, Picture | None]
    losses: list[tuple[Loss, Picture | None, Picture | None]]


class SweepSection(Section[SweepResult]):
    template = "sweep.html.j2"
    place = 1
    terms: ClassVar[Mapping[str, str]] = {
        "Sweep": "Each change is taken from none to its bound, and the model is scored at each "
        "level. A drop is a share of the clean score.",
    }

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        ranked = self._steepest_first()
        cards = [
            self._card(curve, rank, run.folder if rank < quota.in_full else None)
            for rank, curve in enumerate(ranked)
        ]
        shown = list(cards[0].pictures.items()) if cards and quota.thumbnails else []
        return {
            "title": title_of(self.result.metric),
            "title_of": title_of,
            "other_titles": [title_of(k) for k in self.result.clean if k != self.result.metric],
            "cards": cards,
            "summaries": self._summaries(),
            "thumbnails": dict(shown[:1] + shown[-1:]),
        }

    def demand(self) -> Demand:
        curves = self.result.curves
        return Demand(len(curves), sum(map(self._fails, curves)), most_in_full=len(curves))

    def terminal_lines(self) -> list[str]:
        result = self.result
        if not result.clean:
            return []
        clean = ", ".join(f"{title_of(k)} {percent(value)}" for k, value in result.clean.items())
        summaries = ", ".join(f"{name} {text}" for name, text in self._summaries().items())
        lines = [f"clean, on {counted(result.images, 'image')}: {clean}", *result.curve_lines()]
        return [*lines, *filter(None, [summaries, self._hardest_hit()])]

    def cell(self) -> Cell:
        rows = [row for row in self.result.rows() if row["class"] is None and row["size"] is None]
        items = [
            Item(
                f"{one.label} in {one.sample}",
                [f"Lost under {curve.change} from {curve.points[one.level - 1].text}."],
                {one.before: one.picture_before, f"Changed: {one.after}": one.picture_after},
            )
            for curve in self._steepest_first()[:_MOST_IN_NOTEBOOK]
            for one in curve.first_lost[:1]
        ]
        return Cell(rows=rows, items=items)

    def table(self) -> tuple[Sequence[str], Iterable[Row]]:
        rows = self.result.rows()
        return list(dict.fromkeys(column for row in rows for column in row)), rows

    def severity(self) -> tuple[float, ...]:
        return 0, -max(map(self._drop, self.result.curves), default=0)

    def lead_if_failed(self) -> Lead:
        result, title = self.result, title_of(self.result.metric)
        crossed = [(one, at) for one in self._steepest_first() if (at := self._crossing(one))]
        if result.allow_drop is not None and crossed:
            curve, at = crossed[0]
            broke = [
                f"The {title} has lost {percent(result.allow_drop)} under {curve.change} near {at}."
            ]
            if others := [one.change for one, _ in crossed[1:]]:
                broke.append(f"It does so under {', '.join(others)} too.")
        else:
            broke = [f"The {title} is below its minimum in the check “{result.name}”."]
        steps = [
            "Look at the pictures of each level. If the model will meet such images, train on "
            "them. If not, lower the change's bound."
        ]
        return Lead(result, broke, [result.summary, *filter(None, [self._hardest_hit()])], steps)

    @classmethod
    def lead_if_passed(cls, results: Sequence[SweepResult]) -> Lead | None:
        trust, steps = ["A sweep holds for the changes and bounds that it states."], []
        if any(one.status == "measured" for one in results):
            steps.append("Give a sweep an `allow_drop` or a `minimum`, so that it can fail.")
        if any(not curve.search for one in results for curve in one.curves):
            trust.append("Random draws show the usual case, and the worst can be far lower.")
            steps.append("To search for the worst case of a change, add `worst_case: true`.")
        found = [f"{one.name}: {one.summary}" for one in results[:_MOST_OPEN]]
        return Lead(None, found, trust, steps or ["Widen the bounds, or add changes."])

    def _summaries(self) -> dict[str, str]:
        figures = self.result.figures()
        return {name: figures[name][1] for name in ("mCE", "mPC", "rPC") if name in figures}

    def _drop(self, curve: Curve) -> float:
        worst = self.result.fail_on == "worst_case"
        return max(((worst and point.worst) or point).drop or 0 for point in curve.points)

    def _crossing(self, curve: Curve) -> str | None:
        found = curve.worst_crossing if self.result.fail_on == "worst_case" else curve.crossing
        return found.text if found else None

    def _fails(self, curve: Curve) -> bool:
        result = self.result
        lowest = result.clean.get(result.metric, 0) * (1 - self._drop(curve))
        too_steep = result.allow_drop is not None and self._crossing(curve) is not None
        return result.status == "failed" and (too_steep or lowest < (result.minimum or 0))

    def _steepest_first(self) -> list[Curve]:
        return sorted(self.result.curves, key=self._drop, reverse=True)

    def _classes(self, curve: Curve) -> list[tuple[str, list[Scores | None]]]:
        """Ordered by how much of the whole loss is theirs, so that one rare object cannot lead."""
        metric = self.result.metric
        rows = [
            (name, [clean, *(point.by_class.get(name) for point in curve.points)])
            for name, clean in self.result.unchanged.by_class.items()
        ]
        return sorted(rows, key=lambda row: -_loss(row[1], metric)) if len(rows) > 1 else []

    def _fallen_from(self, curve: Curve, name: str) -> str | None:
        result, metric = self.result, self.result.metric
        kept = result.unchanged.by_class[name].scores[metric] * (1 - result.marked_drop)
        own = ((point.text, point.by_class.get(name)) for point in curve.points)
        return next((text for text, one in own if one and one.scores[metric] < kept - 1e-6), None)

    def _hardest_hit(self) -> str | None:
        metric = self.result.metric
        for curve in self._steepest_first()[:1]:
            named = [
                f"{name} ({percent(clean.scores[metric])} to {percent(last.scores[metric])})"
                for name, (clean, *_, last) in self._classes(curve)[:_MOST_OPEN]
                if clean and last and last.scores[metric] < clean.scores[metric]
            ]
            if named:
                return f"Most is lost under {curve.change} for {', '.join(named)}."
        return None

    def _card(self, curve: Curve, rank: int, folder: Path | None) -> Card:
        def picture(path: str | None) -> Picture | None:
            return embed(read_image(folder, path)) if folder else None

        step = -(-len(curve.points) // _MOST_LEVELS_PICTURED)
        paths = {"Unchanged": self.result.picture}
        paths |= {f"{curve.change}, {p.text}": p.picture for p in curve.points[::-step][::-1]}
        losses, classes = curve.first_lost if folder else (), self._classes(curve)[:_MOST_CLASSES]
        return Card(
            curve=curve,
            fails=self._fails(curve),
            open=rank < _MOST_OPEN,
            charts=self._charts(curve),
            classes=classes,
            fallen_from={name: self._fallen_from(curve, name) for name, _ in classes},
            pictures={name: picture(path) for name, path in paths.items()} if folder else {},
            losses=[
                (one, picture(one.picture_before), picture(one.picture_after)) for one in losses
            ],
        )

    def _charts(self, curve: Curve) -> dict[str, CurveChart]:
        result, metric = self.result, self.result.metric
        clean, title = result.unchanged, title_of(metric)
        means: list[Scores | None] = [clean, *curve.points]
        lines = {"mean of random draws": means}
        if curve.search:
            lines["worst case found"] = [clean, *(point.worst for point in curve.points)]
        kept = result.clean.get(metric, 0) * (1 - result.marked_drop)
        bound = f"a drop of {percent(result.marked_drop)}", kept
        if result.minimum is not None and (result.allow_drop is None or result.minimum > kept):
            bound = "the minimum", result.minimum
        charts = {f"{title}, in percent": curve_chart(curve, lines, metric, bound)}
        if clean.by_size:
            sizes = {
                f"{name} ({own.count:,})": [own, *(p.by_size.get(name) for p in curve.points)]
                for name, own in clean.by_size.items()
            }
            charts[f"{title} by object size"] = curve_chart(curve, sizes, metric)
            other = "map" if metric == "recall" else "recall"
            charts[f"{title_of(other)} by object size"] = curve_chart(curve, sizes, other)
        elif classes := [k for k in self._classes(curve)[:_MOST_OPEN] if _loss(k[1], metric) > 0]:
            charts["The classes that lose most"] = curve_chart(curve, dict(classes), metric)
        return {name: chart for name, chart in charts.items() if chart}


def _loss(line: Sequence[Scores | None], metric: str) -> float:
    clean, *levels = line
    assert clean is not None
    return clean.count * sum(clean.scores[metric] - one.scores[metric] for one in levels if one)
