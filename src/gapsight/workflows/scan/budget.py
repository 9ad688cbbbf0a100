"""Share a budget of passes among the changes, most of it where the first round saw gaps.

A check's number of images is fixed before it runs, and its images are drawn anew. So how a change
was chosen does not bias its rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gapsight.checks import Invariance
from gapsight.checks.invariance.grading import Controls
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.invariance.shrinking import most_tries
from gapsight.workflows.scan.candidates import Candidate
from gapsight.workflows.scan.first_round import Glance, passes_per_image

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
        evidence = self.evidence
        control = self.steps + 1 if candidate.region and evidence.control else 0
        shrinking = most_tries(candidate.space) + 1 if evidence.shrink else 0
        return 2 * evidence.jitters + evidence.draws + control + shrinking

    def per_image(self, glance: Glance, gap_rate: float) -> float:
        per_case = self.steps + 1 + gap_rate * self.per_gap(glance.candidate)
        return 1 + glance.most_per_image * per_case

    def expected(self, glance: Glance) -> float:
        # More steps find more gaps than the first round did.
        rate = 0.05 + 1.2 * glance.promise + glance.borderline / max(glance.cases, 1)
        return self.per_image(glance, min(1, rate))

    def spent(self, candidate: Candidate, result: InvarianceResult) -> int:
        """An upper bound, from the findings, so that a resumed scan plans as the first did."""
        searched = sum(f.queries + 1 for f in result.findings if f.search)
        gaps = sum(finding.verdict == "gap" for finding in result.findings)
        return len({f.sample for f in result.findings}) + searched + gaps * self.per_gap(candidate)


_THOROUGH = Effort(32, Controls())
_LEAN = Effort(12, Controls(draws=32, common=2))


def least_budget(candidates: Sequence[Candidate]) -> int:
    """What one image for each change costs, if every one has a gap."""
    second = sum(_LEAN.per_image(Glance(candidate), 1) for candidate in candidates)
    first = passes_per_image(len(candidates))
    return PROBES + int(max(first + second, second / (1 - FIRST_ROUND_SHARE)) * 1.02) + 1


class Purse:
    """Hands out the second round's checks, the most promising first, and never overspends."""

    def __init__(self, glances: Sequence[Glance], passes: int, images: int) -> None:
        self.left, self._images = passes, images
        self.waiting = sorted(glances, key=lambda glance: -glance.promise)
        ample = images * sum(_THOROUGH.expected(glance) for glance in glances) <= 0.9 * passes
        self.effort = _THOROUGH if ample else _LEAN
        total = sum(glance.promise**2 for glance in glances) or 1
        self._weights = {
            glance.candidate.name: _EVEN_SHARE / len(glances)
            + (1 - _EVEN_SHARE) * glance.promise**2 / total
            for glance in glances
        }
        thrifty = replace(_LEAN, evidence=_LEAN.evidence.model_copy(update={"shrink": False}))
        self._efforts = {
            glance.candidate.name: self.effort if ample or rank < _SHRUNK else thrifty
            for rank, glance in enumerate(self.waiting)
        }

    def next_check(self) -> tuple[Glance, Invariance]:
        weights = [self._weights[glance.candidate.name] for glance in self.waiting]
        glance = self.waiting.pop(0)
        effort = self._efforts[glance.candidate.name]
        wanted = self.left * weights[0] / sum(weights) / effort.expected(glance)
        if self.effort is _THOROUGH:
            wanted = self._images
        kept = sum(self._efforts[w.candidate.name].per_image(w, 1) for w in self.waiting)
        safe = (self.left - kept) / effort.per_image(glance, 1)
        count = max(1, min(round(wanted), int(safe)))
        samples = None if count >= self._images else count
        return glance, glance.candidate.check(effort.steps, effort.evidence, samples)

    def pay(self, candidate: Candidate, result: InvarianceResult) -> None:
        self.left -= self._efforts[candidate.name].spent(candidate, result)
