import planted
from support.small import run_check


def test_hue_tells_a_colour_shortcut_from_a_clean_twin():
    test = planted.draw(100, "colour", seed=2).data()

    def gap_rate(training):
        counts = run_check(planted.train(training, seed=0), test, change="hue")[0].counts
        assert counts.get("already_wrong", 0) <= 20
        return counts.get("gap", 0) / (counts.get("gap", 0) + counts.get("no_gap_found", 0))

    assert gap_rate(planted.draw(3_000, "colour", seed=1)) >= 0.9
    assert gap_rate(planted.draw(20_000, None, seed=1)) <= 0.1
