"""CLIP and SigLIP with random weights, against transformers' own forward pass."""

import pytest
import torch
import torch.nn.functional as F
import transformers as hf
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import gapsight as gs
from support.small import noise_images, run_check

IMAGES = noise_images(2)
WORDS = ["<pad>", "<unk>", "a", "photo", "of", "cat", "wild", "dog", "This", "is", ".", "</s>"]
TEXTS = ["a cat", "a photo of a wild dog"]


def saved(folder, family):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    sizes["num_hidden_layers"] = 1
    text = {"vocab_size": 12, "max_position_embeddings": 10, "bos_token_id": 1, "eos_token_id": 11}
    vision = {"image_size": 16, "patch_size": 8}
    config = getattr(hf, f"{family}Config")(text_config=sizes | text, vision_config=sizes | vision)
    torch.manual_seed(0)
    module = getattr(hf, f"{family}Model")(config).eval()
    for name, parameter in module.named_parameters():
        if name.startswith("logit_"):
            parameter.data.fill_(1.5)
    words = Tokenizer(models.WordLevel({word: k for k, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 11)])
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>")
    processor = hf.ViTImageProcessor(size=16)
    for part in (module, tokenizer, processor):
        part.save_pretrained(folder)

    def peer(texts):
        padding = {"padding": "max_length", "max_length": 10} if family == "Siglip" else {}
        tokens = hf.AutoTokenizer.from_pretrained(folder)(
            texts, return_tensors="pt", **({"padding": True} | padding)
        )
        pixels = gs.load_model(folder).preprocessing(IMAGES)
        return module(pixel_values=pixels, **tokens)

    return folder, peer


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("clip"), "CLIP")


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("siglip"), "Siglip")


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_logits_and_embeddings_are_the_models_own(request, family):
    folder, peer = request.getfixturevalue(family)
    wanted, model, bare = peer(TEXTS), gs.load_model(folder, prompts=TEXTS), gs.load_model(folder)
    torch.testing.assert_close(model(IMAGES), wanted.logits_per_image)
    torch.testing.assert_close(F.normalize(bare(IMAGES)), wanted.image_embeds)
    assert (model.task, list(model.labels.names), bare.task) == (
        "classification",
        TEXTS,
        "embedding",
    )


@pytest.mark.parametrize(
    ("stated", "texts"),
    [
        ({"prompts": {"cat": TEXTS[0], "wild_dog": [TEXTS[1]]}}, TEXTS),
        ({"prompts": TEXTS, "labels": ["cat", "wild_dog"]}, TEXTS),
        ({"prompts": "a {}", "labels": ["cat", "wild_dog"]}, ["a cat", "a wild dog"]),
        (
            {"labels": ["cat", "wild_dog"]},
            ["This is a photo of cat.", "This is a photo of wild dog."],
        ),
    ],
)
def test_the_ways_to_write_prompts(siglip, stated, texts):
    model = gs.load_model(siglip[0], task="multilabel", **stated)
    torch.testing.assert_close(model(IMAGES), siglip[1](texts).logits_per_image)
    assert model.labels.names == ("cat", "wild_dog")
    assert any(one.about == "prompts" for one in model.reading) == ("prompts" not in stated)


def test_several_templates_are_averaged(clip):
    wanted = clip[1](["a cat", "photo of cat", "a dog", "photo of dog"])
    classes = F.normalize(wanted.text_embeds.view(2, 2, -1).mean(1))
    model = gs.load_model(clip[0], prompts=["a {}", "photo of {}"], labels=["cat", "dog"])
    similarities = wanted.image_embeds @ classes.T
    torch.testing.assert_close(model(IMAGES), similarities * torch.tensor(1.5).exp())


@pytest.mark.parametrize(
    ("stated", "said"),
    [
        ({"prompts": "a {}"}, "List those"),
        ({"prompts": TEXTS, "labels": ["cat"]}, "2 prompts for 1 labels"),
        ({"prompts": ["a cat", "a " * 10]}, "11 tokens, and the model reads 10"),
        ({"prompts": TEXTS, "task": "multilabel"}, "only ranks"),
        ({"prompts": "a cat"}, "only ranks"),
        ({"prompts": {}}, "template in quotes"),
        ({"task": "classification"}, "needs `prompts`"),
    ],
)
def test_prompts_that_cannot_work_are_refused(clip, stated, said):
    with pytest.raises(gs.InputError, match=said):
        gs.load_model(clip[0], **stated)


def test_other_prompts_are_other_work_and_saved_weights_keep_the_prompts(clip, tmp_path):
    keys = []
    for dog in ("a dog", "a wild dog"):
        model = {"source": clip[0], "prompts": {"cat": "a cat", "dog": dog}}
        run_check(model, IMAGES, tmp_path / "run", change="hue", search={"steps": 2})
        keys.append([unit.name for unit in (tmp_path / "run/store/units").iterdir()])
    assert keys[0] != keys[1]
    tuned = gs.load_model(clip[0], prompts=TEXTS)
    tuned.module.dual_encoder.logit_scale.zero_()
    save_file(tuned.module.state_dict(), file := tmp_path / "tuned.safetensors")
    again = gs.load_model(clip[0], prompts=TEXTS[::-1], weights=file)
    torch.testing.assert_close(again(IMAGES), tuned(IMAGES).flip(1))
