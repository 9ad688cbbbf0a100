import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from skimage import exposure

from gapsight.changes import Background, Change, Fog, Lighting
from gapsight.core.errors import InputError
from support.changing import as_array, box_mask, image_after, photo, words_for

OUTSIDE = 1 - box_mask((75, 113), 30, 20, 80, 60)


def test_a_stop_doubles_the_light():
    dim = photo() * 0.6
    torch.testing.assert_close(
        image_after("lighting", dim, exposure=1) ** 2.2, 2 * dim**2.2, atol=0.005, rtol=0
    )


def test_contrast_matches_pillow_and_gamma_scikit_image():
    pixels = as_array(photo())
    peers = {
        "contrast": np.array(ImageEnhance.Contrast(Image.fromarray(pixels)).enhance(0.85)),
        "gamma": exposure.adjust_gamma(pixels, 0.85),
    }
    for name, expected in peers.items():
        found = as_array(image_after("lighting", photo(), **{name: 0.85}))
        assert np.abs(found.astype(int) - expected).max() <= 1


def test_colour_temperature_follows_plancks_law():
    def planck(kelvin):
        return 1 / np.expm1(1.4388e7 / (np.array([610, 550, 465]) * kelvin))

    gains = planck(1e6 / (1e6 / 6500 + 40)) / planck(6500)
    warm = image_after("lighting", torch.full((3, 2, 3), 0.6), temperature=40)[:, 0, 0]
    assert warm.tolist() == pytest.approx(0.6 * (gains / gains[1]) ** (1 / 2.2), abs=0.005)


def test_words_leave_out_what_is_nil():
    light = {"lighting.exposure": np.log2(0.8), "lighting.contrast": 1, "lighting.temperature": 0}
    values = {"hue.turn": 140, "blur.sigma": 0, **light}
    assert words_for(["hue", "blur", "lighting"], **values) == "hue +140°, 20% darker"


def test_phrases_follow_the_bounds():
    assert Fog().phrase == "Light fog"
    assert Fog(density=0.9).phrase == "Fog of up to 90% density"
    assert Lighting(exposure=0, contrast=0, gamma=0).phrase == "A change of colour temperature"


def test_a_shadow_darkens_one_side_by_its_bound():
    shaded = image_after("shadow", torch.ones(3, 40, 60), darkness=0.4, direction=0)[0]
    assert (shaded[:, :3] > 0.99).all()
    assert shaded[:, -3:].flatten().tolist() == pytest.approx([0.6] * 120, abs=0.005)


def test_fog_takes_no_more_contrast_than_it_says():
    black, white = (image_after("fog", torch.full((3, 40, 60), v), density=0.5) for v in (0.0, 1.0))
    lost = 1 - (white - black)
    assert 0.4 < lost.max() <= 0.505
    assert lost[:, :10].mean() > lost[:, -10:].mean() > 0.2


@pytest.mark.parametrize("weather", ["rain", "snow"])
@pytest.mark.parametrize("size", [(24, 32), (224, 300), (480, 640)])
def test_drops_show_at_any_size_and_hide_little(weather, size):
    image = image_after(weather, torch.zeros(1, *size), intensity=0.5)
    drops = image - image.min()
    assert drops.max() > 0.15
    assert (drops > 0.3).float().mean() < 0.05


@pytest.mark.parametrize("slant", [-20, 20])
def test_rain_falls_at_its_slant(slant):
    image = image_after("rain", torch.zeros(1, 200, 300), intensity=0.5, slant=slant)[0]
    image -= image.mean()
    likeness = [(image * image.roll((5, right), (0, 1))).sum() for right in range(-4, 5)]
    assert np.argmax(likeness) - 4 == round(5 * np.tan(np.radians(slant)))


def test_a_plain_background_has_the_stated_colour():
    image = image_after("background", photo(), OUTSIDE, hue=240, saturation=0.5, cover=1)
    assert as_array(image)[0, 0].tolist() == [64, 64, 191]


@pytest.mark.parametrize("grey", [0.1, 0.5, 0.9])
def test_a_plain_background_never_swallows_the_object(grey):
    flat = torch.full((3, 75, 113), grey)
    image = image_after("background", flat, OUTSIDE, saturation=0, lightness=grey, cover=1)
    assert abs(float(image[0, 0, 0]) - grey) == pytest.approx(0.15, abs=0.005)


def test_a_blurred_background_takes_no_halo_from_the_object():
    change, bright_object = {"kind": "background", "blur": "5%"}, (1 - OUTSIDE)[None]
    assert (image_after(change, bright_object, OUTSIDE, blur=0.05) * OUTSIDE).max() <= 1 / 255
    edges = [
        image.diff()[:, :15].abs().mean()
        for image in (photo(), image_after(change, photo(), OUTSIDE, blur=0.05))
    ]
    assert edges[1] < edges[0] / 4


def test_a_background_picture_is_fitted_not_stretched(tmp_path):
    picture = Image.fromarray(as_array(photo())).resize((226, 300))
    picture.save(tmp_path / "wall.png")
    image = image_after(Background(folder=tmp_path), torch.zeros(3, 75, 113), OUTSIDE, cover=1)
    expected = np.array(ImageOps.fit(picture, (113, 75), Image.BILINEAR))
    assert np.abs(as_array(image).astype(int) - expected)[1:20].max() <= 2


def test_a_folder_is_read_afresh_and_refused_if_unusable(tmp_path):
    change = Background(folder=tmp_path)
    with pytest.raises(InputError, match="no images"):
        change.check()
    for colour in (10, 200):
        Image.new("L", (9, 6), colour).save(tmp_path / "wall.png")
        change.check()
        assert as_array(image_after(change, photo(), OUTSIDE, cover=1))[0, 0, 0] == colour
    (tmp_path / "broken.jpg").write_text("no picture")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        change.check()


def test_what_erases_needs_a_region_even_when_composed():
    assert Change.parse(["fog", ["background"]]).needs_region
    assert not Change.parse(["fog", "rain"]).needs_region


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"kind": "lighting", "exposure": 0, "contrast": 0, "gamma": 0, "temperature": 0}, "Raise"),
        ({"kind": "background", "blur": "2%", "folder": "."}, "not both"),
        ({"kind": "noise", "sigma": 8}, "8/255"),
        (["fog", "rian"], "Did you mean 'rain'"),
        ([], "at least 1"),
    ],
)
def test_mistakes_are_refused(stated, message):
    with pytest.raises(ValueError, match=message):
        Change.parse(stated)
