"""Commands for the reader to copy, quoted for a POSIX shell."""

import os
import shlex

from gapsight.checks.invariance.results import Finding
from gapsight.report.wording import printable
from gapsight.runner.results import Results


def run_command(results: Results) -> str | None:
    if results.suite is None:
        return None
    return _joined("gapsight", "run", results.suite, "--out", str(results.folder), "--fresh")


def replay_command(results: Results, check: str, finding: Finding) -> str:
    """`MODEL` stands for a model that was handed over in Python, and cannot be loaded again."""
    words = ["gapsight", "replay", *_naming(results, check, finding)]
    return _joined(*words, *(() if results.model.spec else ("--model", "MODEL")))


def invalid_command(results: Results, check: str, finding: Finding) -> str:
    """`FILE` stands for the baseline of a run that has neither one nor a suite file."""
    words = ["gapsight", "accept", *_naming(results, check, finding), "--invalid"]
    reviewed = results[check].baseline
    has_file = results.suite or (reviewed and reviewed.file)
    return _joined(*words, *(() if has_file else ("--baseline", "FILE")))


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
