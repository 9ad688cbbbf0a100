"""The baseline file: what a team has decided about gaps, other findings and cues."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError

from gapsight.checks import Invariance
from gapsight.checks.invariance.results import Finding, Subject, pair_up
from gapsight.checks.shortcuts.results import Cue, Review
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

# A gap without a grade has only its margin to go by, which moves a little with every retraining.
_DEEPER = 0.25

Tally = Annotated[str, Field(pattern=r"^\d+ of \d+$")]


class Entry(Spec):
    """A decision about one finding, and how strong the finding was at the time."""

    sample: str
    object: str | None = None
    box: Box | None = None
    """A detector's object, in fractions of the unchanged image. `object` is then its class."""
    review: Literal["accepted", "invalid"] = "accepted"
    note: str | None = None
    grade: Grade | None = None
    draws: Tally | None = None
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
            draws=_tally(draws) if draws else None,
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
            if self.draws and now.low > _rate(self.draws).high:
                return f"{now.count} of {now.total} random draws now break it, not {self.draws}"
        elif self.margin is not None and finding.after:
            if self.margin > 0:
                return "it was no gap then"
            if finding.after.margin < self.margin - _DEEPER:
                return f"its margin fell from {self.margin:.2f} to {finding.after.margin:.2f}"
        return None


class Block(Spec):
    """The entries of one check. They hold only while the check states the same `terms`."""

    check: str
    terms: dict[str, Any]
    findings: tuple[Entry, ...] = ()


class CueEntry(Spec):
    """A decision about one cue of a shortcuts check, and how strong the cue was at the time."""

    check: str
    cue: str
    review: Review = "accepted"
    note: str | None = None
    verdict: str | None = None
    put_in: Tally | None = None
    """How many photos turned when it was put in."""
    taken_out: Tally | None = None

    @classmethod
    def of(cls, check: str, cue: Cue, review: Review, note: str | None) -> Self:
        return cls(
            check=check,
            cue=cue.id,
            review=review,
            note=note,
            verdict=cue.verdict,
            put_in=_tally(cue.put_in.turned) if cue.put_in else None,
            taken_out=_tally(cue.taken_out.turned) if cue.taken_out else None,
        )

    def outgrown_by(self, cue: Cue) -> str | None:
        """How `cue` is stronger than when it was accepted, if it is. Right use has no limit."""
        if self.review == "rightly_used":
            return None
        if cue.verdict == "shortcut" and self.verdict not in (None, "shortcut"):
            return f"it was {self.verdict}, and is now a shortcut"
        edits = (
            ("putting it in", self.put_in, cue.put_in),
            ("taking it out", self.taken_out, cue.taken_out),
        )
        for edit, then, now in edits:
            if then and now and now.turned.low > _rate(then).high:
                return f"{edit} now turns {_tally(now.turned)} photos, not {then}"
        return None


class Baseline(Spec):
    format: int = FORMAT
    checks: tuple[Block, ...] = ()
    cues: tuple[CueEntry, ...] = ()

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
        lists = {"checks": blocks}
        if cues := sorted(self.cues, key=lambda entry: (entry.check, entry.cue)):
            lists["cues"] = [f"    {_json(entry.model_dump(exclude_none=True))}" for entry in cues]
        parts = [f'  "{name}": [\n' + ",\n".join(own) + "\n  ]" for name, own in lists.items()]
        text = ",\n".join([f'{{\n  "format": {FORMAT}', *parts]) + "\n}\n"
        write_atomically(file.resolve(), text.encode(errors="backslashreplace"))

    def entries(self, check: str, terms: dict[str, Any]) -> dict[Subject, Entry]:
        blocks = [block for block in self.checks if (block.check, block.terms) == (check, terms)]
        return {entry.subject: entry for block in blocks for entry in block.findings}

    def cue_entries(self, check: str) -> dict[str, CueEntry]:
        """By the cue's id."""
        return {entry.cue: entry for entry in self.cues if entry.check == check}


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


def _rung(finding: Finding) -> int | None:
    own = finding.change.get("kind"), finding.verdict, finding.grade
    rungs = [(rung.change, rung.verdict, rung.grade) for rung in finding.ladder]
    return rungs.index(own) + 1 if own in rungs else None


def _tally(rate: Rate) -> str:
    return f"{rate.count} of {rate.total}"


def _rate(tally: str) -> Rate:
    count, total = map(int, tally.split(" of "))
    return Rate.of(min(count, total), total)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
