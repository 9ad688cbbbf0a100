"""Evidence for models that are no classifiers, against answers worked out by hand."""

import pytest

import gapsight as gs
from support.small import StrongestChannel, flat_images, run_check
from support.tasks import RED, BlobDetector, Segmenter, Steering, box_mask, scene

CAR, SKY = (8, 8, 24, 24), (0, 0, 48, 8)
EVIDENCE = {"draws": 32}


def finding_of(model, image, box, **check):
    data = gs.load_data(image[None], masks={"part": box_mask(box)[None]})
    (finding,) = run_check(model, data, region="part", evidence=EVIDENCE, **check)[0].findings
    return finding


@pytest.mark.parametrize(
    ("task", "network"), [("detection", BlobDetector), ("segmentation", Segmenter)]
)
def test_an_object_that_needs_red_is_lost_from_thirty_degrees_on(task, network):
    # Its lead of 0.6 in red falls by 0.01 a degree, and the model needs 0.3.
    image = scene(((0, 0, 48, 32), (0.05, 0.05, 0.2)), (CAR, RED))
    model = gs.load_model(network(shortcut=True), task=task)
    finding = finding_of(model, image, CAR, change="hue", search={"steps": 12})
    evidence = finding.evidence
    assert (finding.grade, evidence.unchanged.broken, evidence.survival.broken) == ("common", 0, 8)
    assert evidence.draws.low < 300 / 360 < evidence.draws.high
    assert abs(evidence.smallest.parameters["turn"]) == pytest.approx(30, abs=1)
    assert evidence.control.about_region is True


def test_steering_that_reads_the_whole_sky_is_not_about_one_strip_of_it():
    image = scene(((30, 16, 33, 32), (1, 1, 1)), ((0, 0, 48, 16), (0.5,) * 3))
    finding = finding_of(
        gs.load_model(Steering(shortcut=True), task="regression"),
        image,
        SKY,
        change={"kind": "pixels", "epsilon": 0.6},
        expect={"kind": "stays_within", "tolerance": 3},
        search={"steps": 12},
    )
    evidence = finding.evidence
    assert (finding.grade, evidence.draws.count) == ("sturdy", 0)
    # The strip is half of the sky, which counts twentyfold.
    assert evidence.smallest.parameters["linf"] == pytest.approx(0.3, abs=0.01)
    assert (evidence.control.about_region, evidence.control.area) == (False, 1)


def test_a_label_is_lost_where_its_channel_falls_below_a_half():
    network = StrongestChannel(gain=50.0, before=lambda images: images - 0.5)
    model = gs.load_model(network, task="multilabel", labels=["r", "g", "b"])
    check = {"change": "hue", "expect": {"kind": "same_labels", "classes": "r"}}
    result, _ = run_check(model, flat_images(RED, 1), evidence=EVIDENCE, **check)
    (finding,) = result.findings
    assert (finding.grade, finding.evidence.survival.broken) == ("common", 8)
    assert abs(finding.evidence.smallest.parameters["turn"]) == pytest.approx(90, abs=1)
    assert finding.evidence.smallest.after.answer.text == "loses r"


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_an_answer_that_ignores_a_jitter_is_as_wrong_with_a_region_as_without(task):
    post = (20, 4, 22, 28)

    def rooted(images):
        sure = images[:, 0].amax((1, 2)) - images[:, 1].amax((1, 2)) > 0.1
        if task == "segmentation":
            return (box_mask(post) * sure[:, None, None, None] - 0.5) * 20
        return [
            {"boxes": [post], "scores": [0.1 + 0.8 * one], "labels": [0]} for one in sure.tolist()
        ]

    model = gs.load_model(rooted, task=task, outputs="logits" if task == "segmentation" else None)
    image = scene((CAR, RED))
    check = {"change": "hue", "search": {"steps": 8}}
    whole = run_check(model, image[None], evidence=EVIDENCE, **check)[0].findings[0]
    part = finding_of(
        model, image, (0, 0, 25, 32) if task == "detection" else (8, 0, 21, 32), **check
    )
    assert part.evidence.unchanged.broken == whole.evidence.unchanged.broken == 6
