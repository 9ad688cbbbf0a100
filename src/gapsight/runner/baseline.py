"""The baseline file: gaps that a team has accepted, and findings that it judged invalid."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from gapsight.checks import Invariance
from gapsight.checks.invariance.results import Finding, InvarianceResult, Reviewed
from gapsight.core.errors import InputError
from gapsight.core.files import write_atomically
from gapsight.core.intervals import Rate
from gapsight.core.mistakes import describe
from gapsight.core.record import require_known_format
from gapsight.core.sample import Box
from gapsight.core.spec import Kind, Spec
from gapsight.core.text import read_text
from gapsight.core.version import FORMAT
from gapsight.engine import WEAKEST_FIRST, Grade
from gapsight.runner.same_object import Subject, pair_up

# A gap without a grade has only its margin to go by, which moves a little with every retraining.
_DEEPER = 0.25
_MOST_NAMED = 3


class Entry(Spec):
    """A decision about one finding, and how strong the finding was at the time."""

    sample: str
    object: str | None = None
    box: Box | None = None
    """A detector's object, in fractions of the unchanged image. `object` is then its class."""
    review: Literal["accepted", "invalid"] = "accepted"
    note: str | None = None
    grade: Grade | None = None
    draws: str | None = Field(default=None, pattern=r"^\d+ of \d+$")
    """How many plain random draws broke it."""
    margin: float | None = None
    rung: int | None = None
    """Which change of a ladder it came from, counted from 1."""

    @classmethod
    def of(cls, finding: Finding, review: Literal["accepted", "invalid"], note: str | None) -> Self:
        draws = finding.evidence and finding.evidence.draws
        return cls(
            **Subject.of(finding)._asdict(),
            review=review,
            note=note,
            grade=finding.grade,
            draws=f"{draws.count} of {draws.total}" if draws else None,
            margin=round(finding.after.margin, 3) if finding.after else None,
            rung=_rung(finding),
        )

    @property
    def subject(self) -> Subject:
        return Subject(self.sample, self.object, self.box)

    def outgrown_by(self, finding: Finding) -> str | None:
        """How `finding` is a stronger gap than the one that was reviewed, if it is."""
        if finding.verdict != "gap" or finding.grade == "borderline":
            return None
        rung = _rung(finding)
        if self.rung and rung and rung < self.rung:
            return f"it now breaks at change {rung} of the ladder, not {self.rung}"
        if self.grade and finding.grade and finding.evidence:
            if WEAKEST_FIRST.index(finding.grade) > WEAKEST_FIRST.index(self.grade):
                return f"it was {self.grade}, and is now {finding.grade}"
            now = finding.evidence.draws
            if self.draws and now.low > self._drawn().high:
                return f"{now.count} of {now.total} random draws now break it, not {self.draws}"
        elif self.margin is not None and finding.after:
            if self.margin > 0:
                return "it was no gap then"
            if finding.after.margin < self.margin - _DEEPER:
                return f"its margin fell from {self.margin:.2f} to {finding.after.margin:.2f}"
        return None

    def _drawn(self) -> Rate:
        count, total = map(int, str(self.draws).split(" of "))
        return Rate.of(min(count, total), total)


class Block(Spec):
    """The entries of one check. They hold only while the check states the same `terms`."""

    check: str
    terms: dict[str, Any]
    findings: tuple[Entry, ...] = ()


class Baseline(Spec):
    format: int = FORMAT
    checks: tuple[Block, ...] = ()

    @classmethod
    def load(cls, file: Path) -> Self:
        """A file that does not exist yet accepts nothing."""
        if not file.exists():
            return cls()
        try:
            stored = json.loads(read_text(file))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file}, line {error.lineno}: This is not valid JSON ({error.msg}). Mend it, or "
                "restore the baseline from version control."
            ) from None
        require_known_format(stored.get("format") if isinstance(stored, dict) else None, file)
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            field, message = describe(error)[0]
            place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in field)
            raise InputError(f"{file}, {place.removeprefix('.')}: {message}") from None

    def save(self, file: Path) -> None:
        """One entry a line, in a fixed order, so that a diff shows just what was decided."""
        blocks = []
        for block in sorted(self.checks, key=lambda block: block.check):
            entries = sorted(block.findings, key=lambda e: (e.sample, e.object or "", e.box or ()))
            lines = ",\n".join(f"        {_json(e.model_dump(exclude_none=True))}" for e in entries)
            blocks.append(
                f'    {{\n      "check": {_json(block.check)},\n'
                f'      "terms": {_json(block.terms)},\n'
                f'      "findings": [\n{lines}\n      ]\n    }}'
            )
        listed = ",\n".join(blocks)
        text = f'{{\n  "format": {FORMAT},\n  "checks": [\n{listed}\n  ]\n}}\n'
        write_atomically(file.resolve(), text.encode(errors="backslashreplace"))

    def entries(self, check: str, terms: dict[str, Any]) -> dict[Subject, Entry]:
        blocks = [block for block in self.checks if (block.check, block.terms) == (check, terms)]
        return {entry.subject: entry for block in blocks for entry in block.findings}


def entries_for(findings: Iterable[Finding], entries: Mapping[Subject, Entry]) -> dict[int, Entry]:
    """The entry of each finding that has one, by the finding's position. No entry serves two."""
    if not entries:
        return {}
    listed, samples = list(entries.values()), {subject.sample for subject in entries}
    found = {at: Subject.of(one) for at, one in enumerate(findings) if one.sample in samples}
    partners = pair_up(found, dict(enumerate(entries)))
    return {at: listed[partners[at]] for at in sorted(partners)}


def terms_of(check: Invariance, folder: Path) -> dict[str, Any]:
    """What a check states, with paths relative to `folder` so that it reads the same anywhere."""

    def stated(part: Kind) -> Any:
        return portable(part.stated(exclude_defaults=True), folder)

    parts = {"change": check.change, "region": check.region, "expect": check.expect}
    ladder = {"ladder": [stated(change) for change in check.ladder]} if check.ladder else {}
    return ladder | {name: stated(part) for name, part in parts.items() if part is not None}


def portable(stated: Any, folder: Path) -> Any:
    """JSON-like values with every absolute path made relative to `folder`."""
    if isinstance(stated, dict):
        return {key: portable(value, folder) for key, value in stated.items()}
    if isinstance(stated, list):
        return [portable(value, folder) for value in stated]
    if isinstance(stated, str) and Path(stated).is_absolute():
        if Path(stated).is_relative_to(folder):  # Unresolved, as a link may differ by machine.
            return Path(stated).relative_to(folder).as_posix()
        path, base = Path(stated).resolve(), folder.resolve()
        if path.parts[:2] == base.parts[:2]:  # Else the two would hardly move together.
            return Path(os.path.relpath(path, base)).as_posix()
    return stated


def review(
    check: Invariance, result: InvarianceResult, baseline: Baseline, file: Path | None, home: Path
) -> InvarianceResult:
    """The result with the baseline's decisions on its findings, and tallied again."""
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
    notes = [*result.notes, *_about_fixed(fixed)]
    if outgrown := sum(f.review is None and f.review_note is not None for f in listed.values()):
        notes.append(f"Stronger than the baseline records, so new again: {outgrown:,}.")
    if file and not file.exists():
        notes.append(f"The baseline {file.name} does not exist yet, so it accepts nothing.")
    elif not entries and any(b.check == check.name and b.findings for b in baseline.checks):
        notes.append(
            "The baseline's entries for this check were made for another change, region or "
            "expectation, so they cover nothing."
        )
    reviewed = Reviewed(terms=terms, file=file and str(file), fixed=tuple(fixed))
    update = {"findings": findings, "notes": tuple(notes), "baseline": reviewed}
    return result.model_copy(update=update | (check.tally(findings) if entries else {}))


def _decided(finding: Finding, entry: Entry) -> Finding:
    if entry.review == "accepted" and finding.verdict != "gap":
        return finding
    if growth := entry.outgrown_by(finding):
        note = f"The baseline lists it as {entry.review}, but {growth}."
        return finding.model_copy(update={"review_note": note})
    return finding.model_copy(update={"review": entry.review, "review_note": entry.note})


def _about_fixed(fixed: list[tuple[str, str | None]]) -> list[str]:
    if not fixed:
        return []
    names = [f"{sample} ({part})" if part else sample for sample, part in fixed[:_MOST_NAMED]]
    rest = f" and {len(fixed) - len(names):,} more" if len(fixed) > len(names) else ""
    return [
        f"Accepted in the baseline, but no longer found: {', '.join(names)}{rest}. "
        "`gapsight accept --prune` removes such entries."
    ]


def _rung(finding: Finding) -> int | None:
    own = finding.change.get("kind"), finding.verdict, finding.grade
    rungs = [(rung.change, rung.verdict, rung.grade) for rung in finding.ladder]
    return rungs.index(own) + 1 if own in rungs else None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
