"""The experiment of Vietz et al., on three real cars."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import gapsight as gs
from support.small import run_check, verdicts

STREET_SIGN = 919


@pytest.fixture(scope="module")
def on_cars(reference_data):
    model = gs.load_model("timm:resnet18.a1_in1k")
    cars = gs.load_data(
        reference_data / "cars/photos", masks={"paint": reference_data / "cars/paint"}
    )
    expect = {"kind": "stays_in", "classes": "vehicle"}
    return lambda **check: run_check(model, cars, region="paint", expect=expect, **check)


def test_red_paint_pixels_make_a_street_sign_in_15_steps(on_cars, reference_data):
    search = {"kind": "gradient", "steps": 15, "target": "street sign", "until": 0.99}
    change, evidence = {"kind": "pixels", "channels": "r"}, {"shrink": False}
    result, folder = on_cars(change=change, search=search, evidence=evidence)
    assert [finding.grade for finding in result.findings] == ["fragile"] * 3
    assert [finding.evidence.control.about_region for finding in result.findings] == [False] * 3

    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    for finding in result.findings:
        saved = Image.open(folder / finding.image)
        with torch.no_grad():
            assert network(transform(saved)[None]).softmax(1)[0, STREET_SIGN] >= 0.99
        assert finding.queries <= 15
        photo = np.array(Image.open(reference_data / "cars/photos" / finding.sample))
        paint = np.array(
            Image.open(reference_data / "cars/paint" / finding.sample.replace("jpg", "png"))
        )
        differs = np.array(saved) != photo
        assert not differs[..., 1:].any()
        assert not differs[paint == 0].any()


def test_real_repaints_find_no_gap(on_cars):
    assert verdicts(on_cars(change="repaint")[0]) == ["no_gap_found"] * 3
