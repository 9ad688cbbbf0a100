import pytest

import planted
import shortcuts
from support.small import run_check


@pytest.fixture(scope="module")
def narrow():
    return planted.shortcut_model(planted.NARROW, seed=0)


def test_hue_tells_a_colour_shortcut_from_a_clean_twin():
    test = planted.draw(100, "colour", seed=2).data()

    def gap_rate(network):
        rate = run_check(network, test, change="hue")[0].gap_rate
        assert rate.total >= 80
        return rate.value

    assert gap_rate(planted.shortcut_model("colour", seed=0)) >= 0.9
    assert gap_rate(planted.twin(seed=0)) <= 0.1


@pytest.mark.parametrize("gradients", [True, False])
def test_a_shortcut_that_random_draws_miss_is_found_and_sturdy(narrow, gradients):
    data = shortcuts.held_out(planted.NARROW, 10, seed=0)
    grades = shortcuts.grades(narrow, planted.NARROW, data, seed=0, gradients=gradients)
    gaps, tested = shortcuts.found(grades)
    assert gaps >= 0.9 * tested
    assert grades["sturdy"] > tested / 2
