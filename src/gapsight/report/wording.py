"""Words and numbers that the page and the terminal share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from gapsight.core.intervals import Rate
from gapsight.core.intervals import percent as percent

if TYPE_CHECKING:
    from gapsight.core.reading import Decision

STATUSES = ("failed", "inconclusive", "passed", "measured")
"""In the order that a reader wants them."""

# Control codes, direction overrides, the stand-ins for undecodable bytes in file names, and the
# two other characters that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """`text` with whatever could steer a terminal or reorder a line spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def clipped(text: str, most: int = 300) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def spoken(name: str) -> str:
    """`no_gap_found` as `no gap found`."""
    return name.replace("_", " ")


def collapsed(lines: Iterable[str]) -> list[str]:
    """Each distinct line once, with the number of its repeats."""
    return [line if n == 1 else f"{line} ({n:,} times)" for line, n in Counter(lines).items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval(rate: Rate) -> str:
    return rate.span


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


def headline(statuses: Sequence[str]) -> str:
    """The whole run in a few words: `4 checks: 1 failed, 3 passed`."""
    found = Counter(statuses)
    parts = [f"{found[status]} {status}" for status in STATUSES if found[status]]
    return f"{counted(len(statuses), 'check')}: {', '.join(parts)}"


def scores_read(classes: int, meaning: str) -> str:
    return f"scores of {classes:,} classes, read as {meaning}"


def reading_lines(reading: Iterable["Decision"]) -> list[str]:
    """`scores: logits (tried: they run from -3 to 5)`. Parts with the same grounds share a line."""
    by_grounds: dict[str, list[str]] = {}
    for part in reading:
        grounds = f"{part.grounds}: {part.because}" if part.because else part.grounds
        by_grounds.setdefault(grounds, []).append(f"{part.about}: {part.value}")
    return [f"{', '.join(parts)} ({grounds})" for grounds, parts in by_grounds.items()]
