"""`not_drawn_to`, on logits whose rise can be worked out by hand."""

import pytest
import torch

import gapsight as gs
from gapsight.core.errors import InputError
from gapsight.expectations import NotDrawnTo, Unchanged
from gapsight.expectations.pull import rise
from support.small import noise_images, run_check, samples_of, verdicts


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param([9, 0, 0, 0], [9, 0, 0, 5], 5, id="a pull without a flip"),
        pytest.param([9, 4, 0], [9, 4, 5], 5, id="a pull on the last of three"),
        pytest.param([9, 0, 0, 0], [109, 100, 100, 105], 5, id="logits have no origin"),
        pytest.param([9, 0, 0, 0], [1, 0, 0, 0], 0, id="the own class weakens"),
        pytest.param([9, 8, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0], 0, id="and its like too"),
        pytest.param([9, 1, -1, -12], [2.25, 0.25, -0.25, -3], 0, id="all logits flatten"),
        pytest.param([20, 0, 0], [20, -9, 0], 0, id="a bystander falls"),
        pytest.param([4, 0], [4, 3.5], 3.5, id="two classes"),
    ],
)
def test_only_a_pull_counts_as_a_rise(before, after, expected):
    classes = torch.eye(len(before), dtype=torch.bool)
    logits = (torch.tensor([row]).float() for row in (before, after))
    assert rise(*logits, classes[-1:], classes[:1]).item() == pytest.approx(expected, abs=1e-3)


def watermarked(reaction, labels, classes="carton"):
    """A check of a model whose logits move by `reaction` where it sees anything white."""

    def network(images):
        seen = (images.flatten(1).amax(1, keepdim=True) > 0.6).float()
        return torch.tensor([9.0, 0, 0]) + seen * torch.tensor(reaction)

    model = gs.load_model(network, labels=["cat", "dog", "carton"], outputs="logits")
    data = gs.load_data(torch.full((len(labels), 3, 40, 60), 0.3), labels=labels)
    return run_check(
        model,
        data,
        change={"kind": "overlay", "text": "捷径"},
        expect={"kind": "not_drawn_to", "classes": classes},
        search={"kind": "random", "steps": 2},
    )[0]


def test_a_watermark_that_pulls_is_a_gap_though_the_answer_stays():
    result = watermarked([0, 0, 5], ["cat", "carton", "no class of the model"])
    assert (result.status, verdicts(result)) == ("failed", ["gap", "gap"])
    after = result.findings[0].after
    assert (after.answer.text, after.margin) == ("cat (0.98), carton (1 in 56)", pytest.approx(-2))


def test_a_watermark_that_only_weakens_is_no_gap():
    assert verdicts(watermarked([-8, 0, 0], ["cat"])) == ["no_gap_found"]


def test_a_model_that_nothing_moves_does_not_pass():
    assert verdicts(watermarked([0, 0, 0], ["cat"])) == ["inconclusive"]


@pytest.mark.parametrize(
    ("max_rise", "after", "margin"), [(None, -7, 1), (None, -5, -1), (4, -7, -1)]
)
def test_with_two_classes_the_default_bound_is_half_of_the_way_to_a_tie(max_rise, after, margin):
    model = gs.load_model(lambda x: x.mean((2, 3))[:, :2], labels=["a", "b"], outputs="logits")
    expect, (sample,) = NotDrawnTo(classes="b", max_rise=max_rise), samples_of(noise_images(1))
    claims = expect.claims(model, Unchanged(sample, None, torch.tensor([0.0, -12])))
    assessed = expect.assess(torch.tensor([[0.0, after]]), claims, None)
    assert assessed.margin.item() == pytest.approx(margin)


@pytest.mark.parametrize(
    ("before", "after", "broken"),
    [(-6, -1, False), (-0.5, 0.5, False), (-3, 0.5, True)],
    ids=["a rise without a flip", "a flip without the rise", "both"],
)
def test_only_flips_asks_for_both_the_rise_and_a_new_answer(before, after, broken):
    model = gs.load_model(lambda x: x.mean((2, 3))[:, :2], labels=["a", "b"], outputs="logits")
    expect = NotDrawnTo(classes="b", max_rise=2, only_flips=True)
    (sample,) = samples_of(noise_images(1))
    claims = expect.claims(model, Unchanged(sample, None, torch.tensor([0.0, before])))
    assert (expect.assess(torch.tensor([[0.0, after]]), claims, None).margin.item() < 0) is broken


def test_an_image_that_is_taken_for_the_class_already_proves_nothing():
    assert verdicts(watermarked([0, 0, 0], ["dog"], "cat")) == ["already_wrong"]


def test_all_classes_are_refused():
    with pytest.raises(InputError, match="List fewer"):
        watermarked([0, 0, 0], ["cat"], ["cat", "dog", "carton"])
