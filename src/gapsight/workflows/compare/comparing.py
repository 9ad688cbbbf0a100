"""Set two runs side by side: gaps, coverage and stability."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from scipy.stats import binomtest

from gapsight.checks.invariance.results import COUNTS, Finding, InvarianceResult, Subject, pair_up
from gapsight.checks.results import CheckResult
from gapsight.report.phrases import name_of
from gapsight.report.wording import counted
from gapsight.runner import Results
from gapsight.workflows.compare.results import ComparedCheck, Comparison, Measure, Pairs

Pair = tuple[Finding | None, Finding | None]

_ABSENT = None, "–"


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
    pairs = None
    notes = a.differences(b) if a and b else [f"Only {'A' if b is None else 'B'} has this check."]
    if isinstance(a, InvarianceResult) and isinstance(b, InvarianceResult):
        matched = list(_matched(a, b))
        # What one baseline calls invalid leaves both sides, or their rates would not compare.
        valid = [two for two in matched if all(f.review != "invalid" for f in two if f)]
        if invalid := len(matched) - len(valid):
            notes.append(f"Left out of both: {counted(invalid, 'finding')} marked invalid.")
        a, b = (
            one.model_copy(update={"findings": [two[side] for two in valid if two[side]]})
            for side, one in enumerate((a, b))
        )
        pairs = _pairs(valid)
    left, right = ({"status": (None, one.status), **one.figures()} if one else {} for one in (a, b))
    measures = []
    for title in left | right:
        (a_value, a_text), (b_value, b_text) = left.get(title, _ABSENT), right.get(title, _ABSENT)
        if title not in COUNTS or a_value or b_value:
            measures.append(Measure(name=title, a=a_value, b=b_value, a_text=a_text, b_text=b_text))
    return ComparedCheck(
        name=name, kind=kind, measures=tuple(measures), pairs=pairs, notes=tuple(notes)
    )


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
