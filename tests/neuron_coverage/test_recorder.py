"""The recorder reads true values, and leaves the model as it was."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models import VisionTransformer, resnet18

import gapsight as gs
from gapsight.coverage import NBC, CoverageState, Profile, Recorder
from support.small import noise_images, samples_of, small_cnn


class Residual(nn.Module):
    """One in-place ReLU for two places, an in-place addition, and a head that never runs."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True)
        self.inner, self.head, self.spare = nn.Conv2d(4, 4, 1), nn.Linear(4, 3), nn.Linear(4, 3)

    def forward(self, images):
        first = self.relu(self.norm(self.conv(images)))
        second = self.inner(first)
        second += first
        return self.head(self.relu(second).mean((2, 3)))

    def tensors(self, images):
        norm = self.norm(conv := self.conv(images))
        added = (inner := self.inner(norm.relu())) + norm.relu()
        logits = self.head(pooled := added.relu().mean((2, 3)))
        return [
            conv,
            norm,
            norm.relu(),
            inner,
            added,
            added.relu(),
            pooled,
            logits,
            logits.softmax(1),
        ]


def hook_count(network):
    return sum(len(m._forward_hooks) + len(m._forward_pre_hooks) for m in network.modules())


@pytest.fixture
def images():
    return noise_images(5)


def test_in_place_steps_overwrite_nothing_and_each_call_is_a_layer(images):
    network = Residual().eval()
    got = Recorder.of(network, images, "deepgauge")(images)
    with torch.no_grad():
        tensors = [one.reshape(5, one.shape[1], -1) for one in network.tensors(images)]
    ends = [(t.amin((1, 2), keepdim=True), t.amax((1, 2), keepdim=True)) for t in tensors]
    scaled = [(t - low) / (high - low) for t, (low, high) in zip(tensors, ends, strict=True)]
    for found, expected in ((got.values, tensors), (got.scaled, scaled)):
        assert found == pytest.approx(torch.cat([t.mean(2) for t in expected], 1).numpy(), abs=1e-5)


def test_a_dense_layer_is_copied_before_the_next_step_overwrites_it(images):
    network = nn.Sequential(nn.Flatten(), nn.Linear(648, 20), nn.ReLU(True), nn.Linear(20, 2))
    assert Recorder.of(network, images, ["1"])(images).values.min() < 0


@pytest.mark.parametrize("neurons", ["weighted", "deepgauge", ["head", "spare"]])
def test_a_layer_that_never_runs_is_listed(images, neurons):
    assert Recorder.of(Residual(), images, neurons).layout.left_out == ("spare",)


def test_rows_that_mix_the_inputs_are_left_out(images):
    class Interleaved(Residual):
        def forward(self, images):
            pixels = self.conv(images)[:, :, 0, :4].permute(2, 0, 1)
            return self.head(pixels.reshape(-1, 4)).view(4, -1, 3).mean(0)

    layout = Recorder.of(Interleaved(), images).layout
    assert [layer.name for layer in layout.layers] == ["conv"]
    assert "head" in layout.left_out


def test_a_model_in_training_mode_is_measured_in_eval_mode_and_left_alone(images):
    network = small_cnn().train()
    before = copy.deepcopy(network.state_dict())
    got = Recorder.of(network, images)(images).values
    assert np.array_equal(got, Recorder.of(small_cnn(), images)(images).values)
    assert all(module.training for module in network.modules())
    assert all(torch.equal(before[name], now) for name, now in network.state_dict().items())
    assert all(one.grad is None and one.requires_grad for one in network.parameters())
    assert hook_count(network) == 0


def test_hooks_and_modes_are_restored_after_an_error(images):
    network = small_cnn().train()
    recorder = Recorder.of(network, images)
    with pytest.raises(RuntimeError):
        recorder(torch.zeros(1, 3, 1, 2))
    assert (hook_count(network), network.training) == (0, True)
    assert not torch.overrides.has_torch_function((images,))


@pytest.mark.parametrize("context", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_context_changes_nothing(images, context):
    network = small_cnn()
    with context():
        inside = Recorder.of(network, images, "deepgauge")(images).values
    assert np.array_equal(inside, Recorder.of(network, images, "deepgauge")(images).values)


@pytest.mark.parametrize("to", [{"dtype": torch.bfloat16}, {"memory_format": torch.channels_last}])
def test_precision_and_memory_format_change_little(images, to):
    got = Recorder.of(small_cnn().to(**to), images)(images).values
    assert got.dtype == np.float32
    assert got == pytest.approx(Recorder.of(small_cnn(), images)(images).values, abs=0.02)


def test_it_listens_to_a_pass_with_gradients_and_keeps_no_graph(images):
    recorder, points = Recorder.of(small_cnn(), images), images.clone().requires_grad_()
    with recorder.listening() as heard:
        recorder.model(points[:2]).sum().backward()
        recorder.model(points[2:])
    assert points.grad[:2].abs().sum() > 0
    assert [len(one) for one in heard] == [2, 3]
    assert isinstance(heard[1].values, np.ndarray)
    assert heard[1].values == pytest.approx(recorder(images[2:]).values, abs=1e-6)


def test_samples_of_mixed_sizes_keep_their_order():
    small, large = noise_images(2), noise_images(2, 20, 14)
    mixed = [small[0], large[0], large[1], small[1]]
    recorder = Recorder.of(small_cnn(), small)
    singly = np.concatenate([recorder(image[None]).values for image in mixed])
    assert recorder.read(samples_of(mixed)).values == pytest.approx(singly, abs=1e-6)


def test_a_model_of_one_batch_size_gives_each_input_its_own_values(images):
    fixed = gs.load_model(torch.export.export(small_cnn(), (images[:2],)).module(), batch=2)
    expected = Recorder.of(small_cnn(), images)(images).values
    assert Recorder.of(fixed, images)(images).values == pytest.approx(expected, abs=1e-6)


def test_a_layer_that_some_inputs_skip_is_refused(images):
    class EarlyExit(Residual):
        def forward(self, images):
            return super().forward(images) if images.any() else images.mean((2, 3))

    with pytest.raises(gs.InputError, match="'conv' did not run"):
        Recorder.of(EarlyExit(), images)(images * 0)


def test_a_black_box_is_refused(images):
    with pytest.raises(gs.InputError, match="gives none"):
        Recorder.of(lambda batch: batch.mean((2, 3)), images)


@pytest.mark.parametrize("batch_size", [1, 3, 7, 24])
def test_profiled_data_has_no_corner_cases_at_any_batch_size(batch_size):
    torch.manual_seed(0)
    images = noise_images(24, 32, 48)
    recorder = Recorder.of(resnet18(num_classes=10), images, "deepgauge")
    state = CoverageState(
        recorder.layout, [NBC()], Profile(recorder.layout).update(recorder(images))
    )
    for batch in images.split(batch_size):
        state.update(recorder(batch))
    assert state.values == [0]
    assert state.update(recorder(images[:1] * 0)).values[0] > 0.1


@pytest.mark.parametrize("batch", [1, 2, 17])
def test_an_exported_transformer_mixes_no_inputs(tmp_path, batch):
    """Its attention puts the 17 tokens first, or interleaves them with the inputs."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = VisionTransformer(16, 4, 1, 2, 8, 16, num_classes=4).eval()
    program = torch.export.export(network, (noise_images(batch, 16, 16),))
    torch.export.save(program, tmp_path / "net.pt2")
    images = noise_images(3, 16, 16)
    recorder = Recorder.of(tmp_path / "net.pt2", images)
    alone = np.concatenate([recorder(image[None]).values for image in images])
    assert recorder(images).values == pytest.approx(alone, abs=1e-5)
    assert any("self_attention" in layer.name for layer in recorder.layout.layers)


class Prepares(nn.Module):
    def __init__(self, prepare):
        super().__init__()
        self.prepare, self.body = prepare, small_cnn()

    def forward(self, images):
        return self.body(self.prepare(images))


@pytest.mark.parametrize(
    "other", [lambda x: x, lambda x: (x - 0.5) / 0.25, lambda x: (x.flip(1) - 0.5) / 0.5]
)
def test_a_profile_is_refused_after_the_preprocessing_inside_changed(images, tmp_path, other):
    def layout_with(prepare, example=images):
        return Recorder.of(Prepares(prepare), example).layout

    def centred(x):
        return (x - 0.5) / 0.5

    file, recorder = tmp_path / "p.safetensors", Recorder.of(Prepares(centred), images)
    Profile(recorder.layout).update(recorder(images)).save(file)
    assert Profile.load(file, layout_with(lambda x: centred(x).bfloat16().float())).inputs == 5
    assert Profile.load(file, layout_with(centred, noise_images(1, 30, 30))).inputs == 5
    with pytest.raises(gs.InputError, match="computes otherwise"):
        Profile.load(file, layout_with(other))


def test_a_squeeze_before_the_last_layer_is_read_for_a_single_image(images):
    class Squeezes(Residual):
        def forward(self, images):
            return self.head(self.conv(images).mean((2, 3)).squeeze())

    recorder = Recorder.of(Squeezes(), images)
    assert recorder(images[:1]).values == pytest.approx(recorder(images).values[:1], abs=1e-6)
