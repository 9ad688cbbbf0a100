import csv

import numpy as np
import pytest
import torch
from dnn_tip.apfd import apfd_from_order
from dnn_tip.prioritizers import cam, ctm
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.coverage.greedy import by_added_cells, without_redundant
from gapsight.workflows.select.ordering import apfd, deep_gini
from support.small import StrongestChannel, flat_images, noise_images, small_cnn

CRITERIA = [{"kind": "kmnc", "k": 5}, "nbc", {"kind": "tknc", "k": 2}, "tknp", "nc"]


def varied_images(count, seed):
    return (
        noise_images(count, seed=seed) * noise_images(count, 1, 1, seed=seed + 1) * 255
    ).round() / 255


def suite_on(images):
    check = gs.Coverage(name="reach", profile=gs.load_data(varied_images(30, 5)), criteria=CRITERIA)
    return gs.Suite(model=small_cnn(), data=gs.load_data(images), checks=[check])


def test_the_subset_has_exactly_the_whole_sets_coverage():
    images = varied_images(200, 0)
    selection = gs.select(suite_on(images))
    rows = [int(sample) for sample in selection.subset]
    whole, part = (
        tuple(score.value for score in gs.run(suite_on(some))["reach"].scores)
        for some in (images, images[rows])
    )
    assert part == whole == selection.coverage
    assert len(rows) < 60


@pytest.mark.parametrize("seed", range(5))
def test_orders_and_apfd_agree_with_dnn_tip(seed):
    random = np.random.default_rng(seed)
    hits, faults = random.random((40, 300)) < 0.1, random.random(40) < 0.3
    order, gains = by_added_cells([np.flatnonzero(row) for row in hits])
    assert order == list(cam(hits.sum(1), hits.copy()))[: len(order)]
    assert sum(gains) == hits.any(0).sum()
    shuffled = random.permutation(40)
    assert apfd(faults[shuffled]) == pytest.approx(apfd_from_order(faults.astype(int), shuffled))


def test_a_pick_that_later_ones_make_needless_is_dropped():
    cells = [np.array(own) for own in ([1, 2, 3, 4], [0, 1, 2], [3, 4, 5])]
    assert without_redundant(by_added_cells(cells)[0], cells) == [1, 2]


def test_deep_gini_has_its_closed_form():
    probabilities = np.array([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.25] * 4])
    assert deep_gini(probabilities).tolist() == [0, 0.5, 0.75]


def test_the_most_doubtful_inputs_come_first():
    images = torch.cat([flat_images([0.5, green, 0.1], 1) for green in (0.1, 0.48, 0.3, 0.9)])
    model = StrongestChannel()
    data = gs.load_data(images, labels=[0, 1, 0, 1])
    selection = gs.select(
        gs.Suite(model=model.forward, data=data, checks=[gs.Invariance(name="a", change="hue")])
    )
    scores = 1 - model(images).softmax(1).square().sum(1).detach().numpy()
    assert [int(sample) for sample in selection.ranking] == list(ctm(scores)) == [1, 2, 0, 3]
    assert selection.apfd == 1 - 1 / 4 + 1 / 8
    assert selection.subset == ()


def test_the_command_writes_its_lists_and_spares_a_finished_run(tmp_path):
    np.save(tmp_path / "images.npy", varied_images(20, 0).numpy())
    (tmp_path / "suite.yaml").write_text(
        "model: support.small:small_cnn\ndata: images.npy\n"
        "checks: [{kind: coverage, name: reach, criteria: tknc}]"
    )
    command = ["select", str(tmp_path / "suite.yaml"), "--by", "coverage", "--out"]
    done = CliRunner().invoke(app, [*command, str(tmp_path / "out")])
    assert (done.exit_code, "of 20 samples have the coverage of all" in done.output) == (0, True)
    rows = list(csv.DictReader((tmp_path / "out/selection.csv").open(encoding="utf-8-sig")))
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 21)]
    assert rows[0]["in_subset"] == "True" != rows[-1]["in_subset"]

    run = gs.run(tmp_path / "suite.yaml", tmp_path / "run")
    assert CliRunner().invoke(app, [*command, str(run.folder)]).exit_code == 2
    assert gs.Results.load(run.folder) == run


@pytest.mark.parametrize("name", ["selection.csv", "selection.json"])
def test_it_replaces_its_own_files_and_no_others(tmp_path, name):
    suite = suite_on(varied_images(6, 0))
    assert gs.select(suite, tmp_path / "ours") == gs.select(suite, tmp_path / "ours")
    (tmp_path / name).write_text("mine")
    with pytest.raises(gs.InputError, match=f"already holds '{name}'"):
        gs.select(suite, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_the_work_of_an_interrupted_run_in_its_folder_is_kept(tmp_path):
    suite = suite_on(varied_images(6, 0))
    gs.run(suite, tmp_path)
    (tmp_path / "results.json").unlink()
    units = set((tmp_path / "store/units").iterdir())
    gs.select(suite, tmp_path)
    assert set((tmp_path / "store/units").iterdir()) == units != set()
