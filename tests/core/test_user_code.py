import sys

import pytest

from gapsight.core import user_code
from gapsight.core.imports import with_imports
from gapsight.core.user_code import digest_source, load_attribute


@pytest.fixture
def project(tmp_path):
    (tmp_path / "rig").mkdir()
    (tmp_path / "rig/__init__.py").write_text("")
    (tmp_path / "rig/lamps.py").write_text("from .watts import GAIN\n")
    (tmp_path / "rig/watts.py").write_text("GAIN = 1\n")
    (tmp_path / "unused.py").write_text("")
    yield tmp_path
    for name in ("rig", "rig.lamps", "rig.watts"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "code",
    [
        "from rig.watts import GAIN",
        "from rig.lamps import GAIN",
        "def render():\n    from rig import watts",
    ],
    ids=["a constant", "through another file", "inside a function"],
)
def test_the_hash_follows_every_import_of_the_users_files(project, code):
    (project / "sim.py").write_text(code)
    before = digest_source(f"{project / 'sim.py'}:render")
    (project / "unused.py").write_text("GAIN = 2\n")
    assert digest_source(f"{project / 'sim.py'}:render") == before
    (project / "rig/watts.py").write_text("GAIN = 2\n")
    assert digest_source(f"{project / 'sim.py'}:render") != before


def test_work_done_with_an_outdated_import_does_not_pass_for_that_of_the_edited_file(project):
    (project / "sim.py").write_text("from rig import watts")
    digest_source(f"{project / 'sim.py'}:render")
    (project / "rig/watts.py").write_text("GAIN = 2\n")
    outdated = digest_source(f"{project / 'sim.py'}:render")
    user_code._AS_FIRST_SEEN.clear()  # As in a new process.
    assert digest_source(f"{project / 'sim.py'}:render") != outdated


@pytest.mark.parametrize("helper", ["own_settings.py", "own_package/settings.py"])
def test_each_folder_gets_its_own_helper_of_a_shared_name(tmp_path, helper):
    name = helper.removesuffix(".py").replace("/", ".")
    for folder in "ab":
        (tmp_path / folder / helper).parent.mkdir(parents=True)
        (tmp_path / folder / helper).write_text(f"VALUE = [{folder!r}]")
        for file in ("first.py", "second.py"):
            (tmp_path / folder / file).write_text(f"from {name} import VALUE")
    a, b, again = (
        load_attribute(f"{file}:VALUE", tmp_path)
        for file in ("a/first.py", "b/first.py", "a/second.py")
    )
    assert (a, b) == (["a"], ["b"])
    assert again is a


@pytest.mark.parametrize("place", ["site-packages", "dist-packages"])
def test_packages_that_are_installed_elsewhere_are_not_read(tmp_path, monkeypatch, place):
    (tmp_path / place).mkdir()
    (tmp_path / place / "large.py").touch()
    (tmp_path / "small.py").touch()
    (tmp_path / "net.py").write_text("import large, small")
    monkeypatch.syspath_prepend(tmp_path / place)
    found = with_imports([tmp_path / "net.py"], tmp_path)
    assert {file.name for file in found} == {"net.py", "small.py"}
