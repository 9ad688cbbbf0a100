"""Runs that are killed, starved of disk or robbed of a worker end as an undisturbed one does."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import gapsight as gs
from gapsight.engine import images as writer
from gapsight.runner.unit import Unit

# The model kills its own process within the unit that a file names, so each moment is exact.
NETS = """
import os, signal, traceback
from pathlib import Path
import torch
from torch import nn

HERE = Path(__file__).parent

class Net(nn.Sequential):
    units = set()

    def forward(self, images):
        for frame, _ in traceback.walk_stack(None):
            if frame.f_code.co_qualname == "Unit.compute":
                Net.units.add(frame.f_locals["self"].place)
        order = HERE / f"kill at {len(Net.units)}"
        try:
            order.unlink()
        except FileNotFoundError:
            return super().forward(images)
        os.kill(os.getpid(), signal.SIGKILL)

def build():
    with (HERE / "loads").open("a") as log:
        print(os.getpid(), file=log)
    layers = nn.Conv2d(3, 6, 3, 32), nn.Tanh(), nn.Flatten(), nn.Linear(336, 3)
    return Net(*layers)
"""
CHANGES = """
from gapsight.changes import Hue

class Turn(Hue):
    kind: str = "turn"
"""
SUITE = """
model: {source: "nets.py:build", resize: 224}
data: images.npy
checks:
  - kind: invariance
    name: hue
    change: changes.py:Turn
    search: {kind: grid, steps: 4}
    evidence: false
  - kind: coverage
    name: reach
    profile: {images: images.npy, limit: 20}
    criteria: [{kind: kmnc, k: 20}, nbc, tknp]
  - {kind: stability, name: maps, nb_samples: 2, fidelity_steps: 0, sanity: false}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    colours = np.random.default_rng(0).integers(256, size=(40, 1, 1, 3), dtype=np.uint8)
    np.save(folder / "images.npy", colours.repeat(8, 1).repeat(9, 2))
    for name, text in {"nets.py": NETS, "changes.py": CHANGES, "suite.yaml": SUITE}.items():
        (folder / name).write_text(text)
    return folder


def outcome(results):
    hue, reach, maps = results.checks
    assert all((results.folder / finding.image).is_file() for finding in hue.findings)
    verdicts = [(finding.sample, finding.verdict) for finding in hue.findings]
    return verdicts, [score.value for score in reach.scores], round(maps.scores[0].value, 3)


@pytest.fixture(scope="module")
def undisturbed(project):
    found = outcome(gs.run(project / "suite.yaml", project / "undisturbed"))
    assert {verdict for _, verdict in found[0]} == {"gap", "no_gap_found"}
    return found


def finished_units(out):
    return {unit.name for unit in (out / "store/units").iterdir() if "." not in unit.name}


def test_a_run_that_is_killed_again_and_again_resumes(project, undisturbed, tmp_path):
    command = [sys.executable, "-m", "gapsight", "run", project / "suite.yaml", "--out", tmp_path]
    kept = [set()]
    for moment in (2, 4):
        (project / f"kill at {moment}").touch()
        assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
        kept.append(finished_units(tmp_path))
        assert kept[-1] > kept[-2], "each run adds to what the last one finished"
        assert not (tmp_path / "results.json").exists()
    assert outcome(gs.run(project / "suite.yaml", tmp_path)) == undisturbed


@pytest.mark.parametrize(
    "mishap",
    [KeyboardInterrupt(), OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))],
    ids=["Ctrl-C", "full disk"],
)
def test_only_the_unit_in_progress_is_lost(project, undisturbed, tmp_path, monkeypatch, mishap):
    write, compute, begun = writer.write_png, Unit.compute, []

    def fail_in_the_second_unit(path, *arguments):
        write(path, *arguments)
        if path.stem == "20" and len(begun) == 2:
            raise mishap

    monkeypatch.setattr(writer, "write_png", fail_in_the_second_unit)
    monkeypatch.setattr(
        Unit,
        "compute",
        lambda unit, *a: begun.append((unit.job.title, unit.rows.start)) or compute(unit, *a),
    )
    with pytest.raises(type(mishap)):
        gs.run(project / "suite.yaml", tmp_path)
    assert outcome(gs.run(project / "suite.yaml", tmp_path)) == undisturbed
    assert begun[:4] == [("hue", 0), ("hue", 14), ("hue", 14), ("hue", 28)]


def test_a_lost_workers_units_are_done_again(project, undisturbed, tmp_path):
    distributed = pytest.importorskip("distributed")
    addresses = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    (project / "loads").write_text("")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", memory_limit=0, **addresses
    ) as cluster:
        # This process computes no unit, so only a worker can meet the order.
        (project / "kill at 2").touch()
        results = gs.run(project / "suite.yaml", tmp_path, scheduler=cluster.scheduler_address)
    assert not (project / "kill at 2").exists()
    assert outcome(results) == undisturbed
    loads = (project / "loads").read_text().split()
    assert len(loads) == len(set(loads)) >= 3, "each process loads the model once"


def test_local_workers_take_a_live_model(tmp_path):
    pytest.importorskip("distributed")
    colours = np.array([[200, 50, 50], [200, 190, 50]], dtype=np.uint8)[:, None, None]
    data = gs.load_data(colours.repeat(8, 1).repeat(9, 2))
    check = gs.Invariance(name="hue", change={"kind": "hue", "degrees": 20}, evidence=False)
    suite = gs.Suite(model=lambda images: images.mean((2, 3)) * 10, data=data, checks=[check])
    findings = gs.run(suite, tmp_path, workers=1)["hue"].findings
    assert [finding.verdict for finding in findings] == ["no_gap_found", "gap"]


def test_workers_and_a_scheduler_together_are_refused(project, tmp_path):
    with pytest.raises(gs.InputError, match="either --workers"):
        gs.run(project / "suite.yaml", tmp_path, workers=2, scheduler="tcp://127.0.0.1:8786")
