"""The coverage check, through the public `run`."""

import json
import pickle
import textwrap

import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.checks.coverage.added import ControlImages, shuffled, worst_images
from gapsight.checks.recording import ProfileJob, RecordJob
from gapsight.coverage import CoverageState, Profile, Recorder
from gapsight.data.png import read_png, write_png
from support.small import noise_images, small_cnn

CRITERIA = [{"kind": "kmnc", "k": 50}, {"kind": "snac", "margin": 0.5}, "nbc", "tknp", "nc"]
TRAINING, TESTS = noise_images(30, seed=1), noise_images(8)
SUITE = """
    model: {source: "support.small:small_cnn"}
    data: tests
    checks:
      - kind: coverage
        name: adequacy
"""


def run(folder, *others, model=None, data=TESTS, **fields):
    fields = {"profile": gs.load_data(TRAINING), "criteria": CRITERIA} | fields
    checks = [gs.Coverage(name="adequacy", **fields), *others]
    suite = gs.Suite(model=model or small_cnn(), data=gs.load_data(data), checks=checks)
    return gs.run(suite, folder)


def by_library(*sets):
    recorder = Recorder.of(small_cnn(), TESTS)
    profile = Profile(recorder.layout).update(recorder(TRAINING))
    return (
        CoverageState(recorder.layout, CRITERIA, profile).update(recorder(torch.cat(sets))).values
    )


def values(scores):
    return [score.value for score in scores]


def invariance(change, **fields):
    search = {"kind": "random", "steps": 3}
    return gs.Invariance(name="other", change=change, search=search, evidence=False, **fields)


@pytest.fixture
def run_file(tmp_path):
    for name, images in (("train", TRAINING), ("tests", TESTS)):
        for number, image in enumerate(images):
            write_png(tmp_path / name / f"{number}.png", image)

    def run_file(*lines, out="out", suite=SUITE):
        file = tmp_path / "suite.yaml"
        file.write_text(textwrap.dedent(suite) + "".join(f"    {line}\n" for line in lines))
        return gs.run(gs.load_suite(file), tmp_path / out)

    return run_file


def test_a_suite_file_gives_the_librarys_figures_in_the_order_of_its_criteria(run_file):
    folder = run_file("profile: {images: train}", f"criteria: {CRITERIA}").folder
    (stored,) = json.loads((folder / "results.json").read_text())["checks"]
    assert (stored["kind"], stored["status"], stored["neurons"]) == ("coverage", "measured", 11)
    assert [score["value"] for score in stored["scores"]] == by_library(TESTS)
    assert {"kind": "snac", "margin": 0.5}.items() <= stored["scores"][1].items()
    assert type(stored["scores"][3]["value"]) is int
    assert "11 neurons (by the rule 'weighted')" in stored["summary"]
    assert gs.Results.load(folder)["adequacy"].scores[0].k == 50


def test_other_criteria_need_no_new_forward_pass(run_file, monkeypatch):
    run_file("profile: train", "criteria: snac")
    monkeypatch.delattr(Recorder, "read")
    again = run_file("profile: train", f"criteria: {CRITERIA}")
    assert values(again["adequacy"].scores) == by_library(TESTS)


def test_a_saved_profile_serves_only_the_model_and_neurons_it_was_made_for(run_file):
    first = run_file("profile: train")["adequacy"]
    saved = f"profile: out/{first.profile}"
    assert run_file(saved, out="second")["adequacy"].scores == first.scores
    with pytest.raises(gs.InputError, match=r"suite.yaml.*other neurons"):
        run_file(saved, "neurons: deepgauge", out="second")
    with pytest.raises(gs.InputError, match="other weights or other preprocessing"):
        run_file(saved, suite=SUITE.replace('cnn"', 'cnn", mean: 0.5'), out="second")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("criteria: [nc, kmnc]", "Give the check a `profile`"),
        ("criteria: [kmcn]", "Did you mean 'kmnc'"),
        ("criteria: [{kind: nc, minimum: 80}]", "minimum"),
        ("neurons: deepguage", "Did you mean 'deepgauge'"),
        ("neurons: [features]", "no layer 'features'"),
        ("profile: nowhere", "nowhere"),
        ("profile: nowhere.safetensors", "does not exist"),
        ("add: missing", "no check 'missing'"),
    ],
)
def test_a_mistake_is_refused_before_any_work(run_file, tmp_path, line, message):
    with pytest.raises(gs.InputError, match=message) as refusal:
        run_file(line)
    assert "suite.yaml" in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_a_black_box_and_a_check_without_images_are_refused(tmp_path):
    with pytest.raises(gs.InputError, match="gives none"):
        run(tmp_path / "out", model=lambda batch: batch.mean((2, 3)))
    with pytest.raises(gs.InputError, match="makes no images"):
        run(tmp_path / "out", gs.Coverage(name="other"), add="other")
    assert not (tmp_path / "out").exists()


def test_without_a_profile_the_criteria_are_those_that_need_none(tmp_path):
    result = run(tmp_path, profile=None, criteria=None)["adequacy"]
    assert [score.kind for score in result.scores] == ["tknc", "tknp", "nc"]


def test_a_minimum_passes_when_met_exactly_and_fails_just_above(tmp_path):
    reached = by_library(TESTS)[0]
    met, missed = (
        run(tmp_path, criteria=[{"kind": "kmnc", "k": 50, "minimum": reached + extra}, "nc"])
        for extra in (0, 0.002)
    )
    assert (met["adequacy"].status, missed["adequacy"].status) == ("passed", "failed")
    with pytest.raises(AssertionError, match=r"KMNC k=50 is .* below its minimum"):
        missed.assert_passed()


class NanOnBlack(nn.Module):
    def forward(self, images):
        return images / images.amax((1, 2, 3), keepdim=True)


@pytest.mark.parametrize("where", ["data", "profile"])
def test_activations_that_are_no_numbers_leave_no_figure(tmp_path, where):
    images = gs.load_data(torch.cat([TESTS, TESTS[:1] * 0]))
    criteria = [{"kind": "kmnc", "minimum": 0}]
    model = nn.Sequential(NanOnBlack(), small_cnn())
    result = run(tmp_path, model=model, criteria=criteria, **{where: images})["adequacy"]
    assert (result.status, values(result.scores)) == ("inconclusive", [None])
    assert "NaN" in result.summary


def test_a_profile_without_a_readable_image_is_inconclusive(run_file, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/0.png").write_bytes((tmp_path / "train/0.png").read_bytes()[:60])
    result = run_file("profile: bad")["adequacy"]
    assert (result.status, set(values(result.scores))) == ("inconclusive", {None})


@pytest.mark.parametrize("change", [{"kind": "pixels", "epsilon": 0.3}, "hue"])
def test_another_checks_images_are_added_beside_their_control(tmp_path, change):
    other = invariance(change)
    results = run(tmp_path, other, add="other")
    findings, (added,) = results["other"].findings, results["adequacy"].added
    worst = torch.stack([read_png(tmp_path / finding.image) for finding in findings])
    assert values(results["adequacy"].scores) == by_library(TESTS)
    assert values(added.scores) == by_library(TESTS, worst)
    assert (added.check, added.inputs, added.changed) == ("other", 8, 8)
    assert added.scores[0].value != added.control[0].value > by_library(TESTS)[0]
    assert run(tmp_path, other, add="other")["adequacy"].added == (added,)


def test_a_sample_that_was_not_searched_adds_nothing_to_either_side(tmp_path):
    answer = int(small_cnn()(TESTS).argmax(1).mode().values)
    wrong = invariance("hue", expect={"kind": "stays_in", "classes": (answer + 1) % 5})
    result = run(tmp_path, wrong, add="other")["adequacy"]
    assert result.added[0].changed == 0
    assert result.added[0].scores == result.added[0].control == result.scores


@pytest.mark.parametrize("change", [{"kind": "pixels", "epsilon": 0.3}, "hue"])
def test_a_control_keeps_to_the_region_and_ignores_its_block(tmp_path, change):
    masks = torch.zeros(8, 12, 18)
    masks[:, 2:9, 3:8] = 1
    data, other = gs.load_data(TESTS, masks={"part": masks}), invariance(change, region="part")
    findings = run(tmp_path, other, data=data)["other"].findings
    control = ControlImages(data, worst_images(findings, other.changes, tmp_path), seed=3)
    images = torch.stack([sample.image for sample in control.read(range(8))])
    differs = (images != TESTS).any(1)
    assert differs.flatten(1).any(1).all()
    assert not differs[masks == 0].any()
    assert torch.equal(control.read(range(5, 6))[0].image, images[5])


def test_shuffled_pixels_are_as_large_a_change_even_on_black_and_white():
    original = TESTS[0].round()
    worst = original.clone()
    worst[0, :4] = (original[0, :4] - 0.3 * TESTS[1, 0, :4]).abs()
    control = shuffled(original, worst, torch.ones(12, 18, dtype=torch.bool), seed=0)
    sizes = [(one - original).abs().flatten(1).sort().values for one in (worst, control)]
    assert torch.allclose(*sizes, atol=1e-6)
    assert (control != original)[0, 4:].any()


@pytest.mark.parametrize("kind", [ProfileJob, RecordJob])
def test_jobs_can_be_sent_to_another_process(kind):
    job = kind("title", Recorder.of(small_cnn(), TESTS).layout)
    assert pickle.loads(pickle.dumps(job)).fingerprint() == job.fingerprint()
