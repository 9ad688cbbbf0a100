"""Commands for the reader to copy: whole, and quoted for a POSIX shell."""

import os
import re
import shlex
from collections.abc import Iterable

from gapsight.checks.invariance.results import Finding
from gapsight.checks.shortcuts.results import Cue, ShortcutsResult
from gapsight.core.hashing import digest
from gapsight.report.wording import printable
from gapsight.runner.results import Results
from gapsight.runner.suite_text import AS_RUN

_ID_DIGITS = 10


def repeat_command(results: Results, baseline: str | None = None) -> str | None:
    """A folder of its own keeps this run's results. None if no suite file states the run."""
    suite = results.suite
    if any(isinstance(check, ShortcutsResult) and check.suite for check in results.checks):
        # The suite that `discover` leaves tests for its cues, and does not look for them.
        suite = str(file) if (file := results.folder / AS_RUN).is_file() else None
    if suite is None or results.model.spec is None:
        return None
    words = ["gapsight", "run", suite, "--out", str(results.folder / "repeat")]
    words += ["--device", results.device, "--fresh"]
    return joined(*words, *(("--baseline", baseline) if baseline else ()))


def suite_command(results: Results, suite: str) -> str:
    """For a suite in the run's folder. A folder of its own keeps this run's results."""
    out = results.folder / "tested"
    return joined("gapsight", "run", str(results.folder / suite), "--out", str(out))


def replay_command(results: Results, check: str, finding: Finding | None = None) -> str:
    """A call in Python, for a model that was handed over there and cannot be loaded again."""
    naming = _naming(check, finding)
    if results.model.spec is None:
        keywords = ", ".join(f"{name}={value!r}" for name, value in naming.items())
        return f"gapsight.replay({str(results.folder)!r}, model, {keywords})"
    return joined("gapsight", "replay", str(results.folder), *_as_options(naming))


def accept_command(results: Results, baseline: str | None, *options: str) -> str:
    """A run that read no `baseline` and has no suite file gets one in its own folder."""
    own = () if baseline or results.suite else ("--baseline", str(results.folder / "baseline.json"))
    return joined("gapsight", "accept", str(results.folder), *options, *own)


def gap_command(
    results: Results, baseline: str | None, check: str, finding: Finding, *options: str
) -> str:
    return accept_command(results, baseline, *_as_options(_naming(check, finding)), *options)


def cue_command(results: Results, check: ShortcutsResult, cue: Cue, rightly_used: bool) -> str:
    words = ["--check", check.name] if len(results.checks) > 1 else []
    words += ["--cue", cue.id, *(("--rightly-used",) if rightly_used else ())]
    return accept_command(results, check.baseline, *words)


def finding_id(check: str, finding: Finding) -> str:
    """It changes with the worst image, so that an old page cannot settle a gap that nobody saw."""
    parts = [check, finding.sample, finding.object, finding.words, finding.verdict, finding.grade]
    return digest(parts)[:_ID_DIGITS]


def completed(notes: Iterable[str], results: Results) -> list[str]:
    """Notes in which each command that works on a run names this one."""
    folder = joined(str(results.folder))
    opening = re.compile(r"`gapsight (?:accept|replay|report)(?=`| --)")
    return [opening.sub(lambda found: f"{found[0]} {folder}", note) for note in notes]


def joined(*words: str) -> str:
    return " ".join(map(_quoted, words))


def _naming(check: str, finding: Finding | None) -> dict[str, str]:
    names = {"sample": finding.sample, "object": finding.object} if finding else {}
    return {"check": check} | {name: value for name, value in names.items() if value}


def _as_options(naming: dict[str, str]) -> list[str]:
    return [word for name, value in naming.items() for word in (f"--{name}", value)]


def _quoted(word: str) -> str:
    if printable(word) == word and word.isprintable():
        return shlex.quote(word)
    # What cannot be shown cannot be copied either, so its bytes are spelt out.
    plain = set(range(32, 127)) - set(b"'\\")
    spelt = (chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(word))
    return f"$'{''.join(spelt)}'"
