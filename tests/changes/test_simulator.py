import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import gapsight as gs
from gapsight.changes import Change, Simulator
from gapsight.core.errors import InputError
from support.changing import as_array, image_after, photo
from support.small import StrongestChannel, flat_images, run_check

EXAMPLE = Path(__file__).parents[2] / "examples/simulator"
GAIN = {"gain": {"range": [0, 1], "unchanged": 0}}


def test_a_search_finds_the_one_setting_that_fails():
    calls = []

    def lamp(image, power, bulbs, colour, sample):
        calls.append((power, bulbs, colour, sample))
        image[["red", "green", "blue"].index(colour)] += power * bulbs * (colour != "green")
        return image

    parameters = {
        "power": [0.0, 0.2],
        "bulbs": {"range": [1, 3], "whole": True},
        "colour": ["red", "green", "blue"],
    }
    change = Simulator(function=lamp, parameters=parameters)
    result, _ = run_check(StrongestChannel(), flat_images([0.6, 0.1, 0.15], 1), change=change)
    (finding,) = result.findings
    assert finding.verdict == "gap"
    assert "bulbs 3, colour blue" in finding.model_dump_json()
    assert {bulbs for _, bulbs, _, _ in calls} == {1, 2, 3}
    assert all(0 <= p <= 0.2 and type(b) is int and name == "0" for p, b, _, name in calls)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image,
        lambda image: image.double().numpy(),
        as_array,
        lambda image: as_array(image).astype(np.uint16) * 257,
        lambda image: Image.fromarray(as_array(image)).convert("RGBA"),
    ],
)
def test_any_usual_image_may_be_returned(convert):
    change = Simulator(function=lambda image, gain: convert(image.flip(2)), parameters=GAIN)
    assert torch.equal(image_after(change, photo(), gain=1), photo().flip(2))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image, gain: None, "NoneType is no image"),
        (lambda image, gain: image[:, :9], "9 rows and 113 columns.*75 and 113"),
        (lambda image, gain: image * 255, "from 0 to 1"),
        (lambda image, gain: image * torch.nan, "NaN"),
        (lambda image, gain: 1 / 0, r"given '0' and gain 0\.5, failed \(ZeroDivisionError"),
    ],
)
def test_a_bad_function_is_explained(function, message):
    with pytest.raises(InputError, match=message):
        image_after(Simulator(function=function, parameters=GAIN), photo(), gain=0.5)


def test_arguments_that_do_not_match_are_refused_before_any_work():
    with pytest.raises(InputError, match="must take the image, then gain by name"):
        Simulator(function=lambda image, gian: image, parameters=GAIN).check()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"parameters": {f"p{k}": [0, 1] for k in range(33)}}, "1 to 32 parameters, not 33"),
        ({"parameters": {"a": [1, 0]}}, "low end first"),
        ({"parameters": {"a": {"range": [0, 1], "unchanged": 2}}}, "from 0 to 1"),
        ({"parameters": {"a": {"range": [0, 1.5], "whole": True}}}, "whole numbers"),
        ({"parameters": {"a": {"choices": ["x"], "unchanged": "y"}}}, "one of the choices"),
        ({"parameters": {"a": {}}}, "Give either"),
        ({"paramters": GAIN}, "Did you mean 'parameters'"),
    ],
)
def test_mistakes_in_the_parameters_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        Change.parse({"kind": "simulator", "function": print, **fields})


def test_the_example_states_every_sort_of_parameter():
    (check,) = gs.load_suite(EXAMPLE / "suite.yaml").checks
    sorts = {(bool(one.choices), one.whole) for one in check.change.declared.values()}
    assert sorts == {(False, False), (False, True), (True, False)}


def test_the_examples_sample_is_its_render_at_the_unchanged_values():
    pytest.importorskip("mitsuba")
    render = runpy.run_path(EXAMPLE / "studio.py")["render"]
    (check,) = gs.load_suite(EXAMPLE / "suite.yaml").checks
    sample = torch.from_numpy(render(np.empty((30, 40)))).permute(2, 0, 1) / 255
    nudged, turned = (image_after(check.change, sample, azimuth=by) for by in (1e-3, 50))
    assert (nudged - sample).abs().mean() < 0.002 < (turned - sample).abs().mean() / 4
