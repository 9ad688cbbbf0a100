import os
import pickle
import sys

import cloudpickle
import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.explain import GradCAM
from gapsight.models import ModelSpec
from support.forms import SIZE, as_keras, network, save_all, save_onnx
from support.small import noise_images, small_cnn


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    return save_all(tmp_path_factory.mktemp("forms"))


@pytest.mark.parametrize(
    ("form", "gives"),
    [
        ("onnx", set()),
        ("function", set()),
        ("pt2", {"gradients", "activations"}),
        ("keras", {"gradients", "activations"}),
    ],
)
def test_each_form_gives_the_modules_probabilities_at_any_batch_size(forms, form, gives):
    model, images = gs.load_model(forms[form]), noise_images(7)
    torch.testing.assert_close(model(images).softmax(1), network()(images).softmax(1))
    assert model.gives == gives


@pytest.mark.parametrize("form", ["pt2", "keras"])
def test_gradients_equal_the_modules(forms, form):
    images = noise_images(4).requires_grad_()
    found, wanted = (
        torch.autograd.grad(model(images).log_softmax(1)[:, 0].sum(), images)[0]
        for model in (gs.load_model(forms[form]), network())
    )
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("form", ["onnx", "pt2", "keras"])
def test_a_fixed_size_is_read_from_the_file_and_a_spec_travels(forms, form):
    model = pickle.loads(pickle.dumps(ModelSpec(source=forms[form]))).load()
    assert model(noise_images(2, 30, 20)).shape == (2, 4)
    assert "resize to 12 × 18" in model.preprocessing.describe()
    assert model.origin == gs.load_model(forms[form]).origin


def test_a_stated_crop_replaces_the_declared_size(forms):
    images = noise_images(2, 16, 24)
    found = gs.load_model(forms["onnx"], crop=SIZE)(images)
    torch.testing.assert_close(found, network()(images[..., 2:14, 3:21]))


def test_a_live_keras_model_gets_channels_last():
    images = noise_images()
    found = gs.load_model(as_keras(network()))(images)
    torch.testing.assert_close(found.softmax(1), network()(images).softmax(1))


class FromBytes(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = network()

    def forward(self, pixels):
        return self.net(pixels.float().permute(0, 3, 1, 2) / 255)


def test_onnx_may_take_bytes_with_channels_last_and_any_batch(tmp_path):
    example = torch.zeros(1, *SIZE, 3, dtype=torch.uint8)
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}
    model = gs.load_model(save_onnx(FromBytes(), tmp_path / "b.ONNX", example, **axes))
    torch.testing.assert_close(model(noise_images()), network()(noise_images()))
    assert model.batch is None
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_external_weights_count_in_the_origin(forms, tmp_path):
    import onnx

    file, weights = tmp_path / "split.onnx", tmp_path / "weights.data"
    options = {"save_as_external_data": True, "location": weights.name, "size_threshold": 0}
    onnx.save(onnx.load(forms["onnx"]), file, **options)
    before = gs.load_model(file).origin
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    assert gs.load_model(file).origin != before


def test_a_program_exported_in_training_mode_is_refused(tmp_path):
    program = torch.export.export(small_cnn().train(), (noise_images(),))
    torch.export.save(program, tmp_path / "net.pt2")
    with pytest.raises(gs.InputError, match="training mode"):
        gs.load_model(tmp_path / "net.pt2")


@pytest.mark.parametrize("name", ["net.onnx", "net.pt2", "net.keras"])
def test_a_missing_or_damaged_file_is_named(tmp_path, name):
    with pytest.raises(gs.InputError, match=f"{name} does not exist"):
        gs.load_model(tmp_path / name)
    (tmp_path / name).write_bytes(b"not a model")
    with pytest.raises(gs.InputError, match=name):
        gs.load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("library", "extra"), [("onnxruntime", "onnx"), ("keras", "keras"), ("transformers", "hf")]
)
def test_a_missing_extra_gives_its_install_command(forms, monkeypatch, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(gs.InputError, match=rf'pip install "gapsight\[{extra}\]"'):
        gs.load_model(forms.get(extra, "hf:microsoft/resnet-50"))


def test_weights_alone_are_no_model():
    with pytest.raises(gs.InputError, match="holds weights, not a model"):
        gs.load_model("best.pt")


@pytest.mark.parametrize("name", ["predict", "build"])
def test_code_may_be_a_function_of_images_or_return_one(tmp_path, name):
    (tmp_path / "box.py").write_text(
        "def predict(images):\n    return images.astype('f8').mean(axis=(2, 3)) * 10\n"
        "def build():\n    return predict\n"
    )
    model = gs.load_model(f"{tmp_path}/box.py:{name}")
    torch.testing.assert_close(model(noise_images()), noise_images().mean((2, 3)) * 10)
    assert model.gives == set()


def test_a_function_may_take_one_image_at_a_time():
    def first_only(images):
        return images[:1].mean((2, 3)) * 10

    with pytest.raises(gs.InputError, match="batch: 1"):
        gs.load_model(first_only)(noise_images())
    found = gs.load_model(first_only, batch=1)(noise_images())
    torch.testing.assert_close(found, noise_images().mean((2, 3)) * 10)


@pytest.mark.parametrize("form", ["onnx", "pt2", "keras"])
def test_a_loaded_file_travels_to_a_worker(forms, form):
    model, images = gs.load_model(forms[form]), noise_images()
    copy = cloudpickle.loads(cloudpickle.dumps(model))
    torch.testing.assert_close(copy(images), model(images))
    assert copy.weights_fingerprint() == model.weights_fingerprint()


def test_a_program_leaves_the_device_that_it_was_exported_on(tmp_path):
    class Rooted(nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.gain = nn.Linear(3, 4), torch.full([4], 2.0)

        def forward(self, images):
            scores = self.head(images.float().mean((2, 3))) * self.gain
            return scores + torch.arange(4, device=images.device)

    images, elsewhere = noise_images(2), torch.device("meta")
    torch.export.save(torch.export.export(Rooted().eval(), (images,)), tmp_path / "net.pt2")
    model = gs.load_model(tmp_path / "net.pt2")
    assert model.on(elsewhere).module(images.to(elsewhere)).device == elsewhere
    assert model(images).shape == (2, 4)


def test_gradcam_on_a_fixed_batch_equals_the_modules(forms):
    images = noise_images(7)
    found, wanted = (GradCAM(gs.load_model(forms[form]))(images) for form in ("pt2", "torch"))
    assert wanted.any()
    torch.testing.assert_close(found, wanted)
