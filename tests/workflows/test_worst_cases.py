import pytest
import torch
import torch.nn.functional as F

import gapsight as gs
from support.small import StrongestChannel, flat_images
from support.tinted import Tinted, tinted_images

HUE = gs.Invariance(name="hue", change="hue")


def test_each_image_becomes_one_that_the_model_gets_wrong_and_the_model_is_left_alone():
    module, (images, labels) = Tinted().train(), tinted_images(6)
    with torch.no_grad():
        worst = gs.WorstCases(module, HUE)(images, labels)
    assert (worst.shape, worst.requires_grad, module.training) == (images.shape, False, True)
    assert (module.norm.num_batches_tracked, module.head.weight.grad) == (0, None)
    assert torch.equal(module.eval()(worst).argmax(1), 1 - labels)


def test_it_reaches_the_closed_form_and_follows_the_model_as_it_changes():
    module, images = StrongestChannel(), flat_images((0.6, 0.4, 0.4))
    check = gs.Invariance(name="noise", change={"kind": "pixels", "epsilon": "8/255"})
    transform, step = gs.WorstCases(module, check), torch.tensor([-8, 8, 8]).view(3, 1, 1) / 255
    torch.testing.assert_close(transform(images, [0, 0]), images + step)
    module.gain.data *= -1
    torch.testing.assert_close(transform(images, [0, 0]), images - step)


def test_a_group_of_expected_classes_is_not_told_apart():
    images = flat_images((0.8, 0.2, 0.2))
    check = gs.Invariance(name="hue", change="hue", expect={"kind": "stays_in", "classes": [0, 1]})
    worst = gs.WorstCases(StrongestChannel(), check)(images, [0, 0])
    assert worst.mean((2, 3)).argmax(1).tolist() == [2, 2]


def test_masks_confine_it_and_an_empty_one_leaves_the_image():
    (images, labels), masks = tinted_images(2), torch.zeros(2, 6, 8)
    masks[0, :, :3] = 1
    check = gs.Invariance(name="part", change="hue", region="part")
    for given in (masks, {"part": masks}):
        worst = gs.WorstCases(Tinted(), check)(images, labels, given)
        assert torch.equal((worst != images).any(1), masks.bool())
    with pytest.raises(gs.InputError, match="no mask 'part'"):
        gs.WorstCases(Tinted(), check)(images, labels)


def test_every_call_draws_anew_and_a_seed_repeats_them():
    images, labels = tinted_images(4)
    checks = [HUE, gs.Invariance(name="noise", change="noise")]
    a, b, c = (gs.WorstCases(Tinted(), checks, steps=2, seed=seed) for seed in (0, 0, 1))
    first = a(images, labels)
    assert torch.equal(b(images, labels), first)
    assert not torch.equal(a(images, labels), first)
    assert not torch.equal(c(images, labels), first)


def test_a_users_own_loop_repairs_the_model():
    module, (images, labels) = Tinted(), tinted_images(8)
    module.norm.eval(), module.drop.eval()
    transform, optimiser = gs.WorstCases(module, HUE), torch.optim.Adam(module.parameters(), 3e-3)
    for _ in range(25):
        optimiser.zero_grad()
        F.cross_entropy(module(transform(images, labels)), labels).backward()
        optimiser.step()
    assert torch.equal(module(images.roll(1, 1)).argmax(1), labels)


def test_normalised_images_and_wrong_labels_are_refused():
    transform, (images, labels) = gs.WorstCases(Tinted(), HUE), tinted_images(2)
    with pytest.raises(gs.InputError, match="Normalise them afterwards"):
        transform(images - 0.5, labels)
    with pytest.raises(gs.InputError, match="no class 5"):
        transform(images, [0, 5])
    with pytest.raises(gs.InputError, match="1 labels for 2 images"):
        transform(images, [0])
