"""The preset `imagenet-c`, against the package that defines it."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import gapsight as gs
from gapsight.checks.sweep.corruptions import ALEXNET_ERRORS, seed_of
from gapsight.checks.sweep.series import Source
from gapsight.models.imagenet import imagenet_labels
from support.small import noise_images, samples_of
from support.sweeps import sweep


@pytest.fixture(autouse=True)
def package():
    return pytest.importorskip("imagecorruptions")


class Spread(nn.Module):
    """One of ImageNet's classes, by how far the image's values spread."""

    def forward(self, images):
        return -((images.std((1, 2, 3))[:, None] * 10 - torch.arange(1000)) ** 2)


def model():
    names = list(imagenet_labels().names)
    return gs.load_model(Spread(), labels=names, resize=40, crop=36)


def test_the_preset_is_the_packages_on_the_models_crop(package):
    images, labels = noise_images(2, 40, 60) * torch.tensor([1, 0.7]).view(2, 1, 1, 1), [3, 2]
    images, state = (images * 255).round() / 255, np.random.get_state()[1].copy()
    data = {"images": images, "labels": labels}
    result, folder = sweep(model(), data, corruptions="imagenet-c", keep_images=True)
    assert (np.random.get_state()[1] == state).all(), "the user's generator is left alone"
    assert [curve.change for curve in result.curves] == package.get_corruption_names()

    right = np.zeros((15, 5, 2))
    for (number, level, row), _ in np.ndenumerate(right):
        name, crop = package.get_corruption_names()[number], images[row, :, 2:38, 12:48]
        np.random.seed(seed := seed_of(Source(samples_of(images)[row], None, 0), 0, name))
        extra = {"seed": seed} if name in ("impulse_noise", "glass_blur") else {}
        pixels = (crop * 255).round().byte().permute(1, 2, 0).numpy()
        theirs = package.corrupt(pixels, level + 1, name, **extra)
        ours = np.asarray(Image.open(folder / f"images/check/{name}/{level + 1}/{row}.png"))
        assert (ours == theirs).all(), (name, level)
        said = Spread()(torch.tensor(theirs).permute(2, 0, 1)[None] / 255).argmax()
        right[number, level, row] = said == labels[row]
    assert result.clean["accuracy"] == 1
    assert 0 < right.mean() < 1
    assert (result.mpc, result.rpc) == pytest.approx((right.mean(),) * 2, abs=1e-6)
    errors = (1 - right.mean((1, 2))) / list(ALEXNET_ERRORS.values())
    assert result.mce == pytest.approx(errors.mean(), abs=1e-5)


def test_pictures_do_not_depend_on_batch_neighbours_or_worker(tmp_path):
    (tmp_path / "model.py").write_text(
        "def means(images):\n    return images.mean((2, 3)) * 9 - 4\n"
    )
    np.save(tmp_path / "images.npy", noise_images(3, 36, 40).numpy())

    def pictures(name, limit, **options):
        names = ["shot_noise", "impulse_noise", "frost"]
        check = gs.Sweep(name="c", corruptions=names, levels=2, keep_images=True)
        data = {"images": tmp_path / "images.npy", "limit": limit}
        suite = gs.Suite(model=f"{tmp_path}/model.py:means", data=data, checks=[check])
        result = gs.run(suite, tmp_path / name, **options)["c"]
        assert result.mce is None
        files = (tmp_path / name / "images").rglob("[01].png")
        return {file.relative_to(tmp_path / name): file.read_bytes() for file in files}

    here = pictures("here", 3)
    assert len(set(here.values())) == 12
    assert pictures("apart", 2, batch_size=1, workers=1) == here


def test_images_too_small_for_the_package_are_refused():
    with pytest.raises(gs.InputError, match="at least 32 × 32"):
        sweep(Spread(), {"images": noise_images(1, 28, 40)}, corruptions="imagenet-c")
