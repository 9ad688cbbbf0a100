import os
import subprocess
from unittest.mock import Mock

import pytest
from PIL import Image

from gapsight.checks.results import CheckResult
from gapsight.engine.records import Rung, ScoreMap
from gapsight.report.commands import replay_command
from gapsight.report.lead import lead_of
from gapsight.report.terminal import print_summary
from support.reports import Page, finding, graded, invariance, outcome, results, tallied


def section(page):
    return page.text.partition("· invariance ·")[2]


def test_every_piece_of_evidence_is_on_the_page_and_in_the_terminal(tmp_path, capsys):
    ladder = (
        Rung(change="fog", verdict="no_gap_found", grade=None, queries=40),
        Rung(change="hue", verdict="gap", grade="common", queries=12),
    )
    rules = {"evidence": {"borderline": 3, "common": 5, "sturdy": 7}}
    run = results(tmp_path, tallied(graded(ladder=ladder), settings=rules))
    text = Page(run).text
    for expected in (
        "under jitter 1 of 8 breaks Its score ranges from 0.410 to 0.930. Borderline takes 3",
        "16 of 64 break The 95% interval is 16% to 37%. Common takes 5",
        "under jitter 7 of 8 break Its score ranges from 0.020 to 0.560. Sturdy takes 7",
        "Control About this region.",
        "Smallest that fails hue +61°",
        "Ladder fog no gap found 40 images tried hue common gap 12 images tried",
        "Gap rate 1 of 1 image (95% interval 21% to 100%)",
    ):
        assert expected in text
    print_summary(run)
    printed = " ".join(capsys.readouterr().out.split())
    for expected in (
        "common gap: car.jpg",
        "16 of 64 random draws break it (95% interval 16% to 37%)",
        "stays broken in 7 of 8, and the unchanged image breaks in 1 of 8",
        "hue +61° About this region. Ladder: fog (no gap found), hue (common)",
        "mistaken for: street sign (1)",
    ):
        assert expected in printed


def test_the_control_and_the_smallest_change_show_their_own_pictures(tmp_path):
    for name, colour in {"original": "lime", "control": "red", "smallest": "blue"}.items():
        Image.new("RGB", (60, 40), colour).save(tmp_path / f"{name}.png")
    elsewhere = Image.new("L", (60, 40))
    elsewhere.paste(255, (0, 0, 20, 40))
    elsewhere.save(tmp_path / "elsewhere.png")
    page = Page(results(tmp_path, tallied(graded(original="original.png"))))
    assert page.picture("Control image").getpixel((5, 5)) == (255, 0, 0)
    assert page.picture("Smallest failing change").getpixel((5, 5)) == (0, 0, 255)
    assert page.picture("Control region").getpixel((5, 5)) == (0, 255, 0)
    assert max(page.picture("Control region").getpixel((50, 5))) < 70


def marks(page):
    circles = [(c["class"], float(c["cx"]), float(c["cy"])) for c in page.all("circle")]
    crosses = [path["d"][1:].split("m")[0] for path in page.all("path") if path["class"] == "broke"]
    return [("broke", *map(float, cross.split())) for cross in crosses] + circles


def test_the_map_puts_each_draw_at_its_parameter_and_score(tmp_path):
    kinds, xs, ys = zip(*marks(Page(results(tmp_path, tallied(graded())))), strict=True)
    assert kinds == ("broke", "held", "held", "worst")
    assert [(x - xs[0]) / (xs[3] - xs[0]) for x in xs] == pytest.approx([0, 0.5, 0.75, 1], abs=0.01)
    scores = [1 - 0.8 * (y - ys[1]) / (ys[0] - ys[1]) for y in ys]
    assert scores == pytest.approx([0.2, 1, 0.6, 0.125], abs=0.01)


def test_two_parameters_go_against_each_other(tmp_path):
    drawn = ScoreMap(
        axes=("exposure", "colour_cast"),
        places=((0, 10), (2, 30)),
        scores=(0.9, 0.8),
        broken=(False, False),
        worst=(1, 15),
    )
    gap = graded(evidence=graded().evidence.model_copy(update={"score_map": drawn}))
    page = Page(results(tmp_path, tallied(gap)))
    (_, left, low), (_, right, high), (_, x, y) = marks(page)
    assert ((x - left) / (right - left), (low - y) / (low - high)) == pytest.approx(
        (0.5, 0.25), 0.02
    )
    assert "↑ colour cast" in page.text


def test_findings_go_by_grade_and_reviewed_ones_follow(tmp_path):
    found = [
        graded("invalid.jpg", image="a.png", review="invalid", review_note="It hides the car."),
        finding("held.jpg", "no_gap_found"),
        graded("accepted.jpg", image="a.png", review="accepted"),
        *(graded(f"{grade}.jpg", grade) for grade in ("borderline", "fragile", "sturdy", "common")),
    ]
    text = section(Page(results(tmp_path, tallied(*found))))
    order = ["common", "sturdy", "fragile", "borderline", "accepted", "held", "invalid"]
    assert sorted(order, key=lambda name: text.index(f"{name}.jpg")) == order
    assert "Gap rate 4 of 6 images" in text
    assert "It hides the car." in text
    assert "--sample accepted.jpg" in text
    assert "--sample invalid.jpg" not in text


def test_the_surest_rates_by_class_come_first(tmp_path):
    found = [graded(f"{n}.jpg", label="lorry") for n in range(5)] + [graded(label="bus")]
    found += [finding(f"van{n}.jpg", "no_gap_found", label="van") for n in range(4)]
    text = Page(results(tmp_path, tallied(*found))).text
    assert "lorry 5 of 5 (57% to 100%) bus 1 of 1 (21% to 100%) van 0 of 4 (0% to 49%)" in text


def test_classes_of_one_image_each_get_no_rates(tmp_path):
    found = [graded(f"{name}.jpg", label=name) for name in ("lorry", "bus", "van")]
    assert "Gap rate by class" not in Page(results(tmp_path, tallied(*found))).text


@pytest.mark.parametrize(
    ("kind", "claim", "classes", "sentence"),
    [
        ("keeps_label", "stays vehicle", (1, 2), "must stay within “vehicle”, and its"),
        ("keeps_label", "stays in ear", (1,), "must remain “in ear”, and its"),
        ("stays_in", "stays in cab or bus", (1, 2), "must stay within “cab or bus”, and its"),
        ("stays_detected", "stays detected as car", None, "The object stays detected as car."),
    ],
)
def test_the_expectation_reads_as_a_sentence(tmp_path, kind, claim, classes, sentence):
    settings = {"expect": {"kind": kind, "max_drop": 0.5}}
    check = invariance(finding(expected=claim, classes=classes), settings=settings)
    assert sentence in Page(results(tmp_path, check)).text


def test_a_gap_by_a_drop_alone_says_so(tmp_path):
    settings = {"expect": {"kind": "keeps_label"}}
    dropped = finding(after=outcome("minivan", 0.6, 0.1).model_copy(update={"margin": -0.1}))
    for gap, said in ((dropped, True), (finding(), False)):
        text = Page(results(tmp_path, invariance(gap, settings=settings))).text
        assert ("The fall alone is the gap." in text) == said


def test_identical_notes_and_reasons_are_said_once(tmp_path, capsys):
    empty = {"verdict": "inconclusive", "reason": "The region is empty.", "after": None}
    check = tallied(*(finding(f"{n}.jpg", **empty) for n in range(40)), notes=["Odd."] * 30)
    run = results(tmp_path, check)
    print_summary(run)
    printed = capsys.readouterr().out
    assert (printed.count("is empty"), printed.count("Odd.")) == (1, 1)
    for text in (printed, Page(run).text):
        assert "40 images: The region is empty." in text
        assert "Odd. (30 times)" in text


def test_notes_that_differ_only_in_figures_are_said_once_too(tmp_path):
    found = [finding(f"{n}.jpg", notes=[f"It has {n}×9 pixels."]) for n in range(30)]
    text = Page(results(tmp_path, tallied(*found))).text
    assert "30 images: It has 0×9 pixels. (The figures vary.)" in text


def test_the_lead_speaks_of_the_strongest_gap_that_counts(tmp_path):
    weak = tallied(graded(grade="fragile"), graded("b.jpg", review="accepted"), name="weak")
    strong = tallied(graded("c.jpg", "sturdy"), finding("d.jpg", "no_gap_found"), name="strong")
    lead = lead_of(results(tmp_path, weak, strong))
    assert lead.check.name == "strong"
    assert "c.jpg" in lead.broke[1]
    assert lead.broke[-1] == "1 other check failed too."
    assert lead.badly[0].startswith("It fails on 1 of 2 images")
    lead = lead_of(results(tmp_path, weak))
    assert "The baseline accepts 1 of these." in lead.badly
    assert "`fail_on: sturdy`" in lead.next_steps[1]
    assert "set fail_on: sturdy ." in Page(results(tmp_path, weak)).text


def test_the_lead_never_passes_doubt_or_tolerated_gaps_off_as_clean(tmp_path):
    wrong = tallied(finding(verdict="already_wrong", reason="Wrong."))
    lead = lead_of(results(tmp_path, wrong))
    assert lead.badly[0] == "This is not a pass."
    assert "labels and the preprocessing" in lead.next_steps[0]
    lead = lead_of(results(tmp_path, tallied(graded(grade="borderline"))))
    assert "found 1 gap" in lead.broke[1]


def test_a_scans_headlines_lead_and_keep_their_order(tmp_path):
    first = tallied(graded(grade="fragile"), name="fog", headline="Fog changes the answer.")
    second = tallied(graded(), name="hue", headline="Hue changes it too.")
    text = Page(results(tmp_path, first, second)).text
    assert "What broke Fog changes the answer." in text
    assert text.rindex("Fog changes") < text.rindex("Hue changes")


def test_statements_come_before_other_kinds_of_check(tmp_path):
    other = CheckResult(name="adequacy", kind="latency", status="failed", summary="Slow.")
    text = Page(results(tmp_path, other, invariance(status="passed"))).text
    assert text.index("· invariance ·") < text.index("· latency ·")


@pytest.mark.skipif(os.name != "posix", reason="The command is quoted for a POSIX shell")
@pytest.mark.parametrize("name", ["it's $HOME; `x` *.jpg", "new\nline\x1b\\'é\udcff.jpg"])
def test_a_shell_reads_the_replay_command_back_word_for_word(tmp_path, name):
    command = replay_command(results(tmp_path), "a b", finding(name, object="car 1"))
    script = 'gapsight() { printf "%s\\0" "$@"; }; ' + command
    words = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    assert os.fsdecode(words).split("\0")[:-1] == [
        *("replay", str(tmp_path), "--check", "a b", "--sample", name),
        *("--object", "car 1"),
    ]


def test_a_model_from_python_is_replayed_in_python(tmp_path):
    run = results(tmp_path)
    run = run.model_copy(update={"model": run.model.model_copy(update={"spec": None})})
    command = replay_command(run, "a b", finding("it's.jpg"))
    called = eval(command, {"gapsight": Mock(replay=lambda *a, **k: (a, k)), "model": 7})
    assert called == ((str(tmp_path), 7), {"check": "a b", "sample": "it's.jpg"})


def test_a_command_in_a_note_names_the_run(tmp_path):
    check = invariance(notes=["`gapsight accept --prune` removes them."])
    assert (
        f"gapsight accept {tmp_path} --prune removes them." in Page(results(tmp_path, check)).text
    )
