"""The paired tests against SciPy's, and against their own promises."""

import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap, permutation_test

from gapsight.checks.paired import Counts, Swapped, sign_flip_test


@pytest.mark.parametrize(("lost", "gained"), [(0, 1), (6, 0), (37, 12), (400, 420)])
def test_single_images_get_mcnemars_exact_test(lost, gained):
    found = sign_flip_test(np.array([-1.0] * lost + [1.0] * gained + [0.0] * 5))
    tails = [binomtest(gained, lost + gained, alternative=x).pvalue for x in ("less", "greater")]
    assert found == pytest.approx(tails)


def test_images_of_several_objects_get_the_exact_permutation_test():
    changes = np.array([-6.0, -3, -3, -2, -1, -1, 1, 2, -4, 5])
    exact = permutation_test((changes,), np.sum, permutation_type="samples", alternative="less")
    assert sign_flip_test(changes)[0] == pytest.approx(exact.pvalue)


def test_many_images_get_nearly_the_same():
    exact = binomtest(950, 2000, alternative="less").pvalue
    assert sign_flip_test(np.array([-1.0] * 1050 + [1.0] * 950))[0] == pytest.approx(exact, rel=0.1)


def test_objects_of_one_image_count_once():
    assert Counts.of([[30, 30, 0, 30], *[[5, 5, 5, 5]] * 99]).estimate().p_worse == 0.5


def test_the_error_is_that_of_a_bootstrap_over_images():
    stream = np.random.default_rng(0)
    totals, ease = stream.integers(1, 20, 400), stream.uniform(0.2, 1, (2, 400))
    a, b = stream.binomial(totals, ease)
    said = totals + stream.integers(0, 4, 400)

    def change(a, totals, b, said, axis):
        return b.sum(axis) / said.sum(axis) - a.sum(axis) / totals.sum(axis)

    columns = a, totals, b, said
    resampled = bootstrap(columns, change, paired=True, method="percentile", random_state=0)
    found = Counts.of(np.column_stack(columns)).estimate()
    assert found.error == pytest.approx(resampled.standard_error, rel=0.05)


def test_swaps_cannot_make_much_of_one_image():
    assert Swapped(0.9, 0.1, 50, np.array([0.8, -0.8] * 50)).estimate().p_worse == 0.5
