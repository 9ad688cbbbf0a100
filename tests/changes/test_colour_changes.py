import colorsys

import pytest
import torch

from gapsight.changes import Hue, Pixels, Repaint, Scene
from support.small import noise_images, samples_of


def scene_of(images):
    return Scene.of(samples_of(images), range(len(images)))


@pytest.mark.parametrize("turn", [-170.0, 35.0, 120.0])
def test_hue_matches_the_standard_library(turn):
    images = noise_images(1)
    turned = Hue().render(scene_of(images), {"turn": torch.tensor([turn])}).images
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in images[0].flatten(1).T.tolist()]
    expected = torch.tensor([colorsys.hsv_to_rgb((h + turn / 360) % 1, s, v) for h, s, v in hsv])
    torch.testing.assert_close(turned[0].flatten(1).T, expected, atol=1e-5, rtol=0)


def test_repaint_gives_one_hue_and_keeps_the_order_of_tones():
    ramp = torch.linspace(0, 1, 18).expand(1, 3, 12, 18)
    params = {"hue": 220.0, "saturation": 0.7, "lightness": 0.4, "coat": 1.0}
    painted = Repaint().render(scene_of(ramp), {k: torch.tensor([v]) for k, v in params.items()})
    hls = torch.tensor(
        [colorsys.rgb_to_hls(*pixel) for pixel in painted.images[0, :, 0].T.tolist()]
    )
    assert hls[:, 0].tolist() == pytest.approx([220 / 360] * 18, abs=1e-3)
    assert (hls[:, 1].diff() > 0).all()
    assert painted.images[0, :, 0, -1].min() > 0.9, "the highlight stays white"


def test_rounding_never_crosses_epsilon():
    scene, change = scene_of(noise_images()), Pixels(channels="rb", epsilon=0.01)
    space = change.space(scene)
    changed = change.apply(scene, space.unpack(space.bounds(4, torch.device("cpu")).upper)).images
    assert ((changed - scene.images).amax((0, 2, 3)) * 255).round().tolist() == [2, 0, 2]
    assert change.permits(scene.images[0], changed[0])
    assert not change.permits(scene.images[0], changed[0] + 0.01)
