"""Whether B is worse: on real runs of tiny models, and on findings made by hand."""

import colorsys
import json
import shutil

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.core.answer import Answer, MaskRuns
from gapsight.engine import NOT_FINITE
from support.reports import finding, outcome, results, tallied

NAMES = ["red", "yellow", "green", "blue"]
HUES = torch.tensor([colorsys.hsv_to_rgb(hue, 1, 0.8) for hue in (0, 1 / 6, 1 / 3, 2 / 3)])


def by_colour(images):
    return -20 * torch.cdist(images.mean((2, 3)), HUES)


def never_blue(images):
    return by_colour(images) - torch.tensor([0, 0, 0, 100])


def run(folder, model, count=80, **fields):
    labels = [NAMES[k % 4] for k in range(count)]
    images = HUES[torch.arange(count) % 4, :, None, None].expand(-1, -1, 4, 6)
    search = {"kind": "grid", "steps": 5}
    stated = {"change": {"kind": "hue", "degrees": 45}, "search": search} | fields
    check = gs.Invariance(name="hue", evidence=False, health_check=False, **stated)
    model = gs.load_model(model, labels=NAMES, outputs="logits")
    return gs.run(
        gs.Suite(model=model, data=gs.load_data(images, labels=labels), checks=[check]), folder
    )


def command(*words):
    ended = CliRunner().invoke(app, ["compare", *map(str, words)])
    return ended.exit_code, " ".join(ended.output.split())


def test_a_model_that_lost_a_class_is_named_first_and_not_praised(tmp_path):
    a, b, file = tmp_path / "a", tmp_path / "b", tmp_path / "both.json"
    run(a, by_colour)
    run(b, never_blue)
    status, text = command(a, b, "--json", file)
    assert status == 0
    assert text.index("Newly wrong on clean images: 20") < text.index("B is worse than A")
    assert "blue 20" in text
    assert "B has fewer gaps" not in text
    assert len(json.loads(file.read_text())["newly_wrong"]) == 20
    page = (b / "comparison.html").read_text(encoding="utf-8")
    assert (page.count("data:image/webp"), "B is worse than A" in page) == (12, True)
    assert [command(*x, "--strict")[0] for x in ((a, b), (b, a), (a, a))] == [1, 0, 0]
    assert command(a, b, "--strict", "--tolerance", "40%")[0] == 0
    assert command(a, b, "--tolerance", "some")[0] == 2
    assert command(a, b, "--html", b / "report.html")[0] == 2
    shutil.rmtree(b / "details")
    assert command(a, b, "--strict")[0] == 1


def test_one_model_with_and_without_gradients_has_no_winner(tmp_path):
    class Module(torch.nn.Module):
        def forward(self, images):
            return by_colour(images)

    def black_box(images):
        return by_colour(torch.from_numpy(images.detach().numpy()))

    fields = {"count": 8, "change": "pixels", "search": {"kind": "auto", "steps": 4}}
    a, b = run(tmp_path / "a", Module(), **fields), run(tmp_path / "b", black_box, **fields)
    for comparison in (gs.compare(a, b), gs.compare(b, a)):
        assert (comparison.verdict, comparison.exit_status) == ("unfair", 3)
        assert "The searches differ" in comparison.reasons[0]
        assert "more than chance" not in comparison._repr_html_()


VERDICTS = {"+": "no_gap_found", "g": "gap", "w": "already_wrong", "?": "inconclusive"}


def made(states, name="paint", label="car", each=None, **fields):
    """One finding for each letter of `states`."""
    findings = (
        finding(f"{k}.jpg", VERDICTS[state], label=label, **each or {})
        for k, state in enumerate(states)
    )
    return tallied(*findings, name=name, **fields)


@pytest.fixture
def compared(tmp_path):
    def compare(a, b, tolerance=0, **of_b):
        a, b = (x if isinstance(x, list) else [made(x)] for x in (a, b))
        return gs.compare(results(tmp_path, *a), results(tmp_path, *b, **of_b), tolerance=tolerance)

    return compare


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ("+" * 60, "+" * 60, "no_worse"),
        ("+" * 50, "+" * 50, "too_small"),
        ("+" * 100, "ggg" + "+" * 97, "too_small"),
        ("+" * 100, "g" * 6 + "+" * 94, "worse"),
        ("+" * 400, "w" * 8 + "+" * 392, "no_worse"),
        ("+" * 400, "w" * 9 + "+" * 391, "worse"),
        ("g" * 6 + "+" * 94, "+" * 100, "better"),
        ("g" * 20 + "+" * 80, "w" * 20 + "+" * 80, "worse"),
        ("g" * 90 + "+" * 10, "+" * 90 + "w" * 10, "worse"),
        ("g" * 20 + "+" * 80, "?" * 20 + "+" * 80, "unfair"),
        ("?" * 100, "?" * 100, "too_small"),
    ],
)
def test_the_verdict(compared, a, b, verdict):
    comparison = compared(a, b)
    assert comparison.verdict == verdict
    praised = any(line.startswith("B has fewer") for line in comparison.checks[0].sentences())
    assert praised == (verdict == "better")


def test_outputs_that_are_not_finite_are_wrong(compared):
    broken = [made("?" * 60, each={"before": None, "reason": f"{NOT_FINITE} here."})]
    assert len(compared("+" * 60, broken).newly_wrong) == 60


def test_the_p_value_is_corrected_for_other_checks_but_not_for_repeats(compared):
    def p_values(states):
        same = [made("+" * 100, name) for name in "xyz"]
        a, b = [made("+" * 100), *same], [made(states), *same]
        if "w" in states:
            b = [made(states, name) for name in ("paint", *"xyz")]
        return [one.p_value for one in compared(a, b).checks[0].differences]

    assert p_values("g" * 8 + "+" * 92)[1] == pytest.approx(2 * 4 * 0.5**8)
    assert p_values("w" * 8 + "+" * 92)[0] == pytest.approx(2 * 0.5**8)


def test_equal_models_seldom_fail_whatever_the_number_of_checks(compared):
    stream = np.random.default_rng(0)
    pool = [made(stream.choice(["+", "g"], 30), name=str(k)) for k in range(60)]

    def suite():
        chosen = stream.choice(len(pool), 10, replace=False)
        return [pool[at].model_copy(update={"name": str(k)}) for k, at in enumerate(chosen)]

    # Without a correction, ten checks would fail about a quarter of them.
    assert sum(compared(suite(), suite()).verdict == "worse" for _ in range(40)) <= 2


def test_an_unfair_check_leaves_its_clean_images_and_the_other_checks_to_judge(compared):
    def searched(states, steps):
        return made(states, settings={"search": {"kind": "random", "steps": steps}})

    assert compared([searched("+" * 60, 8)], [searched("g" * 60, 500)]).verdict == "unfair"
    comparison = compared([searched("+" * 60, 8)], [searched("w" * 60, 500)])
    assert (comparison.verdict, comparison.unfair) == (
        "worse",
        ("paint: The two checks differ in: search.",),
    )


def test_other_data_or_a_dropped_check_is_unfair_and_a_new_check_is_not(compared, tmp_path):
    other = results(tmp_path).data.model_copy(update={"samples": 4})
    assert compared("+" * 60, "w" * 60, data=other).verdict == "unfair"
    one, two = [made("+" * 60)], [made("+" * 60), made("+" * 60, "fog")]
    assert [compared(*x).verdict for x in ((two, one), (one, two))] == ["unfair", "no_worse"]


def test_a_moved_project_a_later_field_and_a_pass_rule_are_fair(tmp_path):
    def run_in(home, **more):
        change = {"kind": "overlay", "image": f"/builds/{home}/logo.png"}
        check = made("+" * 60, settings={"kind": "invariance", "change": change, **more})
        return results(tmp_path, check, suite=f"/builds/{home}/suite.yaml")

    comparison = gs.compare(run_in(1), run_in(2, balanced=False, allow_gaps=0.1))
    assert comparison.verdict == "no_worse"
    assert comparison.checks[0].notes[0].startswith("The pass rules differ in: allow_gaps.")
    assert gs.compare(run_in(1), run_in(2, balanced=True)).verdict == "unfair"


def mask(*runs):
    return MaskRuns(size=(2, 5), runs=runs, frame=(0, 0, 5, 2))


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        ({"label": "cat"}, {"label": "cat"}, {"label": "dog"}),
        ({"values": (10,)}, {"values": (10.5,)}, {"values": (12,)}),
        ({"mask": mask(0, 5, 5)}, {"mask": mask(1, 5, 4)}, {"mask": mask(4, 6)}),
    ],
)
def test_without_labels_a_model_that_answers_otherwise_does_not_win(compared, first, same, other):
    def answering(states, answer):
        before = outcome("", 1, 1).model_copy(update={"answer": Answer(text="", **answer)})
        settings = {"expect": {"kind": "stays_within", "tolerance": 1, "relative": 0}}
        return [made(states, label=None, each={"before": before}, settings=settings)]

    a = answering("g" * 60, first)
    assert compared(a, answering("+" * 60, same)).verdict == "better"
    assert compared(a, answering("+" * 60, other)).verdict == "unfair"
