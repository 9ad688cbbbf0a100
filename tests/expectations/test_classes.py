import pytest
import torch
import torch.nn.functional as F

from gapsight.core.claim import Claim
from gapsight.expectations import StaysIn
from gapsight.expectations.classes import log_odds

FIRST_TWO = torch.tensor([True, True, False, False])


@pytest.mark.parametrize(
    ("before", "after", "max_drop", "margin"),
    [
        (0.9, [0.25, 0.25, 0.4, 0.1], 0.5, 0.1),
        (0.6, [0.2, 0.2, 0.5, 0.1], 0.5, -0.1),
        (0.9, [0.3, 0.3, 0.2, 0.2], 0.2, -0.1),
    ],
    ids=["the sum beats the likeliest class", "a rival wins", "it fell too far"],
)
def test_the_margin(before, after, max_drop, margin):
    claim = Claim("", torch.tensor(before), FIRST_TWO)
    expect = StaysIn(classes=[0, 1], max_drop=max_drop)
    assessed = expect.assess(torch.tensor([after]).log(), [claim], None)
    assert assessed.margin.item() == pytest.approx(margin, abs=1e-6)


def test_a_tie_does_not_hold():
    claim = Claim("", torch.tensor(0.5), torch.tensor([True, False]))
    assert StaysIn(classes=0).assess(torch.zeros(1, 2), [claim], None).margin.item() < 0


def test_the_loss_points_as_cross_entropy_does_but_never_flattens():
    chosen = torch.tensor([[True, False, False, False]])

    def slopes(gain):
        logits = (torch.tensor([[3.0, 1.0, 0.5, -1.0]]) * gain).requires_grad_()
        losses = log_odds(logits, chosen), -F.cross_entropy(logits, torch.tensor([0]))
        return [torch.autograd.grad(loss, logits)[0] for loss in losses]

    torch.testing.assert_close(*map(F.normalize, slopes(1)))
    ours, cross_entropy = slopes(100)
    assert not cross_entropy.any()
    assert ours[0].tolist() == pytest.approx([1, -1, 0, 0])
