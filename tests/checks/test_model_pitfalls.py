"""Ways in which a model can make a test give a wrong answer without an error."""

import copy
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor

import gapsight as gs
from gapsight.engine import images as writer
from gapsight.models import Model
from gapsight.models.preprocessing import Preprocessing
from support.small import (
    StrongestChannel,
    flat_images,
    noise_images,
    run_check,
    small_cnn,
    verdicts,
)

REDDISH = flat_images([0.6, 0.4, 0.4])
ENOUGH = {"kind": "pixels", "epsilon": 0.2}


def test_a_model_in_training_mode_is_measured_in_eval_mode_and_left_as_found():
    module = small_cnn().train()
    module[0].eval().weight.requires_grad_(False)
    found = copy.deepcopy(module)
    result, _ = run_check(module, noise_images(), change=ENOUGH)

    assert [m.training for m in module.modules()] == [m.training for m in found.modules()]
    assert [p.requires_grad for p in module.parameters()] == [
        p.requires_grad for p in found.parameters()
    ]
    assert all(p.grad is None for p in module.parameters())
    torch.testing.assert_close(module.state_dict(), found.state_dict(), atol=0, rtol=0)
    expected = found.eval()(noise_images()).softmax(1).amax(1)
    assert [f.before.score for f in result.findings] == pytest.approx(expected.tolist(), abs=1e-5)


def test_a_model_is_left_as_found_after_an_error():
    class Failing(StrongestChannel):
        def forward(self, images):
            self.calls += 1
            if self.calls > 6:
                raise KeyboardInterrupt
            return super().forward(images)

    module = Failing().train()
    module.register_buffer("calls", torch.tensor(0))
    with pytest.raises(KeyboardInterrupt):
        run_check(module, REDDISH, change=ENOUGH)
    assert (module.training, module.calls.item()) == (True, 0)


@pytest.mark.parametrize("search", ["bim", "gradient"])
def test_huge_logits_do_not_kill_the_gradient(search):
    result, _ = run_check(StrongestChannel(gain=1e4), REDDISH, change=ENOUGH, search=search)
    assert verdicts(result) == ["gap", "gap"]


@pytest.mark.parametrize("search", ["bim", "gradient"])
def test_a_dead_gradient_is_inconclusive_not_a_pass(search):
    rounding = StrongestChannel(before=lambda images: (images * 255).round() / 255)
    result, _ = run_check(rounding, REDDISH, change=ENOUGH, search=search)
    assert verdicts(result) == ["inconclusive", "inconclusive"]
    assert "gradients are zero" in result.findings[0].reason


def test_a_model_without_gradients_gets_a_search_that_needs_none():
    detached = StrongestChannel(before=torch.Tensor.detach)
    assert verdicts(run_check(detached, REDDISH, change="hue")[0]) == ["gap", "gap"]
    with pytest.raises(gs.InputError, match="needs gradients"):
        run_check(detached, REDDISH, change="hue", search="bim")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda logits: logits.softmax(1),
        lambda logits: logits.log_softmax(1),
        lambda logits: {"features": logits * 0, "logits": logits},
        lambda logits: SimpleNamespace(logits=logits),
        lambda logits: (logits, None),
        lambda logits: logits[:, :, None, None],
    ],
    ids=["probabilities", "log-probabilities", "dict", "object", "tuple", "unflattened"],
)
def test_every_form_of_output_means_the_same(wrap):
    finding = run_check(StrongestChannel(after=wrap), REDDISH, change=ENOUGH)[0].findings[0]
    assert finding.verdict == "gap"
    assert finding.before.score == pytest.approx(
        torch.tensor([6.0, 4, 4]).softmax(0)[0].item(), abs=1e-5
    )


@pytest.mark.parametrize("squash", [torch.nn.Identity(), torch.sigmoid], ids=["logit", "sigmoid"])
def test_one_output_is_widened_to_two_classes(squash):
    # Near 0.5 on noise, so this logit could pass for a probability.
    model = StrongestChannel(gain=2.0, after=lambda means: squash(means[:, 0] - means[:, 1] + 0.5))
    finding = run_check(model, REDDISH, change="pixels")[0].findings[0]
    assert finding.before.score == pytest.approx(torch.tensor(0.9).sigmoid().item(), abs=1e-5)
    assert (finding.verdict, finding.after.answer.label) == ("gap", "0")


def test_nan_is_inconclusive_never_a_gap():
    brittle = StrongestChannel(
        after=lambda z: z + 0 * (4.5 - z[:, 1:].amax(1, keepdim=True)).sqrt()
    )
    images = torch.cat([REDDISH[:1], flat_images([0.9, 0.6, 0.6], 1)])
    result, _ = run_check(brittle, images, change="hue", search="grid")
    assert verdicts(result) == ["inconclusive", "inconclusive"]
    assert "changed images" in result.findings[0].reason
    assert "unchanged image" in result.findings[1].reason


def test_only_the_real_preprocessing_can_confirm_a_gap():
    # This pipeline drops green and blue, which the differentiable copy does not know.
    real = Preprocessing(
        real=lambda picture: to_tensor(picture) * torch.tensor([1, 0, 0]).view(3, 1, 1)
    )
    model = Model(StrongestChannel(), name="red", preprocessing=real)
    result, _ = run_check(model, REDDISH, change=ENOUGH)
    assert verdicts(result) == ["no_gap_found", "no_gap_found"]
    assert result.findings[0].steps[-1].score == pytest.approx(
        result.findings[0].after.score, abs=1e-3
    )


def test_a_minimal_gap_survives_saving():
    search = {"kind": "bim", "step_size": 0.3 / 255, "steps": 200, "until": "broken"}
    model = StrongestChannel()
    result, folder = run_check(model, flat_images([0.52, 0.5, 0.4]), change=ENOUGH, search=search)
    saved = to_tensor(Image.open(folder / result.findings[0].image))
    assert result.findings[0].verdict == "gap"
    assert model(saved[None]).argmax() == 1


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(lambda image: REDDISH[0], "does not confirm"), (torch.zeros_like, "bounds")],
)
def test_the_file_is_judged_not_the_tensor(monkeypatch, spoil, reason):
    write = writer.write_png
    monkeypatch.setattr(
        writer, "write_png", lambda path, image, levels: write(path, spoil(image), levels)
    )
    result, _ = run_check(StrongestChannel(), REDDISH[:1], change=ENOUGH)
    assert reason in result.findings[0].reason


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_small_steps_add_up_on_a_half_precision_model(dtype):
    model = StrongestChannel().to(dtype)
    search = {"kind": "bim", "step_size": 0.4 / 255, "steps": 100, "until": "broken"}
    result, _ = run_check(model, flat_images([0.8, 0.7, 0.6]), change=ENOUGH, search=search)
    assert verdicts(result) == ["gap", "gap"]
    assert model.gain.dtype == dtype


@pytest.mark.parametrize(
    "context", [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")]
)
def test_the_callers_context_changes_nothing(context):
    def scores():
        model = gs.load_model(small_cnn(), resize=10)
        result, _ = run_check(model, noise_images(), change=ENOUGH, search="bim")
        return [finding.after.score for finding in result.findings]

    with context():
        inside = scores()
    assert inside == pytest.approx(scores(), abs=1e-5)
