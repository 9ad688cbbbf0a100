import planted
from support.small import run_check


def test_hue_tells_a_colour_shortcut_from_a_clean_twin():
    test = planted.draw(100, "colour", seed=2).data()

    def gap_rate(network):
        rate = run_check(network, test, change="hue")[0].gap_rate
        assert rate.total >= 80
        return rate.value

    assert gap_rate(planted.shortcut_model("colour", seed=0)) >= 0.9
    assert gap_rate(planted.twin(seed=0)) <= 0.1
