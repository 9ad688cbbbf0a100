"""Search the held-out images before and after, and set the two side by side."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gapsight.changes import Change, Compose, Jpeg, Noise, Rotation
from gapsight.checks import Check, Invariance
from gapsight.checks.invariance.results import gap_rate
from gapsight.core.intervals import Rate
from gapsight.engine import Verdict
from gapsight.runner import Results, Suite
from gapsight.search import Grid, Guided
from gapsight.workflows.retrain.results import BeforeAndAfter, Fates, Role, Statement

_PROBES = Noise(), Rotation(), Jpeg()
_PROBE_STEPS = 4


@dataclass(frozen=True)
class Side:
    """How one model fared on the held-out images."""

    run: Results
    right: Mapping[str, bool]
    """For each sample, whether its clean image got the right answer."""

    @property
    def accuracy(self) -> Rate:
        return Rate.of(sum(self.right.values()), len(self.right))

    def gap_rate(self, check: str, invalid: Collection[str]) -> Rate:
        return gap_rate(one for one in self.run[check].findings if one.sample not in invalid)

    def verdicts(self, check: str, invalid: Collection[str]) -> dict[str, Verdict]:
        findings = self.run[check].findings
        return {one.sample: one.verdict for one in findings if one.sample not in invalid}


def probes(suite: Suite) -> list[Invariance]:
    """Everyday changes that the suite does not state, to show what training did to the rest."""
    stated = [check for check in suite.checks if isinstance(check, Invariance)]
    kinds = {kind for check in stated for change in check.changes for kind in _kinds(change)}
    taken = {check.folder_name.casefold() for check in suite.checks}
    made = (
        Invariance(name=f"{change.kind} (probe)", change=change, search=Grid(steps=_PROBE_STEPS))
        for change in _PROBES
        if change.kind not in kinds
    )
    return [check for check in made if check.folder_name.casefold() not in taken]


def checks_to_run(
    suite: Suite, stated: Sequence[Invariance], extra: Sequence[Invariance]
) -> tuple[Check, ...]:
    """The `stated` checks and what they need, without evidence.

    So every gap counts. A model that was merely made unsure would turn its gaps `borderline`.
    """
    needed = {check.name for one in stated for check in suite.only(one.name).checks}
    return tuple(
        _for_both_models(check) if isinstance(check, Invariance) else check
        for check in (*suite.checks, *extra)
        if check.name in needed or check in extra
    )


def _for_both_models(check: Invariance) -> Invariance:
    search = check.search
    if isinstance(search, Guided) and isinstance(search.profile, Path):
        search = search.model_copy(update={"profile": None})  # It fits the old weights alone.
    return check.model_copy(update={"evidence": None, "fail_on": "fragile", "search": search})


def compared(
    name: str, role: Role, before: Side, after: Side, invalid: Collection[str]
) -> Statement:
    old, new = before.verdicts(name, invalid), after.verdicts(name, invalid)
    fates = Counter(
        _fate(new.get(sample), lost=before.right[sample] and not after.right[sample])
        for sample, verdict in old.items()
        if verdict == "gap"
    )
    return Statement(
        name=name,
        role=role,
        gap_rate=BeforeAndAfter(
            before=before.gap_rate(name, invalid), after=after.gap_rate(name, invalid)
        ),
        holds=BeforeAndAfter(before=_holds(old, before), after=_holds(new, after)),
        inconclusive=BeforeAndAfter(before=_in_doubt(old), after=_in_doubt(new)),
        earlier_gaps=Fates(**fates),
        new_gaps=sum(v == "gap" and old.get(sample) != "gap" for sample, v in new.items()),
    )


def _fate(verdict: Verdict | None, *, lost: bool) -> str:
    if verdict == "gap":
        return "remain"
    # An expectation that ignores labels can hold on an answer that has turned wrong.
    if verdict == "already_wrong" or lost:
        return "now_wrong"
    return "repaired" if verdict == "no_gap_found" else "inconclusive"


def _holds(verdicts: Mapping[str, Verdict], side: Side) -> Rate:
    held = sum(v == "no_gap_found" and side.right[sample] for sample, v in verdicts.items())
    return Rate.of(held, len(verdicts))


def _in_doubt(verdicts: Mapping[str, Verdict]) -> Rate:
    return Rate.of(Counter(verdicts.values())["inconclusive"], len(verdicts))


def _kinds(change: Change) -> set[str]:
    if isinstance(change, Compose):
        return {kind for part in change.changes for kind in _kinds(part)}
    return {change.kind}
