import pytest
import torch

import gapsight as gs
from gapsight.changes import Simulator
from support.small import StrongestChannel, flat_images, run_check

BRIGHTER = Simulator(
    function=lambda image, by: image + by, parameters={"by": {"range": [0, 0.2], "unchanged": 0}}
)


def brightened(logits, labels, images=None):
    """A check of a model whose logits are a function of how much brighter an image is than 0.4."""
    names = ["cat", "dog", "carton", "sky"][: len(logits(0, 0))]

    def model(x):
        rows = [
            logits(float(one[1].mean()) - 0.4, float(one[0].mean() - one[1].mean())) for one in x
        ]
        return torch.tensor(rows)

    data = gs.load_data(torch.full((6, 3, 8, 12), 0.4) if images is None else images, labels=labels)
    check = gs.Invariance(
        name="c", change=BRIGHTER, search={"kind": "grid", "steps": 2}, evidence=False
    )
    loaded = gs.load_model(model, labels=names, outputs="logits", task="classification")
    return gs.run(gs.Suite(model=loaded, data=data, checks=[check]))["c"]


def test_a_steady_pull_is_reported_though_nothing_flips():
    result = brightened(lambda by, _: [9.0, 0, 25 * by, 0], [0] * 6)
    assert result.status == "passed"
    assert (result.pull.label, result.pull.images.count) == ("carton", 6)
    assert result.pull.rise == pytest.approx(25 * 0.2, abs=0.05)
    assert "toward carton: its odds rise in 6 of 6, 148-fold" in " ".join(result.notes)


def test_a_weaker_true_class_is_no_pull():
    assert brightened(lambda by, _: [9 - 25 * by, 0.0, 0, 0], [0] * 6).pull is None


def test_two_classes_that_blur_into_each_other_are_no_pull():
    images = torch.cat([flat_images((red, 0.4, 0.4), count=4) for red in (0.6, 0.2)])
    labels = [0] * 4 + [1] * 4
    assert brightened(lambda by, red: [red * (45 - 125 * by), 0.0], labels, images).pull is None
    pulled = brightened(lambda by, red: [45 * red, 25.0 * by], labels, images).pull
    assert (pulled.label, pulled.images.total) == ("dog", 4)


@pytest.mark.parametrize(
    ("fields", "tested"),
    [
        ({"classes": "red"}, ["0", "2"]),
        ({"classes": [0, "blue"], "except_classes": "Blue"}, ["0", "2"]),
        ({"except_classes": ["red", "unknown"]}, ["1", "3"]),
    ],
)
def test_a_check_keeps_to_some_classes(fields, tested):
    assert [finding.sample for finding in of_classes(**fields).findings] == tested


def test_samples_are_drawn_from_the_chosen_classes():
    assert [finding.label for finding in of_classes(classes="red", samples=2).findings] == [
        "red"
    ] * 2


def test_a_class_that_nothing_has_is_refused():
    with pytest.raises(gs.InputError, match=r"classes: No sample is labelled 'rad'.*'red'"):
        of_classes(classes="rad")
    with pytest.raises(gs.InputError, match="leaves no sample"):
        of_classes(classes="red", except_classes="red")


def of_classes(**fields):
    model = gs.load_model(StrongestChannel(), labels=["red", "green", "blue"])
    images = torch.cat([flat_images(torch.eye(3)[k].tolist(), count=1) for k in (0, 1, 0, 2, 1)])
    data = gs.load_data(images, labels=["red", "green", "red", "blue", "unknown"])
    return run_check(model, data, change="blur", search={"steps": 2}, **fields)[0]
