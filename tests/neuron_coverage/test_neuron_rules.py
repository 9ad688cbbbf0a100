"""Which layers each rule finds, on the architectures that people use."""

import pytest
import timm
import torch
from torch import nn
from torchvision import models

import gapsight as gs
import lenets
from gapsight.coverage import DeepGauge, Recorder
from gapsight.models.keras_files import prefer_torch_backend
from support.small import noise_images, small_cnn

WITHOUT_LOGITS = DeepGauge(logits=False)


def widths(model, size, neurons="weighted"):
    layout = Recorder.of(model, torch.zeros(size), neurons).layout
    return [layer.width for layer in layout.layers]


def tiny_swin():
    return models.SwinTransformer([4, 4], 16, [2, 2], [2, 4], [4, 4], num_classes=7)


def tiny_convnext():
    blocks = [models.convnext.CNBlockConfig(8, 16, 1), models.convnext.CNBlockConfig(16, None, 1)]
    return models.ConvNeXt(blocks, num_classes=7)


def hugging_face(kind):
    transformers = pytest.importorskip("transformers")
    resnet = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    if kind == "resnet":
        return transformers.ResNetForImageClassification(resnet)
    if kind == "vit":
        sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
        config = transformers.ViTConfig(**sizes, num_hidden_layers=1, image_size=(32, 64))
        return transformers.ViTForImageClassification(config)
    sizes = {"layers": 1, "ffn_dim": 24, "attention_heads": 2}
    halves = {f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in sizes.items()}
    config = transformers.DetrConfig(backbone_config=resnet, d_model=16, num_queries=5, **halves)
    return transformers.DetrForObjectDetection(config)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lenets.lenet1, [4, 4, 12, 12, 10, 10]),
        (lenets.lenet4, [6, 6, 16, 16, 84, 10, 10]),
        (lenets.lenet5, [6, 6, 16, 16, 120, 84, 10, 10]),
    ],
)
def test_deepgauge_counts_the_lenets_as_published(build, expected):
    assert widths(build(), (1, 28, 28), "deepgauge") == expected
    with_softmax = nn.Sequential(build(), nn.Softmax(1))
    assert widths(with_softmax, (1, 28, 28), "deepgauge") == expected
    assert widths(with_softmax, (1, 28, 28), WITHOUT_LOGITS) == expected[:-1]


def test_deepgauge_counts_resnet50_as_published():
    assert sum(widths(models.resnet50(), (3, 64, 96), WITHOUT_LOGITS)) == 94_056


def test_deepgauge_counts_vgg19_as_published():
    # Only at 224 px does its last pooling change nothing.
    assert sum(widths(models.vgg19(init_weights=False), (3, 224, 224), WITHOUT_LOGITS)) == 16_168


def test_deepgauge_counts_the_vgg19_of_keras_as_published():
    prefer_torch_backend()
    keras = pytest.importorskip("keras")
    network = keras.applications.VGG19(weights=None, input_shape=(32, 48, 3))
    layout = Recorder.of(network, torch.zeros(3, 32, 48), WITHOUT_LOGITS).layout
    assert layout.neurons == 16_168
    assert layout.layers[0].name == "block1_conv1"


def test_keras_layers_are_read_as_keras_gives_them():
    prefer_torch_backend()
    keras = pytest.importorskip("keras")
    layers, start = keras.layers, keras.Input((6, 8, 3))
    conv = layers.Conv2D(6, 3, padding="same", bias_initializer="ones")(start)
    norm = layers.BatchNormalization(beta_initializer="ones", moving_mean_initializer="ones")(conv)
    added = layers.Add()([conv, relu := layers.ReLU()(norm)])
    pooled = layers.GlobalAveragePooling2D()(added)
    scores = layers.Dense(5, activation="softmax")(pooled)
    images = noise_images(3, 6, 8)
    got = Recorder.of(keras.Model(start, scores), images, WITHOUT_LOGITS)(images).values
    inner = keras.Model(start, [conv, norm, relu, added, pooled, scores])(
        images.permute(0, 2, 3, 1)
    )
    expected = torch.cat([one.mean((1, 2)) if one.ndim == 4 else one for one in inner], 1)
    assert got == pytest.approx(expected.detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        tiny_swin,
        tiny_convnext,
        lambda: models.resnet18(num_classes=7),
        lambda: timm.models.VisionTransformer((32, 64), 8, embed_dim=33, depth=1, num_heads=3),
        lambda: timm.models.SwinTransformer(
            (32, 64), embed_dim=16, depths=(2,), num_heads=(2,), window_size=4
        ),
        lambda: hugging_face("resnet"),
        lambda: hugging_face("vit"),
        lambda: hugging_face("detr"),
    ],
    ids=["swin", "convnext", "resnet", "timm vit", "timm swin", "hf resnet", "hf vit", "hf detr"],
)
def test_the_default_rule_has_a_neuron_for_each_weighted_output(build):
    """Several of these have as many tokens, rows or columns as channels."""
    network, images = build(), noise_images(3, 32, 64)
    weighted = {
        name: len(module.weight)
        for name, module in network.named_modules()
        if isinstance(module, nn.Conv2d | nn.Linear)
    }
    recorder = Recorder.of(network, images)
    assert {layer.name: layer.width for layer in recorder.layout.layers} == weighted
    assert recorder.layout.left_out == ()
    for one in (recorder, Recorder.of(network, images, "deepgauge")):
        assert one(images).values[1] == pytest.approx(one(images[1:2]).values[0], abs=1e-4)


def test_attention_that_puts_tokens_before_the_batch_is_read_by_input():
    network, images = (
        models.VisionTransformer(16, 8, 1, 2, 8, 12, num_classes=3),
        noise_images(5, 16, 16),
    )
    seen, attention = [], network.encoder.layers[0].self_attention
    attention.register_forward_hook(lambda module, inputs, output: seen.append(output[0].mean(1)))
    recorder = Recorder.of(network, images)
    values = recorder(images).values[:, recorder.layout.slices[1]]
    assert values == pytest.approx(seen[-1].numpy(), abs=1e-6)


@pytest.mark.parametrize("neurons", ["weighted", "deepgauge"])
def test_an_exported_program_has_the_neurons_of_its_module(neurons):
    network, images = small_cnn(), noise_images(3)
    program = torch.export.export(network, (images,), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    exported, plain = (Recorder.of(one, images, neurons) for one in (program.module(), network))
    assert exported(images).values == pytest.approx(plain(images).values, abs=1e-6)


def test_a_detector_is_counted_up_to_its_proposals():
    network = models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, min_size=64, max_size=96
    )
    recorder = Recorder.of(network, torch.zeros(3, 64, 96))
    assert recorder.layout.layers[-1].name.startswith("rpn.head")
    assert "roi_heads.box_head.fc6" in recorder.layout.left_out
    assert recorder(noise_images(2, 48, 80)).finite.all()


@pytest.mark.parametrize(
    ("task", "last"),
    [("segmentation", [nn.Conv2d(4, 2, 1)]), ("regression", [nn.Flatten(), nn.Linear(864, 2)])],
)
def test_only_a_classifier_gets_a_softmax(task, last):
    model = gs.load_model(nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), *last), task=task)
    assert widths(model, (3, 12, 18), "deepgauge") == [4, 2]


def test_layers_are_chosen_by_name_or_pattern_and_counted_by_call():
    chosen = ["layer1.*.relu", "fc"]
    layout = Recorder.of(models.resnet18(), torch.zeros(3, 32, 48), chosen).layout
    calls = [f"layer1.{block}.relu{call}" for block in (0, 1) for call in ("", "#2")]
    assert [layer.name for layer in layout.layers] == [*calls, "fc"]
    assert (layout.rule, layout.neurons) == ("layers layer1.*.relu, fc", 4 * 64 + 1000)


def test_named_layers_find_their_channels_even_without_being_called():
    chosen = ["features.0.1", "features.1.0.attn.qkv", "features.1.0", "permute"]
    assert widths(tiny_swin(), (3, 64, 32), chosen) == [16, 48, 16, 32]


def test_a_misspelt_layer_gets_the_nearest_name():
    with pytest.raises(gs.InputError, match=r"no layer 'conv_2'\. Did you mean 'conv2'"):
        widths(lenets.lenet1(), (1, 28, 28), ["conv1", "conv_2"])
