import pytest
import torch
import torchvision
from torchvision.transforms.functional import to_pil_image

import gapsight as gs
from support.small import noise_images

IMAGES = noise_images()


def leads(images):
    return (images - 0.5) * 8


@pytest.mark.parametrize(
    "form",
    [
        lambda maps: maps,
        lambda maps: {"out": maps, "aux": -maps},
        lambda maps: maps.softmax(1),
        lambda maps: maps.softmax(1).permute(0, 2, 3, 1).numpy(),
    ],
)
def test_a_segmenter_may_give_logits_or_probabilities_in_either_layout(form):
    model = gs.load_model(lambda images: form(leads(images)), task="segmentation")
    torch.testing.assert_close(model(IMAGES).softmax(1), leads(IMAGES).softmax(1))


@pytest.mark.parametrize("form", [lambda m: m[:, :1], lambda m: m[:, 0].sigmoid()])
def test_one_map_is_a_class_against_the_background(form):
    model = gs.load_model(lambda images: form(leads(images)), task="segmentation", labels=["road"])
    torch.testing.assert_close(model(IMAGES).softmax(1)[:, 1], leads(IMAGES)[:, 0].sigmoid())
    assert model.labels.names == ("background", "road")


def test_a_map_of_class_numbers_needs_the_labels():
    def numbers(images):
        return images.argmax(1)

    model = gs.load_model(numbers, task="segmentation", labels=["r", "g", "b"])
    assert torch.equal(model(IMAGES).argmax(1), IMAGES.argmax(1))
    with pytest.raises(gs.InputError, match="List all its classes"):
        gs.load_model(numbers, task="segmentation")(IMAGES)


def test_maps_are_not_taken_for_a_classifiers_scores():
    with pytest.raises(gs.InputError, match="state its `task`"):
        gs.load_model(leads)(IMAGES)


@pytest.mark.parametrize("form", [lambda odds: odds, torch.sigmoid])
def test_multi_label_scores_are_independent(form):
    model = gs.load_model(lambda images: form(images.mean((2, 3))), task="multilabel")
    torch.testing.assert_close(model(IMAGES), IMAGES.mean((2, 3)))


def test_one_logit_takes_one_label():
    model = gs.load_model(lambda images: images.mean((1, 2, 3)), labels=["defect"])
    torch.testing.assert_close(model(IMAGES).softmax(1)[:, 1], IMAGES.mean((1, 2, 3)).sigmoid())
    assert model.labels.names == ("not defect", "defect")


def test_a_torchvision_segmenter_brings_its_preprocessing_and_labels(tmp_path):
    name = "lraspp_mobilenet_v3_large"
    module = torchvision.models.get_model(name, weights_backbone=None).eval()
    torch.save(module.state_dict(), tmp_path / "w.pt")
    model = gs.load_model(f"torchvision:{name}", weights=tmp_path / "w.pt")
    transform = torchvision.models.get_model_weights(name).DEFAULT.transforms()
    with torch.no_grad():
        wanted = module(transform(to_pil_image(IMAGES[0]))[None])["out"]
    torch.testing.assert_close(model.judge(IMAGES[:1], 255), wanted)
    assert (model.task, model.labels.find("car")) == ("segmentation", [7])


@pytest.mark.parametrize(
    "form",
    [
        lambda numbers: numbers,
        lambda numbers: numbers[:, None].int().numpy(),
        lambda numbers: numbers.tolist(),
        lambda numbers: numbers.float(),
        lambda numbers: {"output": numbers},
    ],
)
def test_class_numbers_are_not_taken_for_one_logit(form):
    model = gs.load_model(lambda images: form(images.mean((2, 3)).argmax(1) + 1))
    with pytest.raises(gs.InputError, match="one whole number for each image"):
        model(IMAGES)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda p: p.topk(2), "as after topk"),
        (lambda p: p.max(1, keepdim=True), "as after topk"),
        (lambda p: {"scores": p.amax(1), "labels": p.argmax(1)}, "as after topk"),
        (lambda p: {"label": p.argmax(1), "confidence": p.amax(1)}, "as after topk"),
    ],
)
def test_the_best_scores_alone_are_not_taken_for_all_classes(form, message):
    with pytest.raises(gs.InputError, match=message):
        gs.load_model(lambda images: form(images.mean((2, 3)).softmax(1)))(IMAGES)


def test_quantised_logits_are_read():
    def network(images):
        return {"logits": (images[:, :, 0, 0] * 100 - 50).char(), "embedding": images.mean((2, 3))}

    wanted = network(IMAGES)["logits"].float()
    assert torch.equal(gs.load_model(network)(IMAGES), wanted)
    one = gs.load_model(lambda images: network(images)["logits"][:, :1], outputs="logits")
    assert torch.equal(one(IMAGES).diff(), wanted[:, :1])


def many_classes(images):
    """Unsure of noise, and sure of class 0 for a flat image."""
    lead = 10 * (images.flatten(1).std(1, keepdim=True) == 0)
    return torch.nn.functional.pad(lead.float(), (0, 599)).softmax(1)


@pytest.mark.parametrize("form", [lambda p: p * 100, lambda p: p.round(decimals=3)])
def test_percent_and_rounded_probabilities_are_not_taken_for_logits(form):
    model, flat = gs.load_model(lambda images: form(many_classes(images))), IMAGES * 0
    assert model(flat).softmax(1)[:, 0] == pytest.approx(many_classes(flat)[:, 0], abs=0.03)


def test_probabilities_that_all_round_to_zero_are_no_answer():
    model = gs.load_model(lambda images: many_classes(images).round(decimals=2))
    assert model(IMAGES).isnan().all()
    assert model(IMAGES * 0).isfinite().all()


def test_scores_are_preferred_to_the_class_number_beside_them():
    def both(images):
        scores = images.mean((2, 3)).softmax(1)
        return {"output": scores.argmax(1), "probabilities": scores}

    torch.testing.assert_close(gs.load_model(both)(IMAGES).exp(), both(IMAGES)["probabilities"])


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize(
    ("task", "network"),
    [
        ("classification", lambda images: leads(images).mean((2, 3))),
        ("classification", lambda images: leads(images).mean((1, 2, 3))[:, None]),
        ("regression", lambda images: images.mean((2, 3))),
        ("segmentation", leads),
    ],
)
def test_a_final_squeeze_changes_nothing(task, network, batch):
    squeezed = gs.load_model(lambda images: network(images).squeeze(), task=task, batch=batch)
    for images in (IMAGES[:1], IMAGES):
        torch.testing.assert_close(squeezed(images), gs.load_model(network, task=task)(images))
