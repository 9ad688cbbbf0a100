"""Write a run's gaps into a baseline file, and keep what is there."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.errors import InputError, suggest
from gapsight.runner.baseline import Baseline, Block, Entry, entries_for
from gapsight.runner.results import RESULTS_FILE, Results
from gapsight.workflows.pytest_runs import is_left_over

Edit = Literal["accepted", "marked invalid", "updated", "removed"]


@dataclass
class Acceptance:
    """What was done to one baseline file."""

    file: Path
    baseline: Baseline
    edits: Counter[Edit] = field(default_factory=Counter)
    in_use: bool = True
    """Whether the run read this file, as its next one must."""
    spared: Counter[str] = field(default_factory=Counter)
    """By check, the entries for terms that none of the runs states, which pruning left."""


def accept(
    folder: Path,
    baseline: Path | None = None,
    *,
    checks: Sequence[str] = (),
    samples: Sequence[str] = (),
    object: str | None = None,
    invalid: bool = False,
    note: str | None = None,
    prune: bool = False,
    other_terms: bool = False,
) -> tuple[list[Acceptance], list[Path]]:
    """Accept the failing gaps of the run in `folder`, or of all the runs below it.

    `checks`, `samples` and `object` narrow that down. `invalid` marks the named findings invalid.
    `prune` adds nothing, and removes the accepted gaps that are no longer found. With
    `other_terms` it also removes these checks' entries for terms that none of the runs states.

    Returns what was done to each file, and the runs that were left out as pytest's earlier ones.
    """
    if invalid and not samples:
        raise InputError("Name the findings that are invalid, with --sample.")
    if prune and (samples or object is not None or note):
        raise InputError(
            "--prune only removes entries. Give it without --sample, --object and --note."
        )
    if other_terms and not prune:
        raise InputError("--other-terms says what to prune. Give it with --prune.")
    runs, left_over = _runs(folder)
    results = _chosen(runs, checks, samples, object)
    done: dict[Path, Acceptance] = {}
    namesakes: dict[tuple[Path, str], list[InvarianceResult]] = defaultdict(list)
    for run, result in results:
        assert result.baseline is not None
        file = _file_for(run, result.baseline.file, baseline)
        if file not in done:
            done[file] = Acceptance(file, Baseline.load(file))
        if result.baseline.file is None or Path(result.baseline.file).resolve() != file:
            done[file].in_use = False
        if prune:
            namesakes[file, result.name].append(result)
        else:
            _extend(done[file], result, samples, object, invalid, note)
    for (file, name), alike in namesakes.items():
        _prune(done[file], name, alike, other_terms=other_terms)
    for one in done.values():
        if one.edits.total() or not (prune or one.file.exists()):
            one.baseline.save(one.file)
    return list(done.values()), left_over


def _runs(folder: Path) -> tuple[list[Results], list[Path]]:
    if (folder / RESULTS_FILE).exists() or not folder.is_dir():
        return [Results.load(folder)], []
    # The pytest plug-in gives each check a folder of its own.
    below = [file.parent for file in folder.rglob(RESULTS_FILE) if (file.parent / "store").is_dir()]
    left_over = sorted(filter(is_left_over, below))
    current = sorted(set(below).difference(left_over))
    if left_over and not current:
        raise InputError(
            f"pytest's latest invocation finished no run in {folder}, and the earlier ones may be "
            f"out of date. Run pytest again, or name one run, such as {left_over[0]}."
        )
    return [Results.load(one) for one in current or [folder]], left_over


def _chosen(
    runs: list[Results], checks: Sequence[str], samples: Sequence[str], object: str | None
) -> list[tuple[Results, InvarianceResult]]:
    results = [
        (run, result)
        for run in runs
        for result in run.checks
        if isinstance(result, InvarianceResult) and result.baseline
    ]
    if not results:
        raise InputError("This run has no invariance check, so it has no gaps to accept.")
    _require_known("invariance check", checks, {result.name for _, result in results})
    results = [(run, result) for run, result in results if not checks or result.name in checks]
    names = {(f.sample, f.object) for _, result in results for f in result.findings}
    _require_known("sample", samples, {sample for sample, _ in names})
    if object is not None:
        objects = {name for sample, name in names if name and (not samples or sample in samples)}
        _require_known("object", [object], objects)
    return results


def _require_known(noun: str, names: Sequence[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"This run has no {noun} '{name}'. {suggest(name, sorted(known))}")


def _file_for(run: Results, used: str | None, asked: Path | None) -> Path:
    if asked or used:
        return Path(asked or used or "").expanduser().resolve()
    if run.suite is None:
        raise InputError("This run came from no suite file. Name the baseline, with --baseline.")
    return Path(run.suite).with_suffix(".baseline.json").resolve()


def _extend(
    into: Acceptance,
    result: InvarianceResult,
    samples: Sequence[str],
    object: str | None,
    invalid: bool,
    note: str | None,
) -> None:
    assert result.baseline is not None
    entries = into.baseline.entries(result.name, result.baseline.terms)

    def is_meant(finding: Finding) -> bool:
        if (samples and finding.sample not in samples) or object not in (None, finding.object):
            return False
        return finding.after is not None if invalid else finding.fails(result.fail_on)

    matched = entries_for(result.findings, entries)
    for position, finding in enumerate(result.findings):
        if not is_meant(finding):
            continue
        old = matched.get(position)
        # Only naming a sample overturns an earlier decision about it.
        review = "invalid" if invalid else old.review if old and not samples else "accepted"
        edit: Edit = "marked invalid" if review == "invalid" else "accepted"
        if old and old.review == review:
            if not (old.outgrown_by(finding) or (samples and note not in (None, old.note))):
                continue
            edit = "updated"
        kept_note = old.note if old and old.note and not (samples and note) else note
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
    into.baseline = Baseline(checks=tuple(blocks))
