"""Share a budget of passes among the changes, most of it where the first round saw gaps.

A check's number of images is fixed before it runs, and the first round saw none of them unless
every change gets every image. So how a change was chosen does not bias its rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gapsight.checks import Invariance
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.engine import Controls, evidence_passes
from gapsight.workflows.scan.candidates import MIN_SAMPLES, Candidate
from gapsight.workflows.scan.first_round import STEPS, Pilot, passes_per_image

FIRST_ROUND_SHARE = 0.25
PROBES = 30
"""Kept back for the passes that find out what the model takes and gives."""

_HEALTH_CHECK, _HEALTH_CHECK_WITH_GAPS = 48, 9
_FEWEST_FINALISTS = 5
_FINALIST_WEIGHT = 8
"""A finalist gets this many images for each one that another change gets."""
_FEW = 12
"""Images for a change that cannot get enough for a pass. They can still show a gap."""
_FIRM = 50
"""Searched images that make a rate worth ranking."""
_IN_FULL, _IN_FULL_SHARE = 2, 0.25


@dataclass(frozen=True)
class Effort:
    """The same for every change of a scan, so that their rates compare."""

    steps: int
    evidence: Controls
    survey: bool = True

    def per_gap(self, candidate: Candidate) -> int:
        """The most passes that one gap's full evidence can take."""
        has_region = candidate.region is not None
        own = evidence_passes(self.evidence, candidate.space, self.steps, has_region=has_region)
        return own + (math.ceil(self.per_image(Pilot(candidate))) if self.survey else 0)

    def per_image(self, pilot: Pilot, searched: float = 1, gaps: float = 1) -> float:
        """With these shares of images that are searched, and of those that have a gap."""
        candidate, seen = pilot.candidate, pilot.seen
        if self.survey:
            # The objects of an image share its tries and jitters, but each has its own worst try.
            verifying = self.steps if candidate.by_object else 1
            return 1 + searched * (self.steps + verifying + gaps * self.evidence.jitters)
        objects = max(1, math.ceil(seen.cases / max(seen.searched, 1)))
        return 1 + searched * objects * (self.steps + 1 + gaps * self.per_gap(candidate))

    def expected(self, pilot: Pilot) -> float:
        seen = pilot.seen
        # More steps find more gaps than the first round did.
        gaps = (seen.broken + seen.borderline) / max(seen.cases, 1) * (self.steps / STEPS) ** 0.2
        return self.per_image(pilot, _searched(pilot), min(1, 0.05 + gaps))

    def covers(self, pilots: Sequence[Pilot], images: int, passes: int) -> bool:
        """Whether every change can get every image, with room for more gaps than expected."""
        worst = [self.per_image(pilot) for pilot in pilots]
        reserve = sum(worst) + _HEALTH_CHECK * len(pilots) + (images - 1) * max(worst)
        return reserve <= passes and images * sum(map(self.expected, pilots)) <= 0.8 * passes

    def spent(self, candidate: Candidate, result: InvarianceResult) -> int:
        """An upper bound, from the findings, so that a resumed scan plans as the first did."""
        findings = list(result.findings)
        images = len({f.sample for f in findings})
        # The health check may have withdrawn a gap that was paid for.
        gaps = [f for f in findings if f.after and f.after.margin < 0]
        if not self.survey:
            tries = sum(f.queries + 1 for f in findings if f.search)
            return images + tries + len(gaps) * self.per_gap(candidate)
        searched = len({f.sample for f in findings if f.search})
        in_full = sum(f.strip is not None for f in findings)
        return (
            images
            + searched * int(self.per_image(Pilot(candidate), gaps=0) - 1)
            + len({f.sample for f in gaps}) * self.evidence.jitters
            + in_full * self.per_gap(candidate)
        )


_LEAN = Controls(draws=32, common=2)
_EFFORTS = (Effort(32, Controls(), survey=False), Effort(12, _LEAN), Effort(STEPS, _LEAN))


def _searched(pilot: Pilot) -> float:
    return (pilot.seen.searched + 1) / (pilot.seen.images + 1)


def least_budget(candidates: Sequence[Candidate]) -> int:
    """What one image for each change costs at worst."""
    second = sum(_EFFORTS[-1].per_image(Pilot(one)) + _HEALTH_CHECK for one in candidates)
    first = passes_per_image(len(candidates))
    return PROBES + math.ceil(max(first + second, second / (1 - FIRST_ROUND_SHARE)))


class Budget:
    """Hands out the second round's checks, the most promising first, and never overspends."""

    def __init__(self, pilots: Sequence[Pilot], passes: int, images: int, hold_out: float) -> None:
        """`hold_out` is the share of the `images` that the first round drew from."""
        self.left, self.waiting = passes, list(pilots)
        covering = [effort for effort in _EFFORTS if effort.covers(pilots, images, passes)]
        self.effort = covering[0] if covering else _EFFORTS[-1]
        self.covers_all = bool(covering)
        self._hold_out = 0 if covering else hold_out
        self._images = images - int(images * self._hold_out)
        first = pilots[: max(_FEWEST_FINALISTS, len(pilots) // 3)]
        self.finalists = [pilot.candidate.name for pilot in first if pilot.seen.broken]
        self._health_in_doubt = True

    def next_check(self) -> tuple[Pilot, Invariance]:
        effort, weights = self.effort, list(map(self._weight, self.waiting))
        pilot = self.waiting.pop(0)
        is_finalist, per_gap = self._is_finalist(pilot), effort.per_gap(pilot.candidate)
        health = _HEALTH_CHECK * self._health_in_doubt
        free = self.left - health - sum(effort.per_image(w) + health for w in self.waiting)
        share = min(free, self.left * weights[0] / sum(weights))
        affordable = int(_IN_FULL_SHARE * (free if self.covers_all else share) / per_gap)
        in_full = max(0, min(_IN_FULL if is_finalist else 1, affordable)) * effort.survey
        wanted = (share - in_full * per_gap) / effort.expected(pilot)
        at_worst = int((free - in_full * per_gap) / effort.per_image(pilot))
        if self.covers_all:
            wanted = self._images
        elif not is_finalist:
            wanted = self._for_runner_up(pilot, wanted, self.left - in_full * per_gap, at_worst)
        count = max(1, min(round(wanted), at_worst))
        return pilot, pilot.candidate.check(
            effort.steps,
            evidence=effort.evidence,
            survey={"in_full": in_full} if effort.survey else None,
            health_check=self._health_in_doubt,
            hold_out=self._hold_out,
            **({"samples": count, "balanced": True} if count < self._images else {}),
        )

    def pay(self, candidate: Candidate, result: InvarianceResult) -> None:
        self.left -= self.effort.spent(candidate, result)
        if result.healthy is not None:
            quick = result.healthy and result.counts.get("gap")
            self.left -= _HEALTH_CHECK_WITH_GAPS if quick else _HEALTH_CHECK
            # All checks have one expectation, so one that is sound speaks for the rest.
            self._health_in_doubt = not (result.healthy and result.gap_rate.total)

    def _for_runner_up(self, pilot: Pilot, even_share: float, passes: int, at_worst: int) -> float:
        """More than a few images serve only if they give a firm rate, or can give a pass."""
        for_the_rest = _FEW * sum(map(self.effort.expected, self.waiting))
        most = min(self._images, (passes - for_the_rest) / self.effort.expected(pilot))
        wanted, needed = (most, _FIRM) if pilot.seen.broken else (even_share, MIN_SAMPLES)
        enough = min(1.1 * needed / _searched(pilot), self._images)
        return max(wanted, even_share) if min(wanted, at_worst) >= enough else min(even_share, _FEW)

    def _is_finalist(self, pilot: Pilot) -> bool:
        return pilot.candidate.name in self.finalists

    def _weight(self, pilot: Pilot) -> float:
        return self.effort.expected(pilot) * (_FINALIST_WEIGHT if self._is_finalist(pilot) else 1)
