"""How the page's room is shared among the findings of all checks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gapsight.checks.invariance.findings import Findings
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.results import CheckResult

_IN_FULL, _IN_FULL_PER_CHECK = 48, 12
_LISTED, _LISTED_PER_CHECK = 4000, 1000
_GLANCES = 24
_GAPS_PER_OTHER_FINDING = 4


@dataclass(frozen=True)
class Room:
    """How much of one check the page shows."""

    in_full: int = _IN_FULL_PER_CHECK
    """Findings with their pictures and evidence."""
    listed: int = _LISTED_PER_CHECK
    """Further findings, as a line each."""
    glance: bool = True


def share_out(checks: Sequence[CheckResult], scale: float = 1) -> list[Room]:
    """The room for each of `checks`, which come most important first. `scale` shrinks it all."""
    in_full = _in_turns(checks, _IN_FULL_PER_CHECK, int(_IN_FULL * scale))
    lines = _in_turns(checks, _LISTED_PER_CHECK, int(_LISTED * scale))
    return [
        Room(in_full[at], max(0, lines[at] - in_full[at]), glance=at < _GLANCES * scale)
        for at in range(len(checks))
    ]


def _in_turns(checks: Sequence[CheckResult], each: int, total: int) -> Counter[int]:
    """Checks take turns, and a gap's turn comes round more often than another finding's."""
    turns = []
    for at, check in enumerate(checks):
        findings = check.findings if isinstance(check, InvarianceResult) else Findings()
        gaps = sum(finding.verdict == "gap" and not finding.review for finding in findings.briefs())
        for rank in range(min(each, len(findings))):
            turns.append((rank if rank < gaps else (rank + 1) * _GAPS_PER_OTHER_FINDING, at))
    return Counter(at for _, at in sorted(turns)[:total])
