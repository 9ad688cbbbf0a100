"""Commands for the reader to copy, quoted for a POSIX shell."""

import os
import shlex

from gapsight.checks.invariance.results import Finding
from gapsight.checks.shortcuts.results import Cue, ShortcutsResult
from gapsight.report.wording import printable
from gapsight.runner.results import Results


def run_command(results: Results, baseline: str | None = None) -> str | None:
    if results.suite is None:
        return None
    words = ["gapsight", "run", results.suite, "--out", str(results.folder), "--fresh"]
    return _joined(*words, *(("--baseline", baseline) if baseline else ()))


def suite_command(results: Results, suite: str) -> str:
    """For a suite in the run's folder. A folder of its own keeps this run's results."""
    out = results.folder / "tested"
    return _joined("gapsight", "run", str(results.folder / suite), "--out", str(out))


def replay_command(results: Results, check: str, finding: Finding) -> str:
    """`MODEL` stands for a model that was handed over in Python, and cannot be loaded again."""
    words = ["gapsight", "replay", *_naming(results, check, finding)]
    return _joined(*words, *(() if results.model.spec else ("--model", "MODEL")))


def invalid_command(results: Results, check: str, finding: Finding) -> str:
    reviewed = results[check].baseline
    words = [*_naming(results, check, finding), "--invalid"]
    return _accept(words, has_file=bool(results.suite or (reviewed and reviewed.file)))


def cue_command(results: Results, check: ShortcutsResult, cue: Cue, rightly_used: bool) -> str:
    words = [str(results.folder), *(("--check", check.name) if len(results.checks) > 1 else ())]
    words += ["--cue", cue.id, *(("--rightly-used",) if rightly_used else ())]
    return _accept(words, has_file=bool(results.suite or check.baseline))


def _accept(words: list[str], has_file: bool) -> str:
    """`FILE` stands for the baseline of a run that has neither one nor a suite file."""
    return _joined("gapsight", "accept", *words, *(() if has_file else ("--baseline", "FILE")))


def _naming(results: Results, check: str, finding: Finding) -> list[str]:
    words = [str(results.folder), "--check", check, "--sample", finding.sample]
    return [*words, "--object", finding.object] if finding.object else words


def _joined(*words: str) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if printable(word) == word and word.isprintable():
        return shlex.quote(word)
    # What cannot be shown cannot be copied either, so its bytes are spelt out.
    plain = set(range(32, 127)) - set(b"'\\")
    spelt = (chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(word))
    return f"$'{''.join(spelt)}'"
