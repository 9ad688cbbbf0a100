import copy
import gc
import pickle
import shutil
from pathlib import Path

import pytest
from PIL import Image

import gapsight as gs
from gapsight.core.output_folder import guard_output

CHECK = "{kind: invariance, name: hue, change: hue, evidence: false}"


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (18, 12), (200, 50, 50)).save(tmp_path / "photos/red.png")
    (tmp_path / "nets.py").write_text("from support.small import StrongestChannel as Net")
    (tmp_path / "suite.yaml").write_text(f"model: nets.py:Net\ndata: photos\nchecks: [{CHECK}]")
    return tmp_path / "suite.yaml"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("data: photos", "data: out/images/hue"),
        ("data: photos", "data: 'out/images/**/*.png'"),
        ("data: photos", "data: linked"),
        ("data: photos", "data: {images: photos, masks: {all: out/images/hue}}"),
        ("nets.py", "out/images/nets.py"),
        ("change: hue", "change: {kind: texture, folder: out/images/hue}"),
    ],
)
def test_an_input_among_the_results_is_refused_and_nothing_is_lost(suite, old, new):
    out = gs.run(suite, suite.parent / "out").folder
    (suite.parent / "linked").symlink_to(out / "images/hue")
    shutil.copy(suite.parent / "nets.py", out / "images")
    suite.write_text(suite.read_text().replace(old, new))
    before = files_in(out)
    with pytest.raises(gs.InputError, match=r"The input .* lies in .*images"):
        gs.run(suite, out)
    assert files_in(out) == before


@pytest.mark.parametrize("images", ["out/images/hue", "links"])
def test_loaded_data_among_the_results_is_refused_too(suite, images):
    out = gs.run(suite, suite.parent / "out").folder
    links = shutil.copytree(suite.parent / "photos", suite.parent / "links")
    (links / "worst.png").symlink_to(out / "images/hue/red.png")
    loaded = gs.load_suite(suite).model_copy(update={"data": gs.load_data(suite.parent / images)})
    before = files_in(out)
    with pytest.raises(gs.InputError, match=r"The input .*png lies in"):
        gs.run(loaded, out)
    assert files_in(out) == before


def test_a_suite_and_its_pictures_may_lie_beside_the_results(suite):
    assert [gs.run(suite, suite.parent).data.samples for _ in range(2)] == [1, 1]


def test_a_folder_below_a_file_is_refused(suite):
    with pytest.raises(gs.InputError, match=r"suite\.yaml is a file"):
        guard_output(suite / "out")


@pytest.mark.parametrize(
    "part",
    [
        lambda results: results,
        lambda results: results["hue"].findings[0],
        lambda results: results.folder,
        lambda results: results.folder / "images" / "hue",
        copy.deepcopy,
    ],
    ids=["the results", "a finding", "the folder", "a path in it", "a copy"],
)
def test_a_temporary_folder_lasts_as_long_as_any_part_of_its_results(suite, part):
    results = gs.run(suite)
    image = Path(results.folder, results["hue"].findings[0].image)
    kept = part(results)
    del results
    gc.collect()
    assert image.is_file()
    del kept
    gc.collect()
    assert not image.parents[2].exists()


def test_a_temporary_folder_that_a_failed_assertion_names_stays(suite):
    results = gs.run(suite)
    folder = pickle.loads(pickle.dumps(results.folder))
    with pytest.raises(AssertionError, match=folder.name):
        results.assert_passed()
    del results
    gc.collect()
    assert (folder / "report.html").is_file()
