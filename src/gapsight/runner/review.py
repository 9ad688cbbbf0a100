"""Apply a baseline's decisions to a check's result."""

from collections.abc import Iterable, Mapping, Sequence
from functools import singledispatch
from pathlib import Path

from gapsight.checks import Check, Invariance
from gapsight.checks.invariance.findings import SEARCHED
from gapsight.checks.invariance.results import Finding, InvarianceResult, Reviewed, Subject
from gapsight.checks.results import CheckResult
from gapsight.checks.shortcuts.results import Cue, Review, ShortcutsResult
from gapsight.core.errors import first_few
from gapsight.core.hashing import digest
from gapsight.runner.baseline import Baseline, CueEntry, Entry, entries_for, terms_of
from gapsight.runner.results import Results


@singledispatch
def reviewed(
    result: CheckResult, check: Check, baseline: Baseline, file: Path | None, home: Path
) -> CheckResult:
    """The result with the baseline's decisions, and the status that follows from them.

    `baseline` was read from `file`. The paths in its terms start at `home`.
    """
    return result


@reviewed.register
def _of_findings(
    result: InvarianceResult, check: Check, baseline: Baseline, file: Path | None, home: Path
) -> CheckResult:
    if not isinstance(check, Invariance):  # Only it has terms, and a rule to tally by.
        return result
    try:
        terms = terms_of(check, home)
    except ValueError:  # A user's own kind may hold something that no file can.
        return result
    entries = baseline.entries(check.name, terms)
    matched = entries_for(result.findings, entries)
    listed = {at: _decided(result.findings[at], entry) for at, entry in matched.items()}
    findings = result.findings.replaced(listed)
    fixed = [
        (finding.sample, finding.object)
        for at, finding in listed.items()
        if finding.verdict == "no_gap_found" and matched[at].review == "accepted"
    ]
    unjudged = _unjudged(entries, matched, listed)
    notes = [*result.notes, *_notes(listed.values(), [_name(*one) for one in fixed], file)]
    if unjudged:
        notes.append(_unjudged_note([f"{_name(*name)}, {why}" for name, why in unjudged]))
    if not entries and any(b.check == check.name and b.findings for b in baseline.checks):
        notes.append(
            "The baseline's entries for this check were made for another change, region or "
            "expectation, so they cover nothing."
        )
    standing = Reviewed(
        terms=terms,
        file=file and str(file),
        entries=digest(sorted(e.model_dump_json() for e in entries.values())) if entries else None,
        fixed=tuple(fixed),
        unjudged=tuple(name for name, _ in unjudged),
    )
    update = {"findings": findings, "notes": tuple(notes), "baseline": standing}
    return result.model_copy(update=update | (check.tally(findings) if entries else {}))


@reviewed.register
def _of_cues(
    result: ShortcutsResult, check: Check, baseline: Baseline, file: Path | None, home: Path
) -> CheckResult:
    entries = baseline.cue_entries(result.name)
    cues = [_decided_cue(cue, entries[cue.id]) if cue.id in entries else cue for cue in result.cues]
    gone = [entry.cue for entry in entries.values() if is_gone(entry, result)]
    notes = [*result.notes, *_notes(cues, gone, file)]
    judged = {*gone, *(cue.id for cue in cues)}
    if unjudged := [
        e.cue for e in entries.values() if e.review == "accepted" and e.cue not in judged
    ]:
        notes.append(_unjudged_note([f"{name}, not examined" for name in unjudged]))
    update = {"cues": tuple(cues), "notes": tuple(notes), "baseline": file and str(file)}
    reviews: dict[str, Review] = {cue.id: cue.review for cue in cues if cue.review}
    return result.model_copy(update=update).reviewed(reviews)


def is_gone(entry: CueEntry, result: ShortcutsResult) -> bool:
    """Whether the run shows that an accepted cue needs its entry no longer."""
    if entry.review != "accepted":
        return False
    if found := [cue for cue in result.cues if cue.id == entry.cue]:
        return found[0].verdict in ("unused", "object")
    whole = not (result.left_out or result.classes or result.unreadable)
    return whole and entry.cue.startswith(tuple(f"{family}-" for family in result.families))


def baseline_of(run: Results, used: str | None, written_suite: str | None = None) -> Path | None:
    """Where `gapsight accept` writes by default: to the file `used`, or else beside the suite."""
    if used:
        return Path(used)
    suite = run.folder / written_suite if written_suite else run.suite
    return Path(suite).with_suffix(".baseline.json") if suite else None


def rightly_used(run: Results, baseline: Path | None = None) -> list[Cue]:
    """The cues of a run that are marked as rightly used, before the run or since.

    `baseline` is by default the file that `gapsight accept` writes to. If that does not exist,
    the run's own record holds.
    """
    marked = []
    for result in run.checks:
        if isinstance(result, ShortcutsResult):
            file = baseline or baseline_of(run, result.baseline, result.suite)
            reviews = {cue.id: cue.review for cue in result.cues}
            if file and file.exists():
                entries = Baseline.load(file).cue_entries(result.name)
                reviews = {name: entry.review for name, entry in entries.items()}
            marked += [cue for cue in result.cues if reviews.get(cue.id) == "rightly_used"]
    return marked


def _unjudged(
    entries: Mapping[Subject, Entry], matched: Mapping[int, Entry], listed: Mapping[int, Finding]
) -> list[tuple[tuple[str, str | None], str]]:
    """The accepted gaps that were neither found again nor shown to be gone, and why."""
    findings = {matched[at].subject: finding for at, finding in listed.items()}
    unjudged = []
    for subject, entry in entries.items():
        finding = findings.get(subject)
        if entry.review != "accepted" or (finding and finding.verdict in SEARCHED):
            continue
        why = finding.verdict.replace("_", " ") if finding else "not followed in this run"
        unjudged.append(((entry.sample, finding.object if finding else entry.object), why))
    return unjudged


def _unjudged_note(named: Sequence[str]) -> str:
    some = first_few(named, between="; ")
    return f"Accepted in the baseline, but not judged, and so not fixed: {some}."


def _name(sample: str, object: str | None) -> str:
    return f"{sample} ({object})" if object else sample


def _decided(finding: Finding, entry: Entry) -> Finding:
    if entry.review == "accepted" and finding.verdict != "gap":
        return finding
    if growth := entry.outgrown_by(finding):
        note = f"The baseline lists it as {entry.review}, but {growth}."
        return finding.model_copy(update={"review_note": note})
    return finding.model_copy(update={"review": entry.review, "review_note": entry.note})


def _decided_cue(cue: Cue, entry: CueEntry) -> Cue:
    if entry.review == "accepted" and not cue.is_suspect():
        return cue
    if growth := entry.outgrown_by(cue):
        return cue.model_copy(update={"review_note": f"The baseline accepts it, but {growth}."})
    return cue.model_copy(update={"review": entry.review, "review_note": entry.note})


def _notes(decided: Iterable[Finding | Cue], gone: Sequence[str], file: Path | None) -> list[str]:
    notes = []
    if gone:
        notes.append(
            f"Accepted in the baseline, but no longer found: {first_few(gone)}. "
            "`gapsight accept --prune` removes such entries."
        )
    if outgrown := sum(one.review is None and one.review_note is not None for one in decided):
        notes.append(f"Stronger than the baseline records, so new again: {outgrown:,}.")
    if file and not file.exists():
        notes.append(f"The baseline {file.name} does not exist yet, so it accepts nothing.")
    return notes
