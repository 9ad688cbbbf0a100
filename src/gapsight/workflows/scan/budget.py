"""Share a budget of passes among the changes, most of it where the first round saw gaps.

A check's number of images is fixed before it runs, and its images are drawn anew. So how a change
was chosen does not bias its rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gapsight.checks import Invariance
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.engine import Controls, evidence_passes
from gapsight.workflows.scan.candidates import Candidate
from gapsight.workflows.scan.first_round import Pilot, passes_per_image

FIRST_ROUND_SHARE = 0.15
PROBES = 30
"""Kept back for the passes that find out what the model takes and gives."""

_EVEN_SHARE = 0.3
_SHRUNK = 3
"""So many of the most promising changes get each gap's smallest change, if passes are short."""


@dataclass(frozen=True)
class Effort:
    """The same for every change of a scan, so that their rates compare."""

    steps: int
    evidence: Controls

    def per_gap(self, candidate: Candidate) -> int:
        """The most passes that one gap's evidence can take."""
        has_region = candidate.region is not None
        return evidence_passes(self.evidence, candidate.space, self.steps, has_region=has_region)

    def per_image(self, pilot: Pilot, gap_rate: float) -> float:
        per_case = self.steps + 1 + gap_rate * self.per_gap(pilot.candidate)
        return 1 + pilot.most_per_image * per_case

    def expected(self, pilot: Pilot) -> float:
        # More steps find more gaps than the first round did.
        rate = 0.05 + 1.2 * pilot.promise + pilot.borderline / max(pilot.cases, 1)
        return self.per_image(pilot, min(1, rate))

    def spent(self, candidate: Candidate, result: InvarianceResult) -> int:
        """An upper bound, from the findings, so that a resumed scan plans as the first did."""
        searched = sum(f.queries + 1 for f in result.findings if f.search)
        gaps = sum(finding.verdict == "gap" for finding in result.findings)
        return len({f.sample for f in result.findings}) + searched + gaps * self.per_gap(candidate)


_THOROUGH = Effort(32, Controls())
_LEAN = Effort(12, Controls(draws=32, common=2))


def least_budget(candidates: Sequence[Candidate]) -> int:
    """What one image for each change costs, if every one has a gap."""
    second = sum(_LEAN.per_image(Pilot(candidate), 1) for candidate in candidates)
    first = passes_per_image(len(candidates))
    return PROBES + int(max(first + second, second / (1 - FIRST_ROUND_SHARE)) * 1.02) + 1


class Budget:
    """Hands out the second round's checks, the most promising first, and never overspends."""

    def __init__(self, pilots: Sequence[Pilot], passes: int, images: int) -> None:
        self.left, self._images = passes, images
        self.waiting = sorted(pilots, key=lambda pilot: -pilot.promise)
        ample = images * sum(_THOROUGH.expected(pilot) for pilot in pilots) <= 0.9 * passes
        self.effort = _THOROUGH if ample else _LEAN
        total = sum(pilot.promise**2 for pilot in pilots) or 1
        self._weights = {
            pilot.candidate.name: _EVEN_SHARE / len(pilots)
            + (1 - _EVEN_SHARE) * pilot.promise**2 / total
            for pilot in pilots
        }
        thrifty = replace(_LEAN, evidence=_LEAN.evidence.model_copy(update={"shrink": False}))
        self._efforts = {
            pilot.candidate.name: self.effort if ample or rank < _SHRUNK else thrifty
            for rank, pilot in enumerate(self.waiting)
        }

    def next_check(self) -> tuple[Pilot, Invariance]:
        weights = [self._weights[pilot.candidate.name] for pilot in self.waiting]
        pilot = self.waiting.pop(0)
        effort = self._efforts[pilot.candidate.name]
        wanted = self.left * weights[0] / sum(weights) / effort.expected(pilot)
        if self.effort is _THOROUGH:
            wanted = self._images
        kept = sum(self._efforts[w.candidate.name].per_image(w, 1) for w in self.waiting)
        safe = (self.left - kept) / effort.per_image(pilot, 1)
        count = max(1, min(round(wanted), int(safe)))
        samples = None if count >= self._images else count
        return pilot, pilot.candidate.check(effort.steps, effort.evidence, samples)

    def pay(self, candidate: Candidate, result: InvarianceResult) -> None:
        self.left -= self._efforts[candidate.name].spent(candidate, result)
