import json

import pytest
from typer.testing import CliRunner

import gapsight as gs
from gapsight.checks.coverage.results import CoverageResult, LayerFacts, Score
from gapsight.checks.stability.results import ExplainerScore, StabilityResult
from gapsight.cli import app
from gapsight.core.answer import Answer, Detection
from support.reports import finding, graded, outcome, results, tallied


def held(sample, **fields):
    return finding(sample, "no_gap_found", **fields)


def compared(folder, a, b):
    (check,) = gs.compare(results(folder, a), results(folder, b)).checks
    return check, {measure.name: (measure.a, measure.b) for measure in check.measures}


def test_findings_are_paired_and_a_wrong_original_is_no_fix(tmp_path):
    a = tallied(graded("both"), graded("gone"), graded("lost"), held("new"), held("fine"))
    wrong = finding("lost", "already_wrong")
    b = tallied(held("fine"), graded("new", "fragile"), wrong, held("gone"), graded("both"))
    check, figures = compared(tmp_path, a, b)
    pairs = check.pairs
    assert (pairs.both, pairs.only_a, pairs.only_b) == (("both",), ("gone",), ("new",))
    assert (pairs.unjudged_in_b, pairs.neither) == (("lost",), 1)
    assert figures["gap rate"] == (3 / 5, 2 / 4)
    assert (figures["common gaps"], figures["already wrong"]) == ((3, 1), (0, 1))


@pytest.mark.parametrize(("count", "told"), [(5, "Chance could"), (6, "B has fewer gaps")])
def test_a_difference_is_tested_against_chance(tmp_path, count, told):
    names = [f"{number}.jpg" for number in range(count)]
    check, _ = compared(tmp_path, tallied(*map(graded, names)), tallied(*map(held, names)))
    assert check.pairs.p_value == pytest.approx(2 * 0.5**count)
    assert check.sentences()[-1].startswith(told)


def test_what_one_run_calls_invalid_leaves_both(tmp_path):
    a = tallied(graded("odd", review="invalid"), held("fine"))
    check, figures = compared(tmp_path, a, tallied(graded("odd"), held("fine")))
    assert figures["gap rate"] == (0, 0)
    assert check.sentences() == ["Left out of both: 1 finding marked invalid."]


def test_objects_are_paired_by_place(tmp_path):
    def at(left, name):
        box = Detection(label="car", score=0.9, box=(left, 0, left + 10, 8), followed=True)
        before = outcome("car", 0.9, 0.4).model_copy(
            update={"answer": Answer(text="", boxes=[box])}
        )
        return {"object": name, "before": before, "size": (8, 64)}

    a = tallied(graded("s", **at(0, "car 1")), held("s", **at(50, "car 2")))
    b = tallied(held("s", **at(51, "car 1")), graded("s", **at(1, "car 2")))
    pairs = compared(tmp_path, a, b)[0].pairs
    assert (pairs.both, pairs.neither, pairs.only_a) == (("s (car 1)",), 1, ())


def whole_run(folder, neurons, covered, stability, degrees, *others, **fields):
    common = {"status": "measured", "summary": ""}
    coverage = CoverageResult(
        name="adequacy",
        rule="default",
        neurons=neurons,
        layers=[LayerFacts(name="conv", neurons=neurons)],
        inputs=3,
        scores=[Score(kind="snac", label="SNAC", value=covered)],
        **common,
    )
    scores = [ExplainerScore(explainer="saliency", value=stability)]
    paint = tallied(graded("[red]\x1b.jpg"), settings={"change": {"degrees": degrees}})
    checks = paint, coverage, StabilityResult(name="maps", scores=scores, **common), *others
    folder.mkdir()
    (folder / "results.json").write_text(results(folder, *checks, **fields).model_dump_json())
    return str(folder)


def test_the_command_sets_everything_side_by_side_and_says_what_differs(tmp_path):
    a = whole_run(tmp_path / "a", 10, 0.25, 0.034, 180)
    b = whole_run(tmp_path / "b", 20, 0.5, 0.012, 10, tallied(held("x"), name="fog"), seed=8)
    ended = CliRunner().invoke(app, ["compare", a, b, "--json", str(tmp_path / "both.json")])
    text = " ".join(ended.output.split())
    assert ended.exit_code == 0
    for expected in (
        "SNAC 25.0% 50.0%",
        "saliency stability (lower is steadier) 0.034 0.012",
        r"Gap in both: 1 ([red]\x1b.jpg)",
        "The two checks differ in: change.",
        "count different neurons",
        "Only B has this check.",
        "The seeds differ: 7 and 8.",
    ):
        assert expected in text
    assert len(json.loads((tmp_path / "both.json").read_text())["checks"]) == 4
    comparison = gs.compare(a, b)
    assert [(r["a"], r["b"]) for r in comparison.rows() if r["measure"] == "SNAC"] == [(0.25, 0.5)]
    assert "25.0%" in comparison._repr_html_()
