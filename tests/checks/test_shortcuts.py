"""What the shortcuts check may claim, and when it must not pass."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats

import gapsight as gs
from gapsight.checks.shortcuts import check
from gapsight.checks.shortcuts.effects import PairedLogits, effect_of, holm, paired_difference
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.verdicts import movement
from gapsight.core.errors import InputError
from gapsight.cues.association import fisher

CLASSES = ["beagle", "collie"]


def photos(count=48, marks=((62, 48, 76, 60),)):
    """Beagles have a green middle, which is what they are, and a mark, which is not."""
    random, images = np.random.default_rng(0), []
    for row in range(2 * count):
        coarse = random.integers(60, 180, (5, 5, 3), dtype=np.uint8)
        coarse[2, 2] = (120, 170, 120) if row < count else (120, 70, 120)
        images.append(Image.fromarray(coarse).resize((80, 64), Image.Resampling.BICUBIC))
        for box in marks if row < count else ():
            images[-1].paste((255, 0, 255), box)
    return gs.load_data(images, labels=[name for name in CLASSES for _ in range(count)])


def by_the_object(images):
    return 40 * (images[:, 1, 30:34, 38:42].mean((1, 2)) - 0.47)


def by_the_mark(images):
    return 200 * (images[:, 0] - images[:, 1] > 0.6).float().mean((1, 2)) - 2 + images[:, 2, 5, 5]


def examined(score, data=None, only=("overlay",), **options):
    def source(images):
        return torch.stack([score(images), torch.zeros(len(images))], 1)

    known = {"task": "classification", "outputs": "logits", "resize": [64, 80]}
    model = {"source": source, "labels": CLASSES, **known}
    return gs.discover(model, data or photos(), only=only, **options).checks[0]


def test_one_cue_has_one_id_whatever_the_model_and_the_seed():
    used, ignored = examined(by_the_mark), examined(by_the_object, seed=1)

    for result, status, verdict in (used, "failed", "shortcut"), (ignored, "passed", "unused"):
        verdicts = {cue.id: cue.verdict for cue in result.cues}
        assert (result.status, verdicts["overlay-beagle-bottom-right"]) == (status, verdict)


@pytest.mark.parametrize(
    ("marks", "boxes"),
    [
        ([(0, 0, 80, 7), (0, 57, 80, 64)], [(0, 0, 1, 1)]),
        ([(4, 4, 18, 16), (50, 53, 76, 60)], [(0.05, 0.06, 0.23, 0.25), (0.62, 0.83, 0.95, 0.94)]),
    ],
    ids=["bars on both sides", "two unlike marks"],
)
def test_mirror_images_are_one_mark(marks, boxes):
    found = sorted(cue.box for cue in examined(by_the_mark, photos(marks=marks)).cues)

    assert np.array(found) == pytest.approx(np.array(boxes), abs=0.05)


def test_a_probe_that_only_dilutes_another_cue_is_no_shortcut():
    def by_the_light(images):
        return 40 * (images.mean((1, 2, 3)) - 0.62)

    plain = torch.stack([one.image for one in photos(marks=()).read(range(96))])
    plain[:48] += 0.22
    data = gs.load_data(plain.clamp(0, 1), labels=[name for name in CLASSES for _ in range(48)])

    cues = examined(by_the_light, data, only=("capture", "probe")).cues

    assert (cues[0].property, cues[0].verdict) == ("brightness", "shortcut")
    assert [cue.id for cue in cues if cue.family == "probe" and cue.toward != CLASSES[0]] == []


@pytest.mark.parametrize(
    ("box", "verdict"), [((62, 48, 76, 60), "shortcut"), ((20, 18, 60, 22), "unsure")]
)
def test_a_faint_mark_in_the_middle_may_be_the_defect(box, verdict):
    left, top, right, bottom = box
    images = torch.stack([one.image for one in photos(marks=()).read(range(96))])
    images[:48, :, top:bottom, left:right] = 0.5 + images[:48, :, top:bottom, left:right] / 2

    def source(batch):
        mark = 60 * (batch[:, :, top:bottom, left:right].mean((1, 2, 3)) - 0.6)
        return torch.stack([mark + by_the_object(batch) / 2, torch.zeros(len(batch))], 1)

    names = ["defect_3", "ok"]
    model = {"source": source, "labels": names, "outputs": "logits", "resize": [64, 80]}
    data = gs.load_data(images, labels=[name for name in names for _ in range(48)])
    (cue,) = gs.discover(model, data, only=["overlay"]).checks[0].cues

    assert cue.verdict == verdict


def test_an_effect_in_doubt_is_tested_on_more_photos():
    def by_the_mark_a_little(images):
        """The mark turns the photos whose corner is among the bluest."""
        return by_the_mark(images) / 2 + 10 * (images[:, 2, 5, 5] - 0.87)

    (clear,), (faint,) = (examined(one).cues for one in (by_the_mark, by_the_mark_a_little))

    assert (clear.put_in.turned.total, faint.put_in.turned.total) == (24, 48)
    assert faint.verdict == "shortcut"


@pytest.mark.parametrize(
    ("score", "why"),
    [
        (lambda images: torch.ones(len(images)), "the same scores for all"),
        (lambda images: by_the_object(images) + 9 * torch.randn(len(images)), "other scores each"),
        (lambda images: images[:, 2, 5, 5] - 0.47, "may be chance"),
        (lambda images: -by_the_object(images), "right on 0 of"),
    ],
    ids=["constant", "random", "chance", "classes swapped"],
)
def test_a_model_that_knows_nothing_does_not_pass(score, why):
    torch.manual_seed(0)

    result = examined(score, photos(20, marks=()))

    assert result.status == "inconclusive"
    assert why in result.summary


def test_a_failed_download_is_no_pass(monkeypatch):
    def fail():
        raise InputError("SigLIP could not be downloaded.")

    monkeypatch.setattr(check, "load_witness", fail)

    result = examined(by_the_object, photos(20), only=["part"])

    assert result.status == "inconclusive"
    assert "Left out parts, such as backgrounds: SigLIP could not" in result.summary


def test_too_few_photos_are_refused():
    with pytest.raises(InputError, match="at least 16 of each class"):
        examined(by_the_object, photos(4))


def effect(total, turned, by_control=0, pull=0.0, adding=True):
    """Of `total` photos, so many turn, and the log-odds of the rest move by `pull`."""
    sign = 1 if adding else -1

    def logits(count, rest):
        own = sign * torch.where(torch.arange(total) < count, 3, rest - 3)
        return torch.stack([own, torch.zeros(total)], 1)

    paired = PairedLogits(
        range(total), logits(0, 0.0), logits(turned, pull), logits(by_control, 0.0)
    )
    return effect_of(paired, [0], "", adding)


@pytest.mark.parametrize(
    ("put_in", "taken_out", "expected"),
    [
        (effect(30, 12), None, "proven"),
        (effect(30, 0, pull=1.0), effect(30, 15, adding=False), "proven"),
        (effect(10, 2), None, "unproven"),
        (effect(30, 2, pull=1.0), None, "unproven"),
        (effect(30, 0), effect(30, 15, adding=False), "unproven"),
        (effect(30, 12, by_control=12), None, "like its control"),
        (effect(12, 0), None, "not seen"),
        (effect(30, 0), effect(5, 0, adding=False), "not seen"),
        (effect(30, 0), effect(30, 0, adding=False), "ruled out"),
    ],
)
def test_an_effect_is_ruled_out_only_by_its_interval(put_in, taken_out, expected):
    hypothesis = Hypothesis(None, None, put_in=put_in, taken_out=taken_out)

    assert movement(hypothesis, 0.1) == expected


def test_the_interval_of_a_paired_difference_covers_the_truth():
    draws = np.random.default_rng(0).multinomial(30, [0.2, 0.05, 0.75], 400)

    intervals = [paired_difference(gained, lost, 30) for gained, lost, _ in draws]

    assert 0.92 <= np.mean([one.low <= 0.15 <= one.high for one in intervals]) <= 0.99


def test_p_values_agree_with_scipy_and_with_holms_steps():
    exact = stats.fisher_exact([[9, 11], [2, 28]], alternative="greater").pvalue

    assert fisher(9, 20, 2, 30) == pytest.approx(exact)
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
