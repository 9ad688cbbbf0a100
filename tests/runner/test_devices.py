"""Each kind of check gives on a GPU what it gives on the CPU. Real GPUs skip where absent."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.runner.devices import choose_device
from support.forms import save_onnx
from support.pretend_gpu import DEVICE, PretendGpu
from support.small import StrongestChannel, noise_images, small_cnn, verdicts
from support.tasks import RED, Segmenter, redness, scene

PRESENT = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
FEW = {"jitters": 2, "draws": 8, "sturdy": 2}
CORNER = {"kind": "box", "box": [0, 0, 6, 8]}
CAR = (6, 8, 20, 22)
CARS = [scene((CAR, RED)), scene((CAR, RED), height=40)]
NOISE = [noise_images(1)[0], noise_images(1, 9, 11)[0]]


def have(monkeypatch, cuda=0, mps=False):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)


def run_on(device, folder, model, images, check):
    suite = gs.Suite(model=model, data=gs.load_data(images), checks=[check])
    with PretendGpu() if device == "pretend" else nullcontext():
        results = gs.run(suite, folder / device, device=device.replace("pretend", DEVICE.type))
    assert (results.device == "cpu") == (device == "cpu")
    return results.checks[0]


@pytest.fixture(params=["pretend", *PRESENT])
def on_both(request, monkeypatch, tmp_path):
    """Runs a check, and gives its results on the CPU and on a GPU."""
    if request.param == "pretend":
        have(monkeypatch, mps=True)
    elif not PRESENT[request.param]:
        pytest.skip(f"This machine has no {request.param} device")
    runs = [partial(run_on, device, tmp_path) for device in ("cpu", request.param)]
    return lambda *arguments: [run(*arguments) for run in runs]


def assert_gaps_alike(cpu, gpu):
    assert verdicts(gpu) == verdicts(cpu) == ["gap", "gap"]
    for ours, theirs in zip(gpu.findings, cpu.findings, strict=True):
        assert ours.before.score == pytest.approx(theirs.before.score, abs=1e-2)
        assert ours.evidence.smallest.after.margin < 0


class RedCarDetector(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("box", torch.tensor([CAR]).float())

    def forward(self, images):
        scores = (20 * redness(images)[:, 8:22, 6:20].mean((1, 2)) - 6).sigmoid()
        labels = self.box.new_ones(1).long()
        return [{"boxes": self.box, "scores": score[None], "labels": labels} for score in scores]


@pytest.mark.parametrize("search", ["gradient", "bim", "jsma", "cw", "square", "guided"])
def test_every_search_finds_the_same_gaps(on_both, search):
    # Nearly any change breaks this, which leaves rounding no say in the verdict.
    expect = {"kind": "keeps_answer", "max_drop": 1e-4}
    fields = {"change": "pixels", "search": {"kind": search, "steps": 10}, "expect": expect}
    check = gs.Invariance(name="check", region=CORNER, evidence=FEW, **fields)
    assert_gaps_alike(*on_both(small_cnn(), NOISE, check))


@pytest.mark.parametrize(
    "change",
    [
        ["lighting", "rotation", "rain", "patch"],
        ["wrap", "warp", "shadow", "motion_blur"],
        ["text", "jpeg", "fog", {"kind": "background", "blur": 0.1}],
    ],
    ids=lambda change: change[0],
)
def test_changes_give_the_same_gaps(on_both, change):
    expect = {"kind": "stays_within", "tolerance": 1e-3}
    fields = {"change": change, "search": {"steps": 6}, "expect": expect}
    check = gs.Invariance(name="check", region=CORNER, evidence=FEW, **fields)
    assert_gaps_alike(*on_both(gs.load_model(StrongestChannel(), task="regression"), NOISE, check))


@pytest.mark.parametrize(
    ("task", "network"),
    [
        ("classification", StrongestChannel),
        ("detection", RedCarDetector),
        ("segmentation", partial(Segmenter, shortcut=True)),
        ("regression", StrongestChannel),
        ("multilabel", partial(StrongestChannel, before=lambda images: images - 0.1)),
    ],
)
def test_every_task_finds_the_same_gaps(on_both, task, network):
    search = {"steps": 8, "robust": True}
    check = gs.Invariance(name="check", change="hue", search=search, evidence=FEW)
    model = gs.load_model(network(), task=task, resize=None if task == "detection" else 24)
    assert_gaps_alike(*on_both(model, CARS, check))


def test_a_change_that_alters_nothing_is_no_pass(on_both):
    greys = (torch.arange(256) / 255).view(1, 8, 32).repeat(3, 1, 1)
    model = StrongestChannel(after=lambda scores: scores + scores.new_tensor([1, 0, 0]))
    check = gs.Invariance(name="check", change="hue", search={"kind": "random", "steps": 4})
    assert [verdicts(one) for one in on_both(model, [greys], check)] == [["inconclusive"]] * 2


def test_coverage_is_the_same(on_both):
    check = gs.Coverage(name="check", profile=gs.load_data(noise_images(4, seed=1)))
    cpu, gpu = ([one.value for one in r.scores] for r in on_both(small_cnn(), NOISE, check))
    assert gpu == pytest.approx(cpu, abs=0.01)


def test_stability_is_the_same(on_both):
    check = gs.Stability(name="check", explainer="saliency", nb_samples=2)
    cpu, gpu = (result.scores[0].value for result in on_both(small_cnn(), NOISE, check))
    assert gpu == pytest.approx(cpu, rel=0.05)


def test_the_live_module_stays_where_it_was(on_both):
    module = small_cnn().train()
    on_both(module, NOISE, gs.Invariance(name="check", change="hue", search={"steps": 2}))
    with PretendGpu():
        assert {tensor.device.type for tensor in module.state_dict().values()} == {"cpu"}
    assert module.training


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpu", "Choose auto, cpu"),
        ("cuda:one", "Choose auto, cpu"),
        ("cuda:2", "This machine has no device"),
        ("mps", "This machine has no device"),
    ],
)
def test_a_device_that_is_not_there_is_refused(monkeypatch, name, words):
    model = gs.load_model(small_cnn())
    have(monkeypatch, cuda=2)
    with pytest.raises(gs.InputError, match=words):
        choose_device(name, model)


@pytest.mark.parametrize(
    ("present", "chosen"), [({}, "cpu"), ({"mps": True}, "mps:0"), ({"cuda": 2}, "cuda:0")]
)
def test_auto_takes_the_best_device_but_leaves_a_live_module(monkeypatch, present, chosen):
    model = gs.load_model(small_cnn())
    have(monkeypatch, **present)
    assert str(choose_device("auto", model)) == "cpu"
    model.origin = "a file"
    assert str(choose_device("auto", model)) == chosen


@pytest.fixture
def tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.usefixtures("tf32")
def test_verdicts_are_computed_in_float32_and_the_users_settings_return(monkeypatch):
    def network(images):
        cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
        seen.append(
            {cudnn.conv.fp32_precision, matmul.fp32_precision, cudnn.allow_tf32, matmul.allow_tf32}
        )
        return images.mean((2, 3))

    model, seen = gs.load_model(network), []
    have(monkeypatch, cuda=1)
    model.judge(noise_images(), 255)
    assert seen[-1] == {"ieee", False}
    model(noise_images())
    assert seen[-1] == {"tf32", True}


def test_onnx_runs_on_the_chosen_device(monkeypatch, tmp_path):
    import onnxruntime

    file = save_onnx(small_cnn(), tmp_path / "net.onnx", noise_images(1, 11, 20))
    cuda, cpu = "CUDAExecutionProvider", "CPUExecutionProvider"

    class Session(onnxruntime.InferenceSession):
        def __init__(self, file, options, providers):
            super().__init__(file, options, providers=[cpu])
            asked.append(providers)
            self.get_providers = lambda: [one if one == cpu else one[0] for one in providers]

    asked = []
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [cuda, cpu])
    model = gs.load_model(file).on(torch.device("cpu"))
    assert (asked, str(model.device)) == ([[cpu]], "cpu")
    assert str(model.on(torch.device("cuda", 1)).device) == "cuda:1"
    assert asked[-1] == [(cuda, {"device_id": 1, "use_tf32": 0}), cpu]
