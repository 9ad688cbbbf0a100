"""Write a run's gaps and cues into a baseline file, and keep what is there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.checks.shortcuts.results import Review, ShortcutsResult
from gapsight.core.errors import InputError, suggest
from gapsight.report.commands import finding_id
from gapsight.runner.baseline import Baseline, Block, CueEntry, Entry, entries_for
from gapsight.runner.results import RESULTS_FILE, Results
from gapsight.runner.review import baseline_of, is_gone
from gapsight.workflows.pytest_runs import is_left_over

Edit = Literal["accepted", "marked invalid", "marked as rightly used", "updated", "removed"]
Mark = Literal["accepted", "invalid"]


@dataclass
class Acceptance:
    """What was done to one baseline file."""

    file: Path
    baseline: Baseline
    edits: Counter[Edit] = field(default_factory=Counter)
    in_use: bool = True
    """Whether the next run reads this file as it is."""
    spared: Counter[str] = field(default_factory=Counter)
    """By check, the entries for terms that none of the runs states, which pruning left."""
    discovery: Path | None = None
    """The folder of the run, if `discover` made it."""


def accept(
    folder: Path,
    baseline: Path | None = None,
    *,
    checks: Sequence[str] = (),
    samples: Sequence[str] = (),
    object: str | None = None,
    gaps: Sequence[str] = (),
    invalid_gaps: Sequence[str] = (),
    cues: Sequence[str] = (),
    invalid: bool = False,
    rightly_used: bool = False,
    note: str | None = None,
    prune: bool = False,
    other_terms: bool = False,
) -> tuple[list[Acceptance], list[Path]]:
    """Accept the failing gaps and cues of the run in `folder`, or of all the runs below it.

    `checks`, `samples`, `object` and `cues` narrow that down. `invalid` marks the named findings
    invalid, and `rightly_used` the named cues as that. `prune` adds nothing, and removes what was
    accepted and is no longer found. With `other_terms` it also removes these checks' entries for
    terms that none of the runs states. `gaps` and `invalid_gaps` name findings by the ids that the
    report gives to what was marked there.

    Returns what was done to each file, and the runs that were left out as pytest's earlier ones.
    """
    marks = _marks(gaps, invalid_gaps)
    if marks and (samples or object is not None or invalid or prune):
        raise InputError(
            "--gaps and --invalid-gaps say all that is to be done. Give them without --sample, "
            "--object, --invalid and --prune."
        )
    if invalid and not samples:
        raise InputError("Name the findings that are invalid, with --sample.")
    if rightly_used and not cues:
        raise InputError("Name the cues that are rightly used, with --cue.")
    of_findings = bool(samples or marks) or object is not None
    if prune and (of_findings or cues or note):
        raise InputError(
            "--prune only removes entries. Give it without --sample, --object, --cue and --note."
        )
    if other_terms and not prune:
        raise InputError("--other-terms says what to prune. Give it with --prune.")
    runs, left_over = _runs(folder)
    searched, examined = _chosen(runs, checks)
    _require_findings([result for _, result in searched], samples, object)
    _require_gaps([result for _, result in searched], marks)
    _require_cues([result for _, result in examined], cues, rightly_used)
    done: dict[Path, Acceptance] = {}

    def file_of(run: Results, used: str | None, written_suite: str | None = None) -> Path:
        default = baseline_of(run, used, written_suite)
        if not (named := baseline or default):
            raise InputError(
                "This run came from no suite file. Name the baseline, with --baseline."
            )
        file = named.expanduser().resolve()
        if file not in done:
            done[file] = Acceptance(file, Baseline.load(file))
        done[file].in_use &= default is not None and default.resolve() == file
        done[file].discovery = run.folder if written_suite else done[file].discovery
        return file

    def mark_of(result: InvarianceResult, finding: Finding) -> Mark | None:
        if marks:
            return marks.get(finding_id(result.name, finding))
        if (samples and finding.sample not in samples) or object not in (None, finding.object):
            return None
        if invalid:
            return "invalid" if finding.after else None
        return "accepted" if finding.fails(result.fail_on) else None

    namesakes: dict[tuple[Path, str], list[InvarianceResult]] = defaultdict(list)
    for run, result in searched if of_findings or not cues else ():
        assert result.baseline is not None
        namesakes[file_of(run, result.baseline.file), result.name].append(result)
    for (file, name), alike in namesakes.items():
        if prune:
            _prune(done[file], name, alike, other_terms=other_terms)
        for result in () if prune else alike:
            _extend(done[file], result, mark_of, note, named=bool(samples or marks))

    with_cues: dict[tuple[Path, str], list[ShortcutsResult]] = defaultdict(list)
    for run, found in examined if cues or not of_findings else ():
        with_cues[file_of(run, found.baseline, found.suite), found.name].append(found)
    for (file, name), same in with_cues.items():
        if prune:
            _prune_cues(done[file], name, same)
        for found in () if prune else same:
            _extend_cues(done[file], found, cues, rightly_used, note)

    for one in done.values():
        if one.edits.total() or not (prune or one.file.exists()):
            one.baseline.save(one.file)
    return list(done.values()), left_over


def _marks(gaps: Sequence[str], invalid_gaps: Sequence[str]) -> dict[str, Mark]:
    if both := sorted(set(gaps) & set(invalid_gaps)):
        raise InputError(f"The gap {both[0]} is in both --gaps and --invalid-gaps. Keep it in one.")
    marks: dict[str, Mark] = dict.fromkeys(gaps, "accepted")
    return marks | dict.fromkeys(invalid_gaps, "invalid")


def _runs(folder: Path) -> tuple[list[Results], list[Path]]:
    if (folder / RESULTS_FILE).exists() or not folder.is_dir():
        return [Results.load(folder)], []
    # The pytest plug-in gives each check a folder of its own.
    below = [file.parent for file in folder.rglob(RESULTS_FILE) if (file.parent / "store").is_dir()]
    # A run in another's folder, such as its repeat, is none of pytest's.
    below = [one for one in below if not set(one.parents).intersection(below)]
    left_over = sorted(filter(is_left_over, below))
    current = sorted(set(below).difference(left_over))
    if left_over and not current:
        raise InputError(
            f"pytest's latest invocation finished no run in {folder}, and the earlier ones may be "
            f"out of date. Run pytest again, or name one run, such as {left_over[0]}."
        )
    return [Results.load(one) for one in current or [folder]], left_over


def _chosen(
    runs: list[Results], checks: Sequence[str]
) -> tuple[list[tuple[Results, InvarianceResult]], list[tuple[Results, ShortcutsResult]]]:
    every = [(run, one) for run in runs for one in run.checks]
    searched = [(r, one) for r, one in every if isinstance(one, InvarianceResult) and one.baseline]
    examined = [(run, one) for run, one in every if isinstance(one, ShortcutsResult)]
    if not (names := {one.name for _, one in (*searched, *examined)}):
        raise InputError(
            "This run has no invariance check and no shortcuts check, so it has nothing to accept."
        )
    _require_known("check to accept called" if examined else "invariance check", checks, names)
    return (
        [(run, one) for run, one in searched if one.name in (checks or names)],
        [(run, one) for run, one in examined if one.name in (checks or names)],
    )


def _require_findings(
    results: list[InvarianceResult], samples: Sequence[str], object: str | None
) -> None:
    if (samples or object is not None) and not results:
        raise InputError("A shortcuts check has cues, and no findings. Name one with --cue.")
    names = {(f.sample, f.object) for result in results for f in result.findings}
    _require_known("sample", samples, {sample for sample, _ in names})
    if object is not None:
        objects = {name for sample, name in names if name and (not samples or sample in samples)}
        _require_known("object", [object], objects)


def _require_gaps(results: list[InvarianceResult], marks: Mapping[str, Mark]) -> None:
    fails = {
        finding_id(result.name, gap): gap.fails(result.fail_on)
        for result in (results if marks else ())
        for gap in result.findings.where(lambda one: one.verdict == "gap")
    }
    for name, mark in marks.items():
        if name not in fails:
            raise InputError(
                f"This run has no gap {name}, so nothing was written. A run that finds another "
                "worst image gives it another id. Open this run's report, and mark the gaps there."
            )
        if mark == "accepted" and not fails[name]:
            raise InputError(f"The gap {name} fails nothing, so there is nothing to accept.")


def _require_cues(results: list[ShortcutsResult], names: Sequence[str], rightly_used: bool) -> None:
    if names and not results:
        raise InputError(
            "There is no shortcuts check here, and so no cue. Name the folder of `discover`."
        )
    cues = [cue for result in results for cue in result.cues]
    _require_known("cue", names, {cue.id for cue in cues})
    suspects = {cue.id for cue in cues if cue.is_suspect()}
    for name in () if rightly_used else names:
        if name not in suspects:
            raise InputError(f"The cue '{name}' fails nothing, so there is nothing to accept.")


def _require_known(noun: str, names: Sequence[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"This run has no {noun} '{name}'. {suggest(name, sorted(known))}")


def _extend(
    into: Acceptance,
    result: InvarianceResult,
    mark_of: Callable[[InvarianceResult, Finding], Mark | None],
    note: str | None,
    *,
    named: bool,
) -> None:
    assert result.baseline is not None
    entries = into.baseline.entries(result.name, result.baseline.terms)
    matched = entries_for(result.findings, entries)
    for position, finding in enumerate(result.findings):
        if not (mark := mark_of(result, finding)):
            continue
        old = matched.get(position)
        # Only naming a finding overturns an earlier decision about it.
        review = old.review if old and not named else mark
        edit: Edit = "marked invalid" if review == "invalid" else "accepted"
        if old and old.review == review:
            if not (old.outgrown_by(finding) or (named and note not in (None, old.note))):
                continue
            edit = "updated"
        kept_note = old.note if old and old.note and not (named and note) else note
        entry = Entry.of(finding, review, kept_note)
        if old:  # Its box may have moved a little.
            del entries[old.subject]
        entries[entry.subject] = entry
        into.edits[edit] += 1
    _put(into, result.name, result.baseline.terms, list(entries.values()))


def _prune(
    into: Acceptance, check: str, results: list[InvarianceResult], *, other_terms: bool
) -> None:
    """Suites may share a baseline, so all the results of that name decide together."""
    for terms in [block.terms for block in into.baseline.checks if block.check == check]:
        entries = into.baseline.entries(check, terms)
        stating = [one for one in results if one.baseline and one.baseline.terms == terms]
        if not stating and not other_terms:  # A suite that is not among the runs may need them.
            into.spared[check] += len(entries)
            continue
        verdicts = defaultdict(set)
        for result in stating:
            for position, entry in entries_for(result.findings, entries).items():
                verdicts[entry].add(result.findings[position].verdict)
        kept = [
            entry
            for entry in entries.values()
            if stating and (entry.review == "invalid" or verdicts[entry] != {"no_gap_found"})
        ]
        into.edits["removed"] += len(entries) - len(kept)
        _put(into, check, terms, kept)


def _put(into: Acceptance, check: str, terms: dict[str, Any], entries: list[Entry]) -> None:
    blocks = list(into.baseline.checks)
    own = [at for at, block in enumerate(blocks) if (block.check, block.terms) == (check, terms)]
    blocks = [block for at, block in enumerate(blocks) if at not in own]
    if entries:  # In its old place, so that a diff does not show namesakes trading places.
        block = Block(check=check, terms=terms, findings=tuple(entries))
        blocks.insert(own[0] if own else len(blocks), block)
    into.baseline = into.baseline.model_copy(update={"checks": tuple(blocks)})


def _extend_cues(
    into: Acceptance,
    result: ShortcutsResult,
    names: Sequence[str],
    rightly_used: bool,
    note: str | None,
) -> None:
    entries = into.baseline.cue_entries(result.name)
    review: Review = "rightly_used" if rightly_used else "accepted"
    for cue in result.cues:
        if (names and cue.id not in names) or not (rightly_used or cue.is_suspect()):
            continue
        edit: Edit = "marked as rightly used" if rightly_used else "accepted"
        # Only naming a cue overturns an earlier decision about it.
        if (old := entries.get(cue.id)) and (old.review == review or not names):
            if not (old.outgrown_by(cue) or (names and note not in (None, old.note))):
                continue
            edit = "updated"
        kept_note = old.note if old and old.note and not (names and note) else note
        entries[cue.id] = CueEntry.of(result.name, cue, review, kept_note)
        into.edits[edit] += 1
    _put_cues(into, result.name, list(entries.values()))


def _prune_cues(into: Acceptance, check: str, results: list[ShortcutsResult]) -> None:
    entries = into.baseline.cue_entries(check).values()
    kept = [entry for entry in entries if not all(is_gone(entry, one) for one in results)]
    into.edits["removed"] += len(entries) - len(kept)
    _put_cues(into, check, kept)


def _put_cues(into: Acceptance, check: str, entries: list[CueEntry]) -> None:
    others = (entry for entry in into.baseline.cues if entry.check != check)
    into.baseline = into.baseline.model_copy(update={"cues": (*others, *entries)})
