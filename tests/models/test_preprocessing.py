import pytest
import torch
from PIL import Image
from skimage import data
from torchvision import transforms as T

from gapsight.models.preprocessing import Preprocessing
from gapsight.models.resampling import Axis, resample

CAT = Image.fromarray(data.chelsea())


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize(
    ("resize", "crop"), [(235, (224, 224)), (150, None), ((90, 500), (101, 70))]
)
@pytest.mark.parametrize("picture", [CAT, CAT.rotate(90, expand=True)], ids=["wide", "tall"])
def test_the_copy_and_the_real_way_both_match_torchvision(picture, resize, crop, interpolation):
    steps = [
        T.Resize(resize, T.InterpolationMode(interpolation)),
        T.CenterCrop(crop) if crop else None,
    ]
    expected = T.Compose([*filter(None, steps), T.ToTensor()])(picture)
    ours, images = (
        Preprocessing(resize, crop, interpolation=interpolation),
        T.ToTensor()(picture)[None],
    )

    assert torch.equal(ours.exactly(images, 255)[0], expected)
    levels_off = ((ours(images, 255)[0] - expected) * 255).round().abs()
    assert levels_off.max() <= 2
    # When it squashes an image, Pillow may take the rows first, and so round differently.
    assert (levels_off > 0).float().mean() < (0.003 if isinstance(resize, int) else 0.25)


def test_the_gradient_is_that_of_torchs_antialiased_resize():
    generator = torch.Generator().manual_seed(0)
    images = torch.rand(2, 3, 170, 230, generator=generator).requires_grad_()
    weights = torch.rand(2, 3, 60, 100, generator=generator)
    ours = resample(images, Axis(170, 80, 10, 60, "bicubic"), Axis(230, 120, 5, 100, "bicubic"))
    theirs = torch.nn.functional.interpolate(images, (80, 120), mode="bicubic", antialias=True)
    slopes = [
        torch.autograd.grad(out, images, weights)[0] for out in (ours, theirs[..., 10:70, 5:105])
    ]
    torch.testing.assert_close(*slopes, atol=1e-4, rtol=0)


def test_the_frame_is_what_the_crop_keeps():
    assert Preprocessing(100, (50, 50)).frame((200, 400)) == (150, 50, 250, 150)
