"""Set two runs side by side: gaps, coverage and stability."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from scipy.stats import binomtest

from gapsight.checks.coverage.results import CoverageResult
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.checks.results import CheckResult
from gapsight.checks.stability.results import StabilityResult
from gapsight.core.intervals import Rate
from gapsight.engine import WEAKEST_FIRST, reaches
from gapsight.report.phrases import name_of
from gapsight.report.wording import counted, interval, spoken
from gapsight.runner import Results
from gapsight.runner.same_object import Subject, pair_up
from gapsight.workflows.compare.results import ComparedCheck, Comparison, Measure, Pairs

Figures = dict[str, tuple[float | None, str]]
Pair = tuple[Finding | None, Finding | None]

_ABSENT = None, "–"
_WORDING = ("name", "statement")
_COUNTS = (*(f"{grade} gaps" for grade in reversed(WEAKEST_FIRST)), "already wrong", "inconclusive")
"""Shown only where a run has some."""


def compare(a: Results | str | Path, b: Results | str | Path) -> Comparison:
    """Match the checks of two runs by name, and their findings by sample."""
    runs = [run if isinstance(run, Results) else Results.load(run) for run in (a, b)]
    first, second = ({(one.name, one.kind): one for one in run.checks} for run in runs)
    notes = []
    if not first.keys() & second.keys():
        notes.append("The runs have no check in common. Checks are matched by name and kind.")
    data = [run.data.fingerprint for run in runs]
    if None in data:
        notes.append("It is not known whether the data are the same. Samples are matched by name.")
    elif data[0] != data[1]:
        notes.append("The data differ. Samples are matched by name.")
    if runs[0].seed != runs[1].seed:
        notes.append(f"The seeds differ: {runs[0].seed} and {runs[1].seed}.")
    return Comparison(
        a=f"{runs[0].model.name} in {runs[0].folder}",
        b=f"{runs[1].model.name} in {runs[1].folder}",
        checks=tuple(_compared(*key, first.get(key), second.get(key)) for key in first | second),
        notes=tuple(notes),
    )


def _compared(name: str, kind: str, a: CheckResult | None, b: CheckResult | None) -> ComparedCheck:
    pairs, notes = None, list(_differences(a, b))
    kept: list[list[Finding] | None] = [None, None]
    if isinstance(a, InvarianceResult) and isinstance(b, InvarianceResult):
        matched = list(_matched(a, b))
        # What one baseline calls invalid leaves both sides, or their rates would not compare.
        valid = [two for two in matched if all(f.review != "invalid" for f in two if f)]
        if invalid := len(matched) - len(valid):
            notes.append(f"Left out of both: {counted(invalid, 'finding')} marked invalid.")
        kept = [[finding for two in valid if (finding := two[side])] for side in (0, 1)]
        pairs = _pairs(valid)
    left, right = _figures(a, kept[0]), _figures(b, kept[1])
    measures = []
    for title in left | right:
        (a_value, a_text), (b_value, b_text) = left.get(title, _ABSENT), right.get(title, _ABSENT)
        if title not in _COUNTS or a_value or b_value:
            measures.append(Measure(name=title, a=a_value, b=b_value, a_text=a_text, b_text=b_text))
    return ComparedCheck(
        name=name, kind=kind, measures=tuple(measures), pairs=pairs, notes=tuple(notes)
    )


def _figures(result: CheckResult | None, findings: list[Finding] | None) -> Figures:
    if result is None:
        return {}
    figures: Figures = {"status": (None, result.status)}
    if isinstance(result, InvarianceResult):
        own = (
            [f for f in result.findings if f.review != "invalid"] if findings is None else findings
        )
        figures |= _gap_figures(result, own)
    elif isinstance(result, CoverageResult):
        figures["neurons"] = result.neurons, f"{result.neurons:,}"
        figures |= {one.label: (one.value, one.written(one.value)) for one in result.scores}
        for added in result.added:
            for one in added.scores:
                figures[f"{one.label}, with {added.check}"] = one.value, one.written(one.value)
    elif isinstance(result, StabilityResult):
        seen: Counter[str] = Counter()
        for score in result.scores:
            seen[score.explainer] += 1
            name = score.explainer + (f" {n}" if (n := seen[score.explainer]) > 1 else "")
            text = "inconclusive" if score.value is None else f"{score.value:.3g}"
            spread = " ({:.3g} to {:.3g})".format(*score.interval) if score.interval else ""
            figures[f"{name} stability (lower is steadier)"] = score.value, text + spread
            if score.fidelity is not None:
                figures[f"{name} fidelity"] = score.fidelity, f"{score.fidelity:+.2f}"
    return figures


def _gap_figures(result: InvarianceResult, findings: list[Finding]) -> Figures:
    searched = [f for f in findings if f.verdict in ("gap", "no_gap_found")]
    gaps = sum(f.verdict == "gap" and reaches(f.grade, result.fail_on) for f in searched)
    rate = Rate.of(gaps, len(searched))
    text = f"{rate.count:,} of {rate.total:,} ({interval(rate)})"
    counts = Counter(f"{f.grade} gaps" if f.grade else spoken(f.verdict) for f in findings)
    return {
        "gap rate": (rate.value, text) if rate.total else (None, "nothing was tested"),
        **{title: (counts[title], f"{counts[title]:,}") for title in _COUNTS},
    }


def _differences(a: CheckResult | None, b: CheckResult | None) -> Iterator[str]:
    if a is None or b is None:
        yield f"Only {'A' if b is None else 'B'} has this check."
    elif isinstance(a, InvarianceResult) and isinstance(b, InvarianceResult):
        fields = [name for name in a.settings | b.settings if name not in _WORDING]
        if differing := [name for name in fields if a.settings.get(name) != b.settings.get(name)]:
            yield f"The two checks differ in: {', '.join(differing)}."
    elif isinstance(a, CoverageResult) and isinstance(b, CoverageResult):
        if (a.rule, a.layers) != (b.rule, b.layers):
            yield "The runs count different neurons, so their shares are of different wholes."
    elif isinstance(a, StabilityResult) and isinstance(b, StabilityResult):
        settings = f"A was measured with {a.settings}, and B with {b.settings}."
        yield from [settings] if a.settings != b.settings else []


def _matched(a: InvarianceResult, b: InvarianceResult) -> Iterator[Pair]:
    partners = pair_up(*(dict(enumerate(map(Subject.of, one.findings))) for one in (a, b)))
    for at, finding in enumerate(a.findings):
        yield finding, b.findings[partners[at]] if at in partners else None
    taken = set(partners.values())
    yield from ((None, finding) for at, finding in enumerate(b.findings) if at not in taken)


def _pairs(matched: list[Pair]) -> Pairs:
    groups: dict[tuple[bool | None, ...], list[str]] = defaultdict(list)
    for two in matched:
        gaps = ({"gap": True, "no_gap_found": False}.get(f.verdict) if f else None for f in two)
        groups[tuple(gaps)].append(name_of(next(finding for finding in two if finding)))
    gone, new = len(groups[True, False]), len(groups[False, True])
    return Pairs(
        both=tuple(groups[True, True]),
        only_a=tuple(groups[True, False]),
        only_b=tuple(groups[False, True]),
        neither=len(groups[False, False]),
        unjudged_in_b=tuple(groups[True, None]),
        unjudged_in_a=tuple(groups[None, True]),
        p_value=float(binomtest(new, gone + new).pvalue) if gone != new else None,
    )
