import pytest
import torch

import gapsight as gs
from gapsight.engine import answers_at_random
from gapsight.expectations import NoNewObjects
from gapsight.models.reading import decisions
from support.small import StrongestChannel, flat_images, noise_images, run_check, verdicts
from support.tasks import RED, BlobDetector, Segmenter, Steering, redness, scene

REDS = flat_images((0.8, 0.2, 0.2))
MILD = {"change": {"kind": "pixels", "epsilon": 0.01}, "search": {"kind": "random", "steps": 4}}


def deaf(images):
    return torch.tensor([4.0, -1.0, 0.0]) + images.mean((2, 3)) / 10


def test_a_check_that_cannot_fail_is_inconclusive_and_says_what_to_state():
    result, _ = run_check(deaf, REDS, allow_inconclusive=1, **MILD)
    assert (result.status, verdicts(result)) == ("inconclusive", ["inconclusive"] * 2)
    assert "could not be made to fail" in result.findings[0].reason
    assert "`outputs`" in result.explain_failure()


def test_it_only_gets_a_note_when_nothing_was_guessed():
    result, _ = run_check(
        gs.load_model(deaf, task="classification", outputs="logits"), REDS, **MILD
    )
    assert result.status == "passed"
    assert "could not be made to fail" in result.notes[0]


def test_a_suite_can_turn_it_off():
    result, _ = run_check(deaf, REDS, health_check=False, **MILD)
    assert (result.status, result.notes) == ("passed", ())


@pytest.mark.parametrize(
    ("model", "data", "expect"),
    [
        # Grey, noise and every other image of the data are red to this one.
        (lambda x: x.mean((2, 3)) * 10 + torch.tensor([5.0, 0, 0]), REDS, None),
        (BlobDetector(), [scene(((4, 4, 14, 12), RED))], None),
        (BlobDetector(), [scene(), scene()], NoNewObjects()),
        (gs.load_model(Segmenter(), task="segmentation"), [scene(((4, 4, 24, 22), RED))], None),
        (gs.load_model(Steering(), task="regression"), [scene(((4, 20, 8, 32), RED))], None),
    ],
    ids=["one class", "detector", "empty roads", "segmenter", "regressor"],
)
def test_a_sound_check_passes_without_a_word(model, data, expect):
    result, _ = run_check(model, data, expect=expect, **MILD)
    assert (result.status, result.notes) == ("passed", ())


def test_a_region_that_the_model_ignores_is_a_pass():
    model = StrongestChannel(before=lambda images: images[..., 9:])
    region = {"kind": "box", "box": [0, 0, 8, 12]}
    result, _ = run_check(model, REDS, region=region, change="repaint", search="random")
    assert (result.status, result.notes) == ("passed", ())


def test_nothing_new_proves_nothing_of_a_detector_that_finds_nothing():
    def blind(images):
        box = torch.tensor([[4.0, 4, 14, 12]])
        return [
            {"boxes": box, "scores": x.mean()[None] / 5, "labels": torch.tensor([0])}
            for x in images
        ]

    result, _ = run_check(blind, [scene()], expect=NoNewObjects(), **MILD)
    assert result.status == "inconclusive"


def test_it_costs_a_few_passes():
    def passes(**fields):
        seen = []
        model = StrongestChannel(before=lambda images: seen.append(len(images)) or images)
        run_check(model, REDS, **MILD, **fields)
        return sum(seen)

    assert 2 < passes() - passes(health_check=False) <= 5


def only_the_health_check_objects(model, data, **fields):
    statuses = [
        run_check(
            model,
            data,
            change="hue",
            search={"kind": "grid", "steps": 8},
            health_check=on,
            **fields,
        )[0].status
        for on in (False, True)
    ]
    return statuses == ["passed", "inconclusive"]


def test_it_alone_catches_similarities_that_are_read_as_probabilities():
    def similarities(images):
        red, _, blue = images.mean((2, 3)).unbind(1)
        return 0.2 + 0.1 * torch.stack([red, 0 * red, 0 * red, blue], 1)

    model = gs.load_model(similarities, labels=["truck", "car", "bus", "sky"])
    misread = model.read_as(decisions("tried", scores="probabilities"))
    expect = {"kind": "stays_in", "classes": ["truck", "car", "bus"]}
    assert only_the_health_check_objects(misread, REDS, expect=expect)


def test_it_alone_catches_sigmoids_that_are_read_as_a_softmax(monkeypatch):
    def detr(images):
        sure = 20 * redness(images).mean((1, 2)).clamp(min=0) - 6
        logits = torch.stack([sure, 0 * sure - 12, 0 * sure - 12], 1)[:, None]
        return {"logits": logits, "pred_boxes": torch.full((len(images), 1, 4), 0.5)}

    assert run_check(detr, REDS, change="hue")[0].status == "failed"
    monkeypatch.setattr("gapsight.models.detections._require_softmax", lambda logits: None)
    misread = gs.load_model(detr).read_as(decisions("tried", classes=2))
    assert only_the_health_check_objects(misread, REDS)


def test_it_alone_catches_a_class_number_that_is_read_as_the_score(monkeypatch):
    def end_to_end(images):
        rows = torch.zeros(len(images), 300, 6)
        rows[:, 0] = torch.tensor([4.0, 4, 10, 8, 0, 1])
        rows[:, 0, 4] = redness(images).mean((1, 2)).clamp(0.01, 0.95)
        return rows

    monkeypatch.setattr("gapsight.models.box_reading._refuse_rows", lambda head, trial: None)
    misread = gs.load_model(end_to_end, outputs="yolov8", labels=["head", "helmet"])
    assert only_the_health_check_objects(misread, REDS)


def at_random(noise):
    generator = torch.Generator().manual_seed(0)
    return lambda x: x.mean((2, 3)) * 10 + noise * torch.randn(len(x), 3, generator=generator)


def test_a_random_models_gaps_are_not_blamed_on_the_change():
    fields = {**MILD, "search": {"kind": "random", "steps": 16}}
    data = flat_images((0.6, 0.4, 0.4), count=12)
    assert run_check(at_random(2), data, health_check=False, **fields)[0].status == "failed"
    result, _ = run_check(at_random(2), data, **fields)
    assert result.status == "inconclusive"
    assert "answers at random" in result.notes[0]


def test_a_little_randomness_is_named_and_hides_no_gap():
    result, _ = run_check(at_random(0.02), REDS, change="hue", search="grid")
    assert verdicts(result) == ["gap", "gap"]
    assert "answers at random" in result.notes[0]


def test_bare_classes_drawn_at_random_are_noticed():
    draws = iter([0] * 1000)

    def model(images):
        return torch.eye(3)[[next(draws) for _ in images]]

    loaded = gs.load_model(model, outputs="probabilities")
    sample = gs.load_data(noise_images(1)).read(range(1))[0]
    loaded.inspect(sample)
    draws = iter([0, 0, 0, 1])
    assert answers_at_random(loaded, sample)
