"""What decides whether stored work may be reused follows everything that matters."""

import numpy as np
import pytest

import gapsight as gs
from gapsight.models import ModelSpec
from support.small import flat_images, noise_images, run_check, verdicts

BUILDER = "from support.small import small_cnn\ndef build():\n    return small_cnn(classes=2)\n"
# Like most detectors, it says the same of noise whatever its weights are.
BLACK_BOX = """
import pathlib, numpy, torch
def build():
    least = float(numpy.load(pathlib.Path(__file__).with_name("least.npy")))
    def predict(images):
        red = (images[:, 0].mean((1, 2)) > least).float()
        return torch.stack([1 - red, red], 1)
    return predict
"""


@pytest.fixture
def builder(tmp_path):
    (tmp_path / "nets.py").write_text(BUILDER)
    return f"{tmp_path}/nets.py:build"


def test_options_on_a_loaded_model_count_in_its_origin(builder):
    loaded = gs.load_model(builder)
    first, again, swapped = (
        gs.load_model(loaded, labels=names).origin for names in (["a", "b"], ["a", "b"], ["b", "a"])
    )
    assert first == again != swapped


def test_options_beside_a_spec_are_not_dropped(builder):
    assert gs.load_model(ModelSpec(source=builder), labels=["a", "b"]).labels.names == ("a", "b")


def test_a_resize_on_a_loaded_model_replaces_its_letterbox(builder):
    model = gs.load_model(gs.load_model(builder, letterbox=32), resize=(10, 20))
    assert model.preprocessing(noise_images()).shape[2:] == (10, 20)


def test_weights_that_a_black_box_reads_for_itself_are_noticed(tmp_path):
    (tmp_path / "box.py").write_text(BLACK_BOX)
    data, found = gs.load_data(flat_images((0.8, 0.2, 0.2), count=1), labels=[1]), []
    for least in (0.7, 0.9):
        np.save(tmp_path / "least.npy", least)
        change = {"kind": "pixels", "epsilon": 0.01}
        search = {"kind": "random", "steps": 2}
        source = f"{tmp_path}/box.py:build"
        result, _ = run_check(source, data, tmp_path / "out", change=change, search=search)
        found += verdicts(result)
    assert found == ["no_gap_found", "already_wrong"]
