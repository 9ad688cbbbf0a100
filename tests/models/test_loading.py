import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from skimage import data
from torchvision.transforms.functional import to_tensor

import gapsight as gs
from support.small import noise_images, run_check, small_cnn

BUILDER = "from support.small import small_cnn\ndef build():\n    return small_cnn(seed=1)\n"


@pytest.fixture
def builder(tmp_path):
    (tmp_path / "nets.py").write_text(BUILDER)
    return f"{tmp_path}/nets.py:build"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("w.safetensors", save_file),
        ("w.pt", torch.save),
        ("w.ckpt", lambda s, f: torch.save({"state_dict": {f"module.{k}": s[k] for k in s}}, f)),
    ],
)
def test_a_builder_gets_its_weights(builder, tmp_path, name, save):
    trained, images = small_cnn(seed=7), noise_images()
    save(trained.state_dict(), tmp_path / name)
    model = gs.load_model(builder, weights=tmp_path / name)
    torch.testing.assert_close(model(images), trained(images))
    assert "as they are" in model.preprocessing.describe()


def test_a_pickled_module_is_not_run(builder, tmp_path):
    torch.save(small_cnn(), tmp_path / "whole.pt")
    with pytest.raises(gs.InputError, match=r"whole\.pt holds no plain weights.*state_dict"):
        gs.load_model(builder, weights=tmp_path / "whole.pt")


def test_weights_of_another_network_are_refused(builder, tmp_path):
    save_file(small_cnn(classes=9).state_dict(), tmp_path / "w.safetensors")
    with pytest.raises(gs.InputError, match="do not fit"):
        gs.load_model(builder, weights=tmp_path / "w.safetensors")


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("tim:resnet18", "Did you mean 'timm'"),
        ("timm:resnet18.a1_in1", r"Did you mean 'resnet18\.a1_in1k'"),
        ("torchvision:alexnt", "Did you mean 'alexnet'"),
    ],
)
def test_a_misspelt_source_gets_the_nearest(source, hint):
    with pytest.raises(gs.InputError, match=hint):
        gs.load_model(source)


def test_torchvision_brings_its_preprocessing_and_labels(tmp_path):
    module = torchvision.models.squeezenet1_1().eval()
    torch.save(module.state_dict(), tmp_path / "w.pt")
    model = gs.load_model("torchvision:squeezenet1_1", weights=tmp_path / "w.pt")
    cat = Image.fromarray(data.chelsea())
    expected = module(torchvision.models.SqueezeNet1_1_Weights.DEFAULT.transforms()(cat)[None])
    torch.testing.assert_close(model.judge(to_tensor(cat)[None], 255), expected)
    torch.testing.assert_close(model(to_tensor(cat)[None]), expected, atol=0.02, rtol=0)
    assert model.labels.names[919] == "street sign"


def test_too_few_labels_are_refused():
    with pytest.raises(gs.InputError, match="5 classes, but 2 labels"):
        gs.load_model(small_cnn(), labels=["a", "b"])(noise_images())


@pytest.mark.parametrize("prefix", ["module.", "model."])
def test_the_class_count_is_read_from_a_wrapped_checkpoint(tmp_path, prefix):
    state = torchvision.models.squeezenet1_1(num_classes=3).state_dict()
    torch.save({prefix + name: value for name, value in state.items()}, tmp_path / "w.pt")
    model = gs.load_model("torchvision:squeezenet1_1", weights=tmp_path / "w.pt")
    assert model(noise_images(1)).shape == (1, 3)


def test_googlenet_from_a_file_rescales_its_input_as_the_pretrained_one_does(tmp_path):
    options = {"transform_input": True, "aux_logits": False, "init_weights": False}
    module = torchvision.models.googlenet(num_classes=4, **options).eval()
    torch.save(module.state_dict(), tmp_path / "w.pt")
    loaded = gs.load_model("torchvision:googlenet", weights=tmp_path / "w.pt").module
    assert torch.equal(loaded(noise_images(1, 32, 48)), module(noise_images(1, 32, 48)))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_frozen_script_is_measured():
    network, images = small_cnn(), noise_images()
    frozen = gs.load_model(torch.jit.freeze(torch.jit.script(network)))
    torch.testing.assert_close(frozen(images), network(images))


@pytest.mark.parametrize("name", ["test_mambaout", "efficientvit_m0"])
def test_timm_names_the_layer_that_counts_the_classes(tmp_path, name):
    torch.save(timm.create_model(name, num_classes=5).state_dict(), tmp_path / "w.pt")
    assert gs.load_model(f"timm:{name}", weights=tmp_path / "w.pt").module.num_classes == 5


def test_features_are_no_classes(tmp_path):
    module, images = timm.create_model("test_resnet", num_classes=0), noise_images(1, 32, 48)
    torch.save(module.state_dict(), tmp_path / "w.pt")
    for task in (None, "classification"):
        model = gs.load_model("timm:test_resnet", weights=tmp_path / "w.pt", task=task)
        with pytest.raises(gs.InputError, match="has no classifier"):
            run_check(model, images, change="hue")
    with pytest.raises(gs.InputError, match="has no classifier"):
        run_check(module, images, change="hue")
    watched = gs.load_model(module, task="regression")
    assert watched(images).shape == (1, len(watched.labels)) == (1, module.num_features)
    module.fc = torch.nn.Linear(module.num_features, 3)
    assert gs.load_model(module).task == "classification"


@pytest.mark.parametrize(("frozen", "eps"), [(True, 0), (False, 1e-5)])
def test_a_detector_tuned_from_cocos_weights_keeps_their_eps(monkeypatch, tmp_path, frozen, eps):
    def tiny(*_, **__):
        return torch.nn.Sequential(torch.nn.BatchNorm2d(3))

    monkeypatch.setattr(torchvision.models, "get_model", tiny)
    norm = (torchvision.ops.FrozenBatchNorm2d if frozen else torch.nn.BatchNorm2d)(3)
    torch.save(torch.nn.Sequential(norm).state_dict(), tmp_path / "w.pt")
    loaded = gs.load_model("torchvision:retinanet_resnet50_fpn", weights=tmp_path / "w.pt").module
    assert (type(loaded[0]), loaded[0].eps) == (type(norm), eps)
