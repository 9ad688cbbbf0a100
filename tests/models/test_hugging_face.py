import json

import pytest
import torch
import transformers as hf
from PIL import Image
from skimage import data
from torchvision.transforms.functional import to_tensor

import gapsight as gs

CAT = Image.fromarray(data.chelsea())
IMAGES = to_tensor(CAT)[None]


def save_resnet(folder, processor=None, **config):
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], **config)
    module = hf.ResNetForImageClassification(config).eval()
    module.save_pretrained(folder)
    (processor or hf.ViTImageProcessor(size={"height": 20, "width": 30})).save_pretrained(folder)
    return module


@pytest.mark.parametrize(
    "processor",
    [
        lambda: hf.ViTImageProcessor(size={"height": 20, "width": 30}),
        lambda: hf.ViTImageProcessor(do_rescale=False, do_normalize=False),
        lambda: hf.ConvNextImageProcessor(size={"shortest_edge": 63}),
        lambda: hf.ConvNextImageProcessor(size={"shortest_edge": 384}),
        lambda: hf.BitImageProcessor(),
        lambda: hf.MobileViTImageProcessor(size={"shortest_edge": 72}, crop_size=64),
        lambda: hf.DetrImageProcessor(size={"shortest_edge": 80, "longest_edge": 101}),
    ],
)
def test_a_folder_is_judged_by_its_processor_and_searched_through_a_close_copy(tmp_path, processor):
    module = save_resnet(tmp_path, processor(), id2label={0: "cat", 1: "dog", 2: "fox"})
    model = gs.load_model(tmp_path)
    wanted = processor()(images=CAT, return_tensors="pt")["pixel_values"].float()
    torch.testing.assert_close(model.judge(IMAGES, 255), module(wanted).logits)
    difference = (model.preprocessing(IMAGES, 255) - wanted).abs().mean()
    assert difference < 0.003 * (wanted.max() - wanted.min())
    assert model.labels.names == ("cat", "dog", "fox")


def test_a_processor_that_cannot_be_followed_must_be_stated(tmp_path):
    sizes = {"size": {"max_height": 64, "max_width": 64}, "pad_size": {"height": 64, "width": 64}}
    save_resnet(tmp_path, hf.DetrImageProcessor(**sizes))
    with pytest.raises(gs.InputError, match="cannot follow"):
        gs.load_model(tmp_path)
    assert gs.load_model(tmp_path, letterbox=64)(IMAGES).shape == (1, 2)


@pytest.mark.parametrize(
    ("problem", "task"),
    [("regression", "regression"), ("multi_label_classification", "multilabel")],
)
def test_the_configuration_tells_the_task(tmp_path, problem, task):
    save_resnet(tmp_path, problem_type=problem, num_labels=3)
    assert gs.load_model(f"hf:{tmp_path}").task == task


def test_a_segmenter_gives_its_maps(tmp_path):
    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    config = hf.SegformerConfig(**sizes, decoder_hidden_size=8, num_labels=3)
    module = hf.SegformerForSemanticSegmentation(config).eval()
    processor = hf.SegformerImageProcessor(size={"height": 64, "width": 96})
    module.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    model = gs.load_model(tmp_path)
    wanted = module(**processor(images=CAT, return_tensors="pt")).logits
    torch.testing.assert_close(model.judge(IMAGES, 255), wanted)
    assert model.task == "segmentation"


def test_the_origin_follows_the_processors_file(tmp_path):
    save_resnet(tmp_path)
    before = gs.load_model(tmp_path).origin
    assert gs.load_model(tmp_path).origin == before
    hf.ViTImageProcessor(size={"height": 21, "width": 30}).save_pretrained(tmp_path)
    assert gs.load_model(tmp_path).origin != before


def test_code_in_the_folder_is_not_run(tmp_path):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(gs.InputError, match="runs no code"):
        gs.load_model(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_backbone_gives_its_embedding_and_is_no_classifier(tmp_path):
    backbone = save_resnet(tmp_path).resnet
    of_classifier = gs.load_model(tmp_path, task="embedding")
    backbone.save_pretrained(tmp_path)
    for model in (of_classifier, gs.load_model(tmp_path)):
        wanted = backbone(model.preprocessing(IMAGES)).pooler_output.flatten(1)
        torch.testing.assert_close(model(IMAGES), wanted)
        assert model.task == "embedding"
    for stated in ({"task": "classification"}, {"labels": ["a", "b"]}):
        with pytest.raises(gs.InputError, match="gives an embedding"):
            gs.load_model(tmp_path, **stated)
    with pytest.raises(gs.InputError, match="Only a zero-shot model"):
        gs.load_model(tmp_path, prompts=["a", "b"])


def test_a_pooler_without_weights_is_not_used(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = hf.ViTConfig(**sizes, num_hidden_layers=1, image_size=32)
    backbone = hf.ViTModel(config, add_pooling_layer=False).eval()
    backbone.save_pretrained(tmp_path)
    hf.ViTImageProcessor(size=32).save_pretrained(tmp_path)
    model, averaged = gs.load_model(tmp_path), gs.load_model(tmp_path, pooling="mean")
    tokens = backbone(model.preprocessing(IMAGES)).last_hidden_state
    torch.testing.assert_close(model(IMAGES), tokens[:, 0])
    torch.testing.assert_close(averaged(IMAGES), tokens.mean(1))


def test_values_are_measured_where_the_processors_settings_do_not_tell_them(tmp_path):
    config = {"input_size": [3, 32, 32], "crop_pct": 0.5, "mean": [0.4] * 3, "std": [0.2] * 3}
    wrapped = hf.TimmWrapperConfig(architecture="test_resnet", pretrained_cfg=config, num_labels=3)
    hf.TimmWrapperForImageClassification(wrapped).save_pretrained(tmp_path)
    with pytest.raises(gs.InputError, match="cannot follow"):
        gs.load_model(tmp_path)
    steps = gs.load_model(tmp_path, resize=64, crop=32).preprocessing
    assert steps.exactly(torch.full((1, 3, 40, 60), 0.8), 255) == pytest.approx(2, abs=1e-3)


def test_a_stated_size_is_not_enough_where_the_values_cannot_be_followed(tmp_path, monkeypatch):
    save_resnet(tmp_path)
    monkeypatch.setattr(
        "gapsight.models.hugging_face._Processed.__call__", lambda _, one: to_tensor(one) ** 2
    )
    with pytest.raises(gs.InputError, match="`mean` and `std`"):
        gs.load_model(tmp_path, resize=20)
    assert gs.load_model(tmp_path, resize=20, mean=0.5, std=0.5)(IMAGES).shape == (1, 2)


def test_the_weights_that_save_pretrained_writes_load(tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8, "image_size": 32}
    nets = {
        name: hf.ViTForImageClassification(hf.ViTConfig(num_hidden_layers=layers, **sizes))
        for name, layers in (("base", 1), ("tuned", 1), ("deeper", 2))
    }
    for name, net in nets.items():
        net.save_pretrained(tmp_path / name)
    hf.ViTImageProcessor(size=32).save_pretrained(tmp_path / "base")
    model = gs.load_model(tmp_path / "base", weights=tmp_path / "tuned/model.safetensors")
    torch.testing.assert_close(model.module.state_dict(), nets["tuned"].state_dict())
    with pytest.raises(gs.InputError, match="do not fit"):
        gs.load_model(tmp_path / "base", weights=tmp_path / "deeper/model.safetensors")


def test_a_live_module_declares_its_task():
    config = hf.ResNetConfig(
        embedding_size=4, hidden_sizes=[8], depths=[1], problem_type="multi_label_classification"
    )
    model = gs.load_model(hf.ResNetForImageClassification(config))
    assert model.task == "multilabel"
    assert not any(part.guessed for part in model.reading)
