"""Whatever is edited between two runs, the second gives the verdict that a fresh one would."""

import errno
import importlib
import json
import os
import shutil
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.core import code_graph, reads, user_code
from gapsight.core.sample import Unreadable
from gapsight.data.files import FileData
from gapsight.workflows.rebuild import rebuild

# The second class wins on a brighter photo if the gain is high. Noise never shows the gain.
NET = """
import importlib, pathlib, sys, numpy, torch
HERE = pathlib.Path(__file__).parent
class Net(torch.nn.Module):
    def forward(self, images):
        red = images[:, 0].mean((1, 2))
        return torch.stack([2 + 0 * red, gain() * torch.relu(red - 0.8) - 1 + red], 1)
"""
SUITE = """
model: {source: 'net.py:Net', outputs: logits}
data: photos
checks:
  - {kind: invariance, name: light, change: lighting, search: {kind: random, steps: 16},
     evidence: false, health_check: false}
"""
HIDDEN = "def gain(value={}): return value\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "vendor"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (18, 12), (200, 50, 50)).save("photos/red.png")
    (tmp_path / "suite.yaml").write_text(SUITE)
    (tmp_path / "net.py").write_text(NET + HIDDEN.format(0))
    yield tmp_path
    as_in_a_new_process(tmp_path)


def as_in_a_new_process(folder):
    for name, file, _ in code_graph.users_modules():
        if file.is_relative_to(folder):
            del sys.modules[name]
    for kept in (reads.SOURCES, reads.STAMPS, reads.IMPORTS, user_code._MODULES):
        for file in [file for file in kept if file.is_relative_to(folder)]:
            del kept[file]
    importlib.invalidate_caches()


def run(**options):
    results = gs.run("suite.yaml", "out", **options)
    return results.checks[0].status, " ".join(results.notes)


@pytest.mark.parametrize("restart", [False, True], ids=["one process", "two processes"])
@pytest.mark.parametrize(
    ("code", "file", "content"),
    [
        ("gain = importlib.import_module('knob').gain", "knob.py", HIDDEN),
        (
            "sys.path.append('vendor')\nfrom knob import gain\nsys.path.pop()",
            "vendor/knob.py",
            HIDDEN,
        ),
        (
            "gain = torch.hub.load('vendor', 'make', source='local')",
            "vendor/hubconf.py",
            HIDDEN + "def make(): return gain",
        ),
        ("def gain():\n    import knob\n    return knob.gain()", "knob.py", HIDDEN),
        ("def gain(): return float((HERE / 'gain').read_text())", "gain", "{}"),
        ("def gain(kept=float(numpy.loadtxt('gain'))): return kept", "gain", "{}"),
    ],
    ids=[
        "importlib",
        "a brief path",
        "torch.hub",
        "a late import",
        "read in each pass",
        "read once",
    ],
)
def test_an_edit_to_whatever_the_model_loaded_is_noticed(project, code, file, content, restart):
    (project / "net.py").write_text(NET + code)
    (project / file).write_text(content.format(0))
    assert run() == ("passed", "")
    assert "was reused" in run()[1]
    (project / file).write_text(content.format(900))
    if restart:
        as_in_a_new_process(project)
    status, notes = run()
    assert (status, "reused" in notes) == ("failed", False)
    assert "reused" in run()[1]


def test_a_link_that_leads_to_another_file_is_noticed_and_named(project):
    (project / "net.py").write_text(NET + "def gain(): return float((HERE / 'best').read_text())")
    for gain in ("0", "900"):
        (project / gain).write_text(gain)
    (project / "best").symlink_to("0")
    run()
    (project / "best").unlink()
    (project / "best").symlink_to("900")
    assert run() == ("failed", f"Earlier work was done again, because {project}/best has changed.")


def test_a_copied_project_does_not_go_by_the_files_of_the_original(project, monkeypatch):
    (project / "net.py").write_text(NET + "def gain(): return float((HERE / 'gain').read_text())")
    (project / "gain").write_text("0")
    run()
    monkeypatch.chdir(shutil.copytree(project, project.with_name(f"{project.name}-copy")))
    with open("gain", "w") as stream:  # noqa: PTH123
        stream.write("900")
    assert run()[0] == "failed"


def test_a_moved_project_that_reads_nothing_else_is_reused(project, monkeypatch):
    run()
    monkeypatch.chdir(shutil.copytree(project, project.with_name(f"{project.name}-copy")))
    assert "was reused" in run()[1]


def test_a_value_from_the_environment_is_noticed(project, monkeypatch):
    (project / "net.py").write_text(NET + "import os\nK = int(os.environ['K'])\ngain = lambda: K")
    monkeypatch.setenv("K", "0")
    run()
    monkeypatch.setenv("K", "900")
    as_in_a_new_process(project)
    status, notes = run()
    assert (status, "the value of K in net.py has changed" in notes) == ("failed", True)


def test_a_file_that_compiled_code_opens_counts_if_the_source_names_it(project):
    (project / "net.py").write_text(
        NET + "def gain(): return torch.from_file('gain.bin', size=1, dtype=torch.uint8) * 3.0"
    )
    (project / "gain.bin").write_bytes(b"\x00")
    run()
    (project / "gain.bin").write_bytes(b"\xff")
    assert run()[0] == "failed"


@pytest.mark.parametrize(
    ("code", "source", "reason"),
    [
        ("def predict(images): return Net()(images).detach().numpy()", "predict", "a black box"),
        ("import os\nos.system('exit')", "Net", "net.py starts another program"),
    ],
)
def test_what_cannot_be_followed_is_done_again_with_the_reason(project, code, source, reason):
    (project / "net.py").write_text(NET + HIDDEN.format(0) + code)
    (project / "suite.yaml").write_text(SUITE.replace("py:Net", f"py:{source}"))
    assert run() == ("passed", "")
    notes = run()[1]
    assert (reason in notes, "was reused" in notes) == (True, False)


def test_a_simulators_file_redoes_its_own_check_and_no_other(project):
    (project / "sim.py").write_text(
        "def render(image, a): return image + a * float(open('lamp').read())"
    )
    change = "{kind: simulator, function: 'sim.py:render', parameters: {a: [0, 1]}}"
    first = SUITE.partition("checks:\n")[2].replace("light,", "sim,").replace("lighting", change)
    (project / "suite.yaml").write_text(SUITE.replace("checks:\n", f"checks:\n{first}"))
    (project / "net.py").write_text(NET + HIDDEN.format(900))
    (project / "lamp").write_text("0.01")
    assert run()[0] == "passed"
    (project / "lamp").write_text("0.2")
    status, notes = run()
    assert (status, "was reused" in notes, "lamp has changed" in notes) == ("failed", True, True)


def test_modules_of_the_program_are_left_alone_and_named_until_reloaded(project, monkeypatch):
    (project / "net.py").write_text(NET + "from panel import gain")
    (project / "panel.py").write_text("from knob import gain")
    (project / "knob.py").write_text(HIDDEN.format(0))
    monkeypatch.syspath_prepend(project)
    importlib.import_module("panel")
    assert run() == ("passed", "")
    (project / "knob.py").write_text(HIDDEN.format(900))
    for name in ("knob", "panel"):
        assert f"{name}.py before an edit, so the old code was tested" in run(fresh=True)[1]
        importlib.reload(sys.modules[name])
    status, notes = run()
    assert (status, "old code" in notes) == ("failed", False)


def test_an_upgrade_or_a_unit_without_a_record_is_done_again(project, monkeypatch):
    monkeypatch.syspath_prepend(project / "vendor")
    (project / "vendor/layers-1.0.dist-info").mkdir()
    run()
    (project / "vendor/layers-1.0.dist-info").rename("vendor/layers-1.1.dist-info")
    assert "the version of layers has changed" in run()[1]
    for file in project.glob("out/store/units/*/unit.json"):
        file.write_text(json.dumps({**json.loads(file.read_text()), "depends_on": None}))
    assert "did not record" in run()[1]


def test_a_passing_fault_is_not_kept(project, monkeypatch):
    shutil.copy("photos/red.png", "photos/rose.png")
    read = FileData.read

    def short_of_memory(*arguments):
        fault = Unreadable("rose.png", "Too little memory.", passing=True)
        return [fault if one.id == "rose.png" else one for one in read(*arguments)]

    with monkeypatch.context() as patch:
        patch.setattr(FileData, "read", short_of_memory)
        assert run()[0] == "inconclusive"
    status, notes = run()
    assert (status, "rose.png could not be read then" in notes) == ("passed", True)


@pytest.mark.parametrize("again", [run, lambda: rebuild("out")], ids=["run", "report"])
def test_the_judged_image_comes_back_after_it_was_painted_over(project, again):
    run()
    image = project / "out/images/light/red.png"
    judged = image.read_bytes()
    Image.new("RGB", (18, 12)).save(image)
    again()
    assert image.read_bytes() == judged


@pytest.mark.parametrize("limit", [50, 9_000])
def test_a_limit_on_file_size_names_the_place_and_the_remedy(project, limit):
    resource = pytest.importorskip("resource")
    run()
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        done = CliRunner().invoke(app, ["run", "suite.yaml", "--out", "out", "--fresh"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert done.exit_code == 2
    for words in (f"Writing to {project}/out/", os.strerror(errno.EFBIG), "ulimit -f"):
        assert words in done.output
    assert run()[0] == "passed"
