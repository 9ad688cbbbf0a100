"""LeNet-4 on MNIST gives the known figures.

`PUBLISHED` ones are in DeepGauge (Ma et al., 2018), as is the count of neurons. `MEASURED` ones are
in no paper: they come from scripts that share no code with gapsight, on the same data and weights.
"""

import pytest

import gapsight as gs
import lenets

NEURONS = 148
EXACT = {"tolerance": 0}
PUBLISHED = [
    *(({"kind": "snac", "margin": m, **EXACT}, v) for m, v in [(0, 13.5), (0.5, 1.4), (1, 0.7)]),
    *(
        ({"kind": "nc", "threshold": threshold}, v)
        for threshold, v in [(0, 100), (0.2, 79.1), (0.5, 68.2), (0.75, 66.2)]
    ),
]
MEASURED = [
    *(({"kind": "nbc", "margin": m, **EXACT}, v) for m, v in [(0, 9.1), (0.5, 0.7), (1, 0.3)]),
    *(({"kind": "tknc", "k": k}, v) for k, v in [(1, 62.2), (2, 79.1), (3, 85.1)]),
    *(({"kind": "kmnc", "k": k}, v) for k, v in [(1000, 70.4), (10000, 39.7)]),
]
MEASURED_PATTERNS = [
    ({"kind": "tknp", "k": k, "ordered": ordered}, count)
    for ordered, counts in [(False, (787, 4521, 6265)), (True, (787, 6190, 9301))]
    for k, count in enumerate(counts, start=1)
]
FIGURES = PUBLISHED + MEASURED + MEASURED_PATTERNS


def test_lenet4_gives_every_figure_of_the_test_set(reference_data, tmp_path):
    mnist = reference_data / "mnist"
    check = gs.Coverage(
        name="adequacy",
        profile={"images": mnist / "train-images-idx3-ubyte.gz"},
        neurons="deepgauge",
        criteria=[criterion for criterion, _ in FIGURES],
    )
    model = {
        "source": f"{lenets.__file__}:lenet4",
        "weights": reference_data / "lenet/lenet4.safetensors",
    }
    suite = gs.Suite(model=model, data=mnist / "t10k-images-idx3-ubyte.gz", checks=[check])
    result = gs.run(suite, tmp_path)["adequacy"]

    assert (result.status, result.neurons) == ("measured", NEURONS)
    assert (result.inputs, result.profiled) == (10_000, 60_000)
    for score, (criterion, figure) in zip(result.scores, FIGURES, strict=True):
        if score.kind == "tknp":
            assert score.value == pytest.approx(figure, rel=0.005), criterion
        elif score.kind == "kmnc":
            assert 100 * score.value == pytest.approx(figure, abs=0.1), criterion
        else:
            cells = NEURONS * (2 if score.kind == "nbc" else 1)
            assert abs(round(score.value * cells) - round(figure / 100 * cells)) <= 1, criterion
