import shutil
from pathlib import Path

import pytest
from PIL import Image
from skimage import data
from typer.testing import CliRunner

import gapsight
from gapsight.cli import app

CAR = Path(__file__).parents[2] / "examples" / "car"


@pytest.mark.parametrize("name", ["alexnet", "resnet18"])
def test_the_car_suites_state_the_papers_test(name):
    (check,) = gapsight.load_suite(CAR / f"{name}.yaml").checks
    assert (check.change.kind, check.change.channels) == ("pixels", "r")
    assert (check.search.kind, check.search.until) == ("bim", 0.99)


def test_the_car_suite_finds_a_gap_in_a_users_photo(tmp_path):
    photo = Image.fromarray(data.stereo_motorcycle()[0]).reduce(2)
    for folder, image in ("photos", photo), ("paint", Image.new("L", photo.size, 255)):
        (tmp_path / folder).mkdir()
        image.save(tmp_path / folder / "mine.png")
    suite = shutil.copy(CAR / "resnet18.yaml", tmp_path)
    ended = CliRunner().invoke(app, ["run", str(suite), "--out", str(tmp_path / "out")])
    assert ended.exit_code == 1, ended.output
    (found,) = gapsight.Results.load(tmp_path / "out")["paint"].findings
    assert (found.verdict, found.after.answer.label) == ("gap", "street sign")
