import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from support.marked import lay_out_marked
from support.project import TINT, TURN, add_photo, lay_out, write_suite

SUITE = "colour.gapsight.yaml"


@pytest.fixture(scope="module", autouse=True)
def _imported_for_good(tmp_path_factory):
    # pytester forgets what is first imported inside it, and torch cannot be imported twice.
    gs.run(write_suite(lay_out(tmp_path_factory.mktemp("first")), TURN))


@pytest.fixture
def project(pytester):
    return lay_out(pytester.path)


def test_each_check_is_a_test_and_a_failure_shows_its_smallest_change(pytester, project):
    write_suite(project, TURN | {"statement": "Hue is \x1b[2J nothing."}, TINT, name=SUITE)
    ran = pytester.runpytest("-v")
    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines([f"{SUITE}::turn FAILED*", f"{SUITE}::tint PASSED*"])
    ran.stdout.re_match_lines(
        [
            r"Hue is \\\w+\[2J nothing\.",
            r"Falsifying example: green/b\.png",
            r" +smallest change: +hue [+-]6[01]°",  # Where a second channel draws level.
            r" +before: +green \(1\.00\)",
            r" +after: +(red|blue) ",
        ]
    )
    paths = re.findall(r"(?m)^ *(?:image|Report): +(.*)$", ran.stdout.str())
    assert len(paths) >= 3
    assert all(Path(path).is_file() for path in paths)
    assert "pytest_plugin.py" not in ran.stdout.str()


def test_inconclusive_is_no_pass(pytester, project):
    for number in range(3):
        add_photo(project, f"blue/{number}.png", (200, 40, 40))
    write_suite(project, TINT, name=SUITE)
    ran = pytester.runpytest()
    ran.assert_outcomes(failed=1)
    ran.stdout.fnmatch_lines(["Inconclusive, which is no pass*", "blue/0.png: *stays blue*"])


def test_an_accepted_baseline_passes_until_a_new_gap_appears(pytester, project):
    write_suite(project, TURN, TURN | {"name": "again"}, name=SUITE, baseline="baseline.json")
    pytester.runpytest().assert_outcomes(failed=2)
    assert "4 accepted" in CliRunner().invoke(app, ["accept", "gapsight-out/pytest"]).output
    pytester.runpytest().assert_outcomes(passed=2)
    add_photo(project, "blue/c.png", (40, 40, 200))
    pytester.runpytest("-k", "again").assert_outcomes(failed=1, deselected=1)


def accept(folder="gapsight-out/pytest"):
    return CliRunner().invoke(app, ["accept", folder])


@pytest.mark.parametrize("fate", ["suite renamed", "check renamed", "refused"])
def test_accept_takes_no_gap_from_a_run_that_an_earlier_invocation_left(pytester, project, fate):
    file = write_suite(project, TURN, name=SUITE, baseline="baseline.json")
    pytester.runpytest().assert_outcomes(failed=1)
    file.unlink()
    checks = [TINT, TURN | {"region": "paint"}] if fate == "refused" else [TINT]
    name = "other.gapsight.yaml" if fate == "suite renamed" else SUITE
    write_suite(project, *checks, name=name, baseline="baseline.json")
    pytester.runpytest().assert_outcomes(passed=1, failed=len(checks) - 1)
    said = accept().output
    assert "nothing to change" in said
    assert f"did not run them: {SUITE}/turn" in said
    assert "2 accepted" in accept(f"gapsight-out/pytest/{SUITE}/turn").output


def test_accept_refuses_a_folder_of_earlier_runs_alone(pytester, project):
    write_suite(project, TURN, name=SUITE)
    write_suite(project, TINT, name="other.gapsight.yaml")
    pytester.runpytest().assert_outcomes(passed=1, failed=1)
    pytester.runpytest("other.gapsight.yaml").assert_outcomes(passed=1)
    ended = accept(f"gapsight-out/pytest/{SUITE}")
    assert (ended.exit_code, "Run pytest again" in ended.output) == (2, True)


def test_a_test_runs_its_own_check_alone_and_refusals_keep_their_line(pytester, project):
    file = write_suite(project, TINT, TINT | {"name": "bad", "region": "paint"}, name=SUITE)
    line = file.read_text().splitlines().index("  region: paint") + 1
    ran = pytester.runpytest()
    ran.assert_outcomes(passed=1, failed=1)
    assert f"line {line}, checks[1].region" in ran.stdout.str()


def test_a_check_brings_along_those_it_needs(project):
    class After(gs.Invariance):
        after: tuple[str, ...] = ()

        @property
        def needs(self):
            return self.after

    needs = {"a": (), "b": ("a",), "c": (), "d": ("b",)}
    checks = [After(name=name, change="hue", after=after) for name, after in needs.items()]
    suite = gs.Suite(model="nets.py:Channels", data="photos", checks=checks)
    assert [check.name for check in suite.only("d").checks] == ["a", "b", "d"]


def test_which_files_are_collected(pytester, project):
    for name in (SUITE, "gapsight-night.yml", "plain.yaml"):
        write_suite(project, TINT, name=name)
    (project / "gapsight-ci.yaml").write_text("jobs: {}")

    def collected(*arguments):
        return [item.nodeid for item in pytester.inline_genitems(*arguments)[0]]

    assert collected() == [f"{SUITE}::tint", "gapsight-night.yml::tint"]
    assert collected("plain.yaml") == ["plain.yaml::tint"]
    pytester.runpytest("-m", "not gapsight").assert_outcomes(deselected=2)


def test_a_mistake_in_a_suite_is_a_plain_collection_error(pytester, project):
    write_suite(project, TINT | {"change": "heu"}, name=SUITE)
    ran = pytester.runpytest()
    ran.assert_outcomes(errors=1)
    ran.stdout.fnmatch_lines([f"{SUITE}, line *Did you mean 'hue'?"])


def test_the_fixture_runs_a_check_from_python(pytester, project):
    pytester.makepyfile("""
        import pytest
        import gapsight as gs
        from gapsight.changes import Hue

        @pytest.mark.parametrize("degrees", [10, 180])
        def test_hue(gapsight_check, degrees):
            model = gs.load_model("nets.py:Channels", labels=["red", "green", "blue"])
            check = gs.Invariance(name="hue", change=Hue(degrees=degrees))
            assert gapsight_check(check, model=model, data="photos").counts == {"no_gap_found": 2}
    """)
    ran = pytester.runpytest("--gapsight-out", "there")
    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*test_hue?180?*", "Falsifying example: *"])
    assert len(list(project.glob("there/*/*/report.html"))) == 2


def test_it_works_under_xdist(pytester, project):
    write_suite(project, TURN, TINT, TINT | {"name": "third"}, name=SUITE)
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=2, failed=1)
    said = accept().output
    assert ("2 accepted" in said, "Left out" in said) == (True, False)


def test_a_project_that_does_not_use_it_imports_no_torch(pytester):
    pytester.makefile(".yaml", settings="model: big")
    pytester.makepyfile("""
        import sys

        def test_light():
            assert "gapsight.pytest_plugin" in sys.modules
            assert not {"torch", "pydantic", "numpy"} & set(sys.modules)
    """)
    pytester.runpytest_subprocess("-p", "no:hypothesispytest").assert_outcomes(passed=1)


def test_a_shortcut_fails_its_test_by_name_until_it_is_accepted(pytester):
    model, photos = lay_out_marked(pytester.path)
    check = {"kind": "shortcuts", "name": "cues", "families": "overlay"}
    suite = {"model": model, "data": photos, "baseline": "known.json", "checks": [check]}
    (pytester.path / SUITE).write_text(json.dumps(suite))
    ran = pytester.runpytest()
    ran.assert_outcomes(failed=1)
    ran.stdout.fnmatch_lines(["Shortcut: overlay-beagle-*", "*makes the model say beagle*"])
    assert "1 accepted" in CliRunner().invoke(app, ["accept", "gapsight-out/pytest"]).output
    pytester.runpytest().assert_outcomes(passed=1)
