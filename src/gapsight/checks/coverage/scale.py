"""What as many training images reach, when they are held out of the profile."""

from statistics import mean, stdev

import numpy as np

from gapsight.checks.coverage.results import Scale, Standing
from gapsight.checks.recording import Tests, Training
from gapsight.coverage import CoverageState

_DRAWS = 5
# A difference counts if it is beyond the draws' scatter, and large enough to matter.
_DEVIATIONS, _LEAST_SHARE, _LEAST_CELLS = 3, 0.03, 2


def scales(
    state: CoverageState, training: Training, tests: Tests, random: np.random.Generator
) -> tuple[Scale, ...]:
    """One for each criterion. Both sides have as many images, and the same profile.

    A smaller profile has narrower ranges, which raises KMNC, NBC and SNAC. So the data is measured
    again against each profile that lacks a draw.
    """
    count = min(state.inputs, len(training.kept) // 2)
    tested = tests.draw(count, random)[1]
    profiled = any(criterion.needs_profile for criterion in state.criteria)
    held_out, data = [], []
    for _ in range(_DRAWS):
        rows = random.permutation(len(training.kept))[:count]
        profile = training.profile(without=rows) if profiled else None
        empty = CoverageState(state.layout, state.criteria, profile)
        held_out.append(empty.copy().update(training.kept[rows]).values)
        data.append(empty.update(tested).values)
    return tuple(
        Scale(
            inputs=count,
            held_out=mean(theirs),
            low=min(theirs),
            high=max(theirs),
            data=mean(ours),
            standing=_standing(mean(ours), theirs, 1 / (covered.total or 1)),
        )
        for covered, theirs, ours in zip(
            state, zip(*held_out, strict=True), zip(*data, strict=True), strict=True
        )
    )


def _standing(data: float, held_out: tuple[float, ...], cell: float) -> Standing:
    usual = mean(held_out)
    room = max(_DEVIATIONS * stdev(held_out), _LEAST_SHARE * usual, _LEAST_CELLS * cell)
    return "less" if data < usual - room else "more" if data > usual + room else "alike"
