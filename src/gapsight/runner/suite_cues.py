"""The cues that a suite states, and what its baseline rules out of training."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gapsight.checks import Invariance, Shortcuts
from gapsight.core.errors import InputError, at_field
from gapsight.core.sample import Sample
from gapsight.cues.base import Edit
from gapsight.cues.stated import CueFile
from gapsight.cues.stored import loaded
from gapsight.cues.versions import StatedCue
from gapsight.expectations import NotDrawnTo
from gapsight.regions.foreground import resolved
from gapsight.runner.baseline import Baseline, terms_of
from gapsight.runner.context import RunContext
from gapsight.runner.suite import Suite


class NothingToRepair(InputError):
    """Good news at the command line, and an error for a program that expects a result."""


def baseline_file(suite: Suite) -> Path | None:
    """Where the suite names none, `gapsight accept` writes beside it."""
    file = suite.baseline or (suite.file and suite.file.with_suffix(".baseline.json"))
    return file if file and file.exists() else None


def marked_invalid(suite: Suite) -> dict[str, set[str]]:
    """For each check, the samples whose label its change does alter, by the baseline."""
    baseline, home = _baseline(suite), suite.file.parent if suite.file else Path.cwd()
    marked = {}
    for check in suite.checks:
        if isinstance(check, Invariance) and any(b.check == check.name for b in baseline.checks):
            entries = baseline.entries(check.name, terms_of(check, home)).values()
            marked[check.name] = {entry.sample for entry in entries if entry.review == "invalid"}
    return marked


def without_rightly_used(suite: Suite) -> tuple[list[Invariance], list[str]]:
    """The invariance checks, less those of cues that are marked as rightly used; and notes."""
    stated = [check for check in suite.checks if isinstance(check, Invariance)]
    marked = {entry.cue for entry in _baseline(suite).cues if entry.review == "rightly_used"}
    kept = [check for check in stated if not (check.cue and check.cue.id in marked)]
    spared = dict.fromkeys(one.cue.id for one in stated if one.cue and one.cue.id in marked)
    notes = [f"Left alone, as rightly used: {', '.join(spared)}."] if spared else []
    if not kept and (spared or any(isinstance(check, Shortcuts) for check in suite.checks)):
        why = notes or [
            "The suite states no shortcut. `gapsight discover` writes checks for those that it "
            "proves, and none for a cue that is unsure or rightly used."
        ]
        raise NothingToRepair(" ".join(["There is nothing to repair.", *why]))
    return kept, notes


def stated_cues(
    suite: Suite,
    checks: Sequence[Invariance],
    context: RunContext,
    invalid: Mapping[str, Collection[str]],
) -> list[StatedCue]:
    """The cues of these `checks` of the suite, with the edits that the checks state now."""
    by_cue: dict[str, list[Invariance]] = {}
    for check in checks:
        if check.cue:
            by_cue.setdefault(check.cue.id, []).append(check)
    cues = []
    for own in by_cue.values():
        with suite.placing_errors(), at_field("checks", suite.checks.index(own[0]), "cue"):
            cues.append(_stated(own, context, invalid))
    return cues


def _stated(
    checks: Sequence[Invariance], context: RunContext, invalid: Mapping[str, Collection[str]]
) -> StatedCue:
    about, model = checks[0].cue, context.model
    assert about is not None
    described = CueFile.load(about.file)
    putting, taking = (
        [check for check in checks if check.cue and check.cue.edit == edit]
        for edit in ("put_in", "taken_out")
    )
    expected = (one.expect.classes for one in putting if isinstance(one.expect, NotDrawnTo))
    toward = next(expected, (described.label,))
    # The cue's own class is edited too, though no check puts the cue in there.
    its_class = checks[0].model_copy(update={"classes": toward, "except_classes": None})
    takers = [check.takes(model) for check in (*checks, its_class)]
    spared = {sample for check in checks for sample in invalid.get(check.name, ())}

    def takes(sample: Sample) -> bool:
        return sample.id not in spared and any(taker(sample.label) for taker in takers)

    def edits(own: Sequence[Invariance]) -> tuple[Edit, ...]:
        return tuple(
            Edit(change=change, region=check.region and resolved(check.region, context.data))
            for check in own
            for change in check.changes
        )

    return StatedCue(
        id=about.id,
        name=described.name,
        toward=tuple(model.labels.find_all(toward)),
        toward_name=" or ".join(map(model.labels.describe, toward)),
        candidate=loaded(described.recipe, about.file.parent),
        adding=edits(putting),
        removing=edits(taking),
        takes=takes,
        families=described.families,
    )


def _baseline(suite: Suite) -> Baseline:
    file = baseline_file(suite)
    return Baseline.load(file) if file else Baseline()
