"""Two sweeps side by side."""

import shutil

import pytest
import torch
from scipy.stats import binomtest

import gapsight as gs
from support.sweeps import DARKER

COUNT = 60


def run(out, model, data, **check):
    stated = {"changes": [DARKER], "levels": 2, "health_check": False} | check
    return gs.run(gs.Suite(model=model, data=data, checks=[gs.Sweep(name="s", **stated)]), out)


def test_a_loss_in_the_dark_alone_is_worse(tmp_path):
    images = torch.zeros(COUNT, 3, 4, 6)
    images[::2, 0], images[1::2, 1] = 0.8, 0.8
    data = gs.load_data(images, labels=["red", "green"] * (COUNT // 2))

    def model(bias):
        def scores(x):
            return 9 * x.mean((2, 3))[:, :2] + torch.tensor([bias, 0])

        return gs.load_model(scores, labels=["red", "green"], outputs="logits")

    # Green's 7.2 beats a bias of 3 until it is darkened by three stops.
    a, b = run(tmp_path / "a", model(0), data), run(tmp_path / "b", model(3), data)
    comparison = gs.compare(a, b, html=tmp_path / "page.html")
    (curve,), (clean, mean, *levels) = comparison.checks[0].curves, comparison.checks[0].differences
    assert (curve.a.scores, curve.b.scores) == ((1, 1, 1), (1, 1, 0.5))
    assert (comparison.verdict, comparison.newly_wrong) == ("worse", ())
    assert [one.verdict for one in (clean, mean, *levels)] == ["even", "worse", "even", "worse"]
    # Half of the false alarms go to changed images, half of those to levels, and there are two.
    exact = binomtest(0, COUNT // 2, alternative="less").pvalue
    assert levels[1].p_value == pytest.approx(8 * exact)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<polyline") == 2
    assert gs.compare(b, a).verdict == "better"

    other = b["s"].model_copy(update={"settings": b["s"].settings | {"levels": 3}})
    assert gs.compare(a, b.model_copy(update={"checks": (other,)})).verdict == "unfair"
    shutil.rmtree(tmp_path / "b/details")
    assert gs.compare(a, b).exit_status == 3


@pytest.mark.parametrize(("found", "score", "worse"), [(1, 0.9, "mAP"), (2, 0.3, "recall")])
def test_a_detector_that_loses_objects_or_its_scores_is_worse(tmp_path, found, score, worse):
    boxes = torch.tensor([[2.0, 2, 10, 12], [14, 2, 22, 12]])
    labels = torch.tensor([0, 1])

    def model(count, sureness):
        one = {"boxes": boxes[:count], "labels": labels[:count]}
        one["scores"] = torch.full((count,), sureness)
        return gs.load_model(lambda x: [one] * len(x), task="detection", labels=["car", "van"])

    truth = [{"boxes": boxes, "labels": ["car", "van"]}] * 12
    data = gs.load_data(torch.full((12, 3, 16, 24), 0.5), boxes=truth)
    a = run(tmp_path / "a", model(2, 0.9), data, levels=1)
    b = run(tmp_path / "b", model(found, score), data, levels=1)
    comparison = gs.compare(a, b)
    first = comparison.checks[0].differences[0]
    assert (first.title, first.a, first.b) == ("mAP", pytest.approx(1), pytest.approx(found / 2))
    assert comparison.verdict == "worse"
    assert comparison.reasons[0].startswith(f"s: {worse} on clean images")
    assert len(comparison.newly_wrong) == {"mAP": 12, "recall": 24}[worse]
