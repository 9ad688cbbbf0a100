"""Set two runs side by side, and say whether the second is worse."""

from collections.abc import Sequence
from pathlib import Path

from gapsight.checks.comparison import ComparedCheck, Measure, Turned
from gapsight.checks.results import CheckResult
from gapsight.core.errors import InputError
from gapsight.runner import Results
from gapsight.runner.baseline import portable
from gapsight.workflows.compare.gate import decide
from gapsight.workflows.compare.page import write_page
from gapsight.workflows.compare.results import Comparison


def compare(
    a: Results | str | Path,
    b: Results | str | Path,
    *,
    tolerance: float = 0,
    html: str | Path | None = None,
) -> Comparison:
    """Match the checks of two runs by name, and test on their shared images whether B is worse.

    `tolerance` is a loss that does not count: 0.01 is one point. `html` names a page to write.
    """
    if not 0 <= tolerance < 1:
        raise InputError(f"The tolerance is {tolerance:g}. Give a share, such as 0.01 or 1%.")
    first, second = (run if isinstance(run, Results) else Results.load(run) for run in (a, b))
    in_a, in_b = ({(one.name, one.kind): one for one in run.checks} for run in (first, second))
    checks, gating = [], []
    for key, own in (in_a | in_b).items():
        if key in in_a and key in in_b:
            checks.append(in_a[key].compare(_with_paths_of(in_a[key], own, first, second)))
            gating += checks[-1:] if own.gates else []
        else:
            checks.append(_alone(own, "A" if key in in_a else "B"))
    unfair, notes = _unlike_runs(first, second)
    if not in_a.keys() & in_b.keys():
        notes.insert(0, "The runs have no check in common. Checks are matched by name and kind.")
    decision = decide(checks, gating, unfair, tolerance)
    every = [one for check in checks for one in check.differences]
    comparison = Comparison(
        a=f"{first.model.name} in {first.folder}",
        b=f"{second.model.name} in {second.folder}",
        checks=tuple(decision.checks),
        notes=(*unfair, *notes),
        verdict=decision.verdict,
        reasons=tuple(decision.reasons),
        unfair=tuple(decision.unfair),
        tolerance=tolerance,
        newly_wrong=_once_each([one.lost for one in every]),
        newly_right=_once_each([one.gained for one in every]),
    )
    if html is not None:
        write_page(comparison, first, second, Path(html).expanduser())
    return comparison


def _alone(result: CheckResult, side: str) -> ComparedCheck:
    check, note = result.compare(None), f"Only {side} has this check."
    if side == "A":  # A model must not pass by losing the check that it would fail.
        return check.model_copy(update={"notes": (note,), "unfair": (note,) * result.gates})
    turned = [
        Measure(name=one.name, b=one.a, a_text=one.b_text, b_text=one.a_text)
        for one in check.measures
    ]
    return check.model_copy(update={"notes": (note,), "measures": tuple(turned)})


def _with_paths_of(a: CheckResult, b: CheckResult, first: Results, second: Results) -> CheckResult:
    """`b` with A's spelling of the settings that differ only by where the project lay."""
    ours, theirs = (getattr(one, "settings", None) for one in (a, b))
    if not (isinstance(ours, dict) and isinstance(theirs, dict) and first.suite and second.suite):
        return b
    moved = {
        name: value
        for name, value in ours.items()
        if name in theirs
        and portable(value, Path(first.suite).parent)
        == portable(theirs[name], Path(second.suite).parent)
    }
    return b.model_copy(update={"settings": theirs | moved})


def _unlike_runs(a: Results, b: Results) -> tuple[list[str], list[str]]:
    """What makes every check's comparison unfair, and what favours neither model."""
    unfair, notes = [], []
    if a.model.task != b.model.task:
        unfair.append(f"The tasks differ: {a.model.task} and {b.model.task}.")
    if a.data.samples != b.data.samples:
        unfair.append(f"The data differ: {a.data.samples:,} samples and {b.data.samples:,}.")
    elif a.data.fingerprint is None or b.data.fingerprint is None:
        notes.append("It is not known whether the data are the same. Samples are matched by name.")
    elif a.data.fingerprint != b.data.fingerprint:
        unfair.append("The data differ in their images, labels, masks or how they are read.")
    if a.seed != b.seed:
        notes.append(
            f"The seeds differ: {a.seed} and {b.seed}. So do the random pictures, which hides "
            "small differences but favours neither model."
        )
    if a.model.preprocessing != b.model.preprocessing:
        notes.append(
            f"The preprocessing differs. A: {a.model.preprocessing}. B: {b.model.preprocessing}."
        )
    versions = [run.versions.get("gapsight") for run in (a, b)]
    if versions[0] != versions[1]:
        notes.append(f"The runs were made by gapsight {versions[0]} and {versions[1]}.")
    return unfair, notes


def _once_each(lists: Sequence[Sequence[Turned]]) -> tuple[Turned, ...]:
    """Checks name the same loss in their own ways. One that has its picture tells the most."""
    kept: dict[object, Turned] = {}
    placed = {(one.sample, one.label) for turned in lists for one in turned if one.box}
    for one in (one for turned in lists for one in turned):
        if one.box is None and (one.sample, one.label) in placed:
            continue
        key = one.sample, one.box or one.object
        if key not in kept or not (kept[key].a_picture or kept[key].b_picture):
            kept[key] = one
    return tuple(kept.values())
