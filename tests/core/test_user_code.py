import sys

import pytest

from gapsight.core.imports import with_imports
from gapsight.core.user_code import digest_source, holding_code, load_attribute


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


@pytest.mark.parametrize(
    "code",
    [
        "from rig.lamps import GAIN\ndef gain(): return GAIN",
        "from rig import watts\ndef gain(): return watts.GAIN",
    ],
    ids=["through another file", "of a package"],
)
def test_an_edited_import_is_loaded_anew(project, code):
    (project / "sim.py").write_text(code)
    assert load_attribute("sim.py:gain", project)() == 1
    (project / "rig/watts.py").write_text("GAIN = 2\n")
    assert load_attribute("sim.py:gain", project)() == 2


def test_code_is_loaded_once_while_nothing_is_edited_or_a_run_uses_it(project):
    (project / "sim.py").write_text("from rig import watts\ndef gain(): return watts.GAIN")
    first = load_attribute("sim.py:gain", project)
    (project / "unused.py").write_text("GAIN = 2\n")
    assert load_attribute("sim.py:gain", project) is first
    with holding_code({}):
        (project / "rig/watts.py").write_text("GAIN = 20\n")
        assert load_attribute("sim.py:gain", project) is first
    assert load_attribute("sim.py:gain", project)() == 20


def test_builders_of_two_folders_import_their_own_namesakes(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "late_part.py").write_text(f"VALUE = {folder!r}")
        (tmp_path / folder / "net.py").write_text(
            "def build(): return __import__('late_part').VALUE"
        )
    assert [load_attribute(f"{name}/net.py:build", tmp_path)() for name in "aba"] == list("aba")
    del sys.modules["late_part"]
    with pytest.raises(ModuleNotFoundError):
        __import__("late_part")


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
