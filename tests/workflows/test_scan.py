import json
import re
import shutil
from pathlib import Path

import pytest
import scan_planted
import torch
import torch.nn.functional as F
from PIL import Image
from typer.testing import CliRunner

import gapsight as gs
from gapsight.checks.invariance.findings import Findings
from gapsight.checks.invariance.pass_rule import PassRule
from gapsight.cli import app
from gapsight.core.answer import Answer, ClassScore
from gapsight.data.png import write_png
from gapsight.engine.records import Outcome
from gapsight.models.imagenet import imagenet_labels
from gapsight.models.model import Model
from gapsight.runner.execute import prepare
from gapsight.runner.store import Store
from gapsight.runner.unit import Unit
from gapsight.workflows.scan import first_round
from gapsight.workflows.scan.budget import Budget
from gapsight.workflows.scan.candidates import candidates_for
from gapsight.workflows.scan.ranking import headline, second_choices
from support.project import add_photo, lay_out
from support.reports import finding, invariance
from support.small import flat_images
from support.tasks import HEIGHT, WIDTH, BlobDetector, scene

CLASSES = ["--classes", "red,green,blue"]
GRAIN = torch.rand(200, 3, 12, 18, generator=torch.Generator().manual_seed(0)) / 20
"""Makes flat images differ, since equal ones share their passes."""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(lay_out(tmp_path / "project"))
    return tmp_path / "project"


def scan(*options, status=1):
    ended = CliRunner().invoke(app, ["scan", "nets.py:Channels", "photos", *options])
    assert ended.exit_code == status, ended.output
    return ended.output


def outcomes(results):
    return [
        (
            check.name,
            check.status,
            [(f.sample, f.verdict, f.grade, f.parameters) for f in check.findings],
        )
        for check in results.checks
    ]


def test_a_scan_names_what_the_model_relies_on_first(project):
    told = scan(*CLASSES, "--budget", "1800")
    assert " 1. hue: A change of hue changes the answer on 2 of 2 images; both are common." in told
    assert told.index("A first, rough ranking from 2 images: hue (2 of 2).") < told.index("[1/")
    assert "showed no gap on 2 images: too few images to say" in told
    assert "budget of 1,800 passes" in told
    checks = json.loads((project / "gapsight-out/results.json").read_bytes())["checks"]
    assert [check["status"] for check in checks].count("failed") == 1
    assert "passed" not in {check["status"] for check in checks}
    assert {"fog", "lighting", "jpeg"} < {check["name"] for check in checks}
    assert re.search("altered no image.*rotation", told)  # The photos are of one flat colour.
    assert "pixels" not in {f["change"]["kind"] for check in checks for f in check["findings"]}


def test_it_resumes_and_its_suite_repeats_it_from_another_place(project, tmp_path, monkeypatch):
    for number in range(30):
        add_photo(project, f"blue/{number}, #no: 1.png", (40, 40 + 5 * number, 200))
    scan(*(options := [*CLASSES, "--only", "hue,lighting", "--budget", "400", "--seed", "3"]))
    first = gs.Results.load("gapsight-out")
    assert 1 < len(first["hue"].findings) < 24
    with monkeypatch.context() as patched:
        patched.setattr(Unit, "compute", None)
        scan(*options)
    assert outcomes(gs.Results.load("gapsight-out")) == outcomes(first)
    moved = shutil.copytree(project, tmp_path / "moved")
    shutil.rmtree(project / "photos")
    assert outcomes(gs.run(moved / "gapsight-out/suite.yaml")) == outcomes(first)


def test_a_lone_class_name_is_not_taken_for_a_file(project):
    (project / "one.py").write_text("def f(images): return (images[:, 0] - 0.5).mean((1, 2)) * 20")
    arguments = ["scan", "one.py:f", "photos/red", "--classes", "red", "--only", "hue"]
    told = CliRunner().invoke(app, arguments).output
    assert "scores of 2 classes, read as logits" in told
    assert gs.Results.load("gapsight-out").model.labels == ("not red", "red")


def test_an_edited_suite_is_kept(project):
    scan(*CLASSES, "--only", "hue")
    scan(*CLASSES, "--only", "hue")
    (project / "gapsight-out/suite.yaml").write_text("# Mine.")
    assert "suite.kept-1.yaml" in scan(*CLASSES, "--only", "hue")
    assert (project / "gapsight-out/suite.kept-1.yaml").read_text() == "# Mine."


def by_colour(seen):
    def model(images):
        seen.extend(images)
        return images.mean((2, 3)) * 20

    return model


def stated_passes(results):
    return int(re.search(r"at most ([\d,]+)", results.notes[0])[1].replace(",", ""))


@pytest.mark.parametrize("budget", [370, 2500])
def test_it_keeps_its_budget_and_spends_most_where_gaps_are(budget):
    seen, data = [], gs.load_data(flat_images((0.8, 0.2, 0.2), count=200) + GRAIN)
    only = ["hue", "lighting", "shadow", "fog"]
    results = gs.scan(by_colour(seen), data, budget=budget, only=only)
    first, *quiet = results.checks
    assert len(seen) <= stated_passes(results) <= budget
    assert [check.healthy for check in (first, *quiet)] == [True, None, None, None]
    assert first.name == "hue"
    if budget > 1000:
        assert first.gap_rate.total > 100 > sum(check.gap_rate.total for check in quiet)
        assert sum(f.evidence is not None for f in first.findings) == 2
        assert first.headline.endswith("; the worst 2 are common.")
        pictured = {f.verdict for c in results.checks for f in c.findings if f.image or f.original}
        assert pictured == {"gap"}
    else:
        assert {check.status for check in quiet} == {"inconclusive"}
        assert all("too few images to say" in check.headline for check in quiet)


@pytest.mark.parametrize("passes", [4000, 4600, 5200, 6000])
def test_a_change_with_gaps_gets_enough_images_for_a_firm_rate_or_too_few_to_rank(passes):
    data = gs.load_data(flat_images((0.8, 0.2, 0.2)))
    check = gs.Invariance(name="a", change="hue")
    context = prepare(gs.Suite(model=by_colour([]), data=data, checks=[check]), Path())
    candidates, _ = candidates_for(context, ())
    seen = first_round.Tally(images=30, searched=26, cases=26, broken=4)
    budget = Budget([first_round.Pilot(one, seen) for one in candidates], passes, 120, 0.25)
    counts = []
    while budget.waiting:
        pilot, check = budget.next_check()
        counts.append(check.samples or 90)
        budget.left -= counts[-1] * budget.effort.expected(pilot)
    assert min(counts[:5]) * 26 / 30 >= 50
    assert all(count < 20 or count * 26 / 30 >= 50 for count in counts)
    assert budget.left >= 0


def test_a_crowded_image_does_not_take_a_detector_past_its_budget():
    seen = []

    def detector(images):  # Hue loses every object, and later images hold many.
        seen.extend(images)
        counts = (1 + 9 * (images.mean(1)[:, 0, 0] > 0.9)).tolist()
        return [
            {
                "boxes": torch.tensor([[k / 2, 1.0, k / 2 + 12, 11] for k in range(count)]),
                "scores": (image[0].mean() - image[1].mean()).clamp(0.01, 0.9).expand(count),
                "labels": torch.arange(count),
            }
            for image, count in zip(images, counts, strict=True)
        ]

    images = flat_images((0.9, 0.1, 0.1), count=40) + GRAIN[:40]
    images[::4, :, 0, 0] = 1
    model = gs.load_model(detector, task="detection", labels=list("abcdefghij"))
    results = gs.scan(model, gs.load_data(images), budget=600, only=["hue"])
    assert results["hue"].counts["gap"] > 40
    assert len(seen) <= stated_passes(results) <= 600


def test_rates_rest_on_other_images_than_the_choice_did_and_on_every_class(monkeypatch):
    looked_at, tally = set(), first_round._tally

    def noting(test, work):
        looked_at.update(sample.id for sample in work.samples)
        return tally(test, work)

    monkeypatch.setattr(first_round, "_tally", noting)
    images = torch.cat([flat_images((0.8, 0.2, 0.2), 188), flat_images((0.2, 0.8, 0.2), 12)])
    data = gs.load_data(images + GRAIN, labels=[0] * 188 + [1] * 12)
    findings = gs.scan(by_colour([]), data, budget=600, only=["hue"])["hue"].findings
    assert looked_at.isdisjoint(finding.sample for finding in findings)
    assert sum(int(sample) >= 188 for sample in looked_at) == 3
    assert sum(int(finding.sample) >= 188 for finding in findings) == 9 < len(findings) / 2


def test_a_model_that_cannot_fail_passes_no_check():
    def model(images):
        return images.mean((2, 3)) * 0.1 + torch.tensor([5.0, 0, 0])

    data = gs.load_data(flat_images((0.8, 0.2, 0.2), count=22) + GRAIN[:22])
    results = gs.scan(model, data, budget=1500, only=["hue", "fog"])
    assert [(c.status, c.healthy) for c in results.checks] == [("inconclusive", False)] * 2


def test_backgrounds_are_swapped_between_classes(project, monkeypatch):
    def middle(image):
        return F.pad(
            torch.ones(2, 2), [(side - 2) // 2 for side in image.shape[:0:-1] for _ in "ab"]
        )

    monkeypatch.setattr("gapsight.regions.foreground.foreground", middle)
    monkeypatch.setattr("gapsight.changes.backdrops.foreground", middle)
    monkeypatch.setattr(gs.regions.Foreground, "check", lambda *given: None)
    assert "`--only swap` swaps" in (told := scan(*CLASSES, "--budget", "1800"))
    assert "gapsight discover" in told
    scan(*CLASSES, "--only", "swap")
    results = gs.Results.load("gapsight-out")
    assert {check.name: dict(check.mistaken_for) for check in results.checks} == {
        "swap_to_red": {"red": 1},
        "swap_to_green": {"green": 1},
        "swap_within_red": {},
        "swap_within_green": {},
    }
    assert outcomes(gs.run("gapsight-out/suite.yaml")) == outcomes(results)


def test_the_first_round_does_not_chase_images_on_the_edge(tmp_path):
    def model(images):  # Any shift upsets it, and so does any jitter.
        step = (images[..., 9] - images[..., 8]).mean((1, 2))
        return torch.stack([step, 0.3 + 0 * step], 1) * 30

    images = flat_images((0.2, 0.2, 0.2), count=4)
    images[..., 9:] = 0.8
    check = gs.Invariance(name="shift", change="shift")
    context = prepare(gs.Suite(model=model, data=gs.load_data(images), checks=[check]), tmp_path)
    (candidate,), _ = candidates_for(context, ["shift"])
    with Store.open(tmp_path / "out") as context.store:
        (pilot,), _ = first_round.first_round([candidate], context.data, context, 100)
    assert (pilot.seen.borderline, pilot.seen.broken, pilot.promise) == (4, 0, 0)


def test_masks_tell_the_object_from_its_background():
    images, masks = flat_images((0.2, 0.8, 0.2), count=20), torch.zeros(20, 12, 18)
    images[:, :, 3:9, 6:12], masks[:, 3:9, 6:12] = flat_images((0.8, 0.2, 0.2), 20, 6, 6), 1
    data = gs.load_data(images, masks={"thing": masks})
    results = gs.scan(
        lambda images: images[..., :2].mean((2, 3)) * 20, data, only=["hue"], budget=1500
    )
    ranked = [(check.name, check.status) for check in results.checks]
    assert ranked == [("around_thing_hue", "failed"), ("hue", "failed"), ("thing_hue", "passed")]


def test_a_detector_is_scanned_by_object_with_its_annotations(tmp_path):
    boxes = [(4, 4, 12, 12), (20, 10, 28, 18)]
    write_png(tmp_path / "photos/a.png", scene(*((box, (0.9, 0.1, 0.1)) for box in boxes)))
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "height": HEIGHT, "width": WIDTH}],
        "categories": [{"id": 1, "name": "blob"}],
        "annotations": [
            {"id": k, "image_id": 1, "category_id": 1, "bbox": [*box[:2], 8, 8]}
            for k, box in enumerate(boxes)
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    data = {"images": tmp_path / "photos", "coco": tmp_path / "coco.json"}
    model = gs.load_model(BlobDetector(shortcut=True), task="detection")
    first, *_, last = gs.scan(model, data, tmp_path / "out", only=["hue"]).checks
    assert first.headline == (
        "A change of hue on the annotated objects changes the answer on 2 of 2 objects; "
        "both are common. These are too few images to say how often."
    )
    assert (last.name, last.status) == ("around_annotated_objects_hue", "inconclusive")
    assert "could not be tested. The model finds no object" in last.headline
    assert "This was an object in Python" in (tmp_path / "out/suite.yaml").read_text("utf-8")


def test_folders_that_fit_no_class_fall_back_on_the_first_answer(project):
    told = scan("--only", "hue")
    assert "fit no one class of the model: 'green', 'red'" in told
    assert "on 2 of 2 images" in told
    assert gs.run("gapsight-out/suite.yaml")["hue"].gap_rate.count == 2


def test_hue_is_left_out_for_grey_photos(project):
    for file in project.glob("photos/*/*.png"):
        Image.open(file).convert("L").save(file)
    (project / "nets.py").write_text(
        "import torch\ndef Channels():\n"
        "    return lambda x: torch.stack([x.mean((1, 2, 3)) * 3 - 0.3, x.mean((1, 2, 3))], 1)"
    )
    scan("--only", "hue,lighting", status=3)
    assert [check.name for check in gs.Results.load("gapsight-out").checks] == ["lighting"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "100"], "too small for 16 changes"),
        (["--only", "fgo"], "Did you mean 'fog'"),
        (["--only", "swap", "--task", "multilabel"], "needs a classifier"),
        (["--masks", "nowhere"], "nowhere"),
        (["--mean", "1,2"], "model.mean"),
    ],
)
def test_bad_options_are_refused_before_any_work(project, options, message):
    assert message in scan(*options, status=2)
    assert not (project / "gapsight-out").exists()


def test_a_planted_shortcut_is_ranked_first():
    (first, *_) = scan_planted.scanned("position", seed=0, images=30, budget=3000)
    assert first.name == "shift"


def answer(first, second, expected):
    top = [
        ClassScore(label=name, probability=0.4, expected=name == expected)
        for name in (first, second)
    ]
    return Outcome(answer=Answer(text=first, label=first, top=top), score=0.4, margin=0)


def gap(grade, before="cab", after="tabby", runner_up="minivan"):
    return finding(
        grade=grade,
        classes=(0,),
        before=answer(before, runner_up, before),
        after=answer(after, "jeep", before),
    )


HELD, WRONG = finding(verdict="no_gap_found"), finding(verdict="already_wrong")
TERRIER = gap("sturdy", "Norfolk terrier", "Norwich terrier", "Norwich terrier")


@pytest.mark.parametrize(
    ("findings", "sentence"),
    [
        (
            [gap("common"), gap("fragile"), gap("borderline"), HELD, WRONG],
            "Fog changes the answer on 2 of 4 images; 1 of these is common.",
        ),
        (
            [gap("common"), gap("common", after="cab")],
            "Fog changes the answer on 1 of 2 images, and sharply lowers the confidence on 1 more; "
            "both are common.",
        ),
        (
            [TERRIER, gap("sturdy", "tabby", "beagle")],
            "Fog changes the answer on 2 of 2 images; both take a search to find. "
            "In 1, the model only takes one dog for another.",
        ),
        (
            [gap("common"), gap("sturdy"), gap(None)],
            "Fog changes the answer on 3 of 3 images; 1 of the worst 2 is common.",
        ),
        ([gap("borderline"), HELD], "Fog breaks only 1 of 2 images, which was borderline anyway."),
        ([HELD, WRONG], "Fog showed no gap on 1 image."),
        ([WRONG], "Fog could not be tested. Every unchanged image is wrong already."),
    ],
)
def test_sentences_claim_no_more_than_was_found(findings, sentence, monkeypatch):
    monkeypatch.setattr("gapsight.workflows.scan.ranking.MIN_SAMPLES", 1)
    model = Model(None, name="net", labels=imagenet_labels())
    result = invariance(*findings, **PassRule().tally(Findings(findings)))
    assert headline("Fog", result, model) == sentence
    noted = "Norfolk terrier → Norwich terrier" in "".join(second_choices(result, model))
    assert noted == (TERRIER in findings)
