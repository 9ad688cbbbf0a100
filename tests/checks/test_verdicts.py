import numpy as np
import pytest
import torch
from PIL import Image

import gapsight as gs
from support.small import StrongestChannel, flat_images, run_check, verdicts

RED = flat_images([0.8, 0.2, 0.2])


def test_a_gap_fails_the_check_and_its_image_shows_it(tmp_path):
    result, folder = run_check(StrongestChannel(), RED, tmp_path, change="hue")
    assert (result.status, verdicts(result)) == ("failed", ["gap", "gap"])
    assert result.findings[0].image == "images/check/0.png"
    assert np.array(Image.open(folder / "images/check/0.png"))[0, 0].argmax() != 0
    with pytest.raises(AssertionError, match=r"check: failed(.|\n)*hue [+-]\d+°"):
        gs.Results.load(folder).assert_passed()


def test_without_a_gap_the_worst_image_is_saved_all_the_same():
    result, folder = run_check(StrongestChannel(), RED, change={"kind": "hue", "degrees": 20})
    finding = result.findings[0]
    assert (result.status, finding.verdict) == ("passed", "no_gap_found")
    assert abs(finding.parameters["turn"]) == 20
    assert finding.after.score < finding.before.score
    assert (folder / finding.image).is_file()


@pytest.mark.parametrize(
    ("labels", "allowed", "status"),
    [
        ([0, 0, 1], 0.5, "passed"),
        ([0, 1, 1], 0.5, "inconclusive"),
        ([0, 1, 1], "70%", "passed"),
        ([1, 1, 1], 1, "inconclusive"),
    ],
)
def test_too_many_already_wrong_make_it_inconclusive(labels, allowed, status):
    data = gs.load_data(flat_images([0.8, 0.2, 0.2], 3), labels=labels)
    change = {"kind": "hue", "degrees": 20}
    result, _ = run_check(StrongestChannel(), data, change=change, allow_already_wrong=allowed)
    assert verdicts(result) == ["already_wrong" if label else "no_gap_found" for label in labels]
    assert result.status == status


def test_an_empty_or_cropped_away_region_is_inconclusive():
    masks = torch.zeros(3, 12, 18)
    masks[1, :, :2] = masks[2, :, :6] = 1
    data = gs.load_data(flat_images([0.8, 0.2, 0.2], 3), masks={"part": masks})
    model = gs.load_model(StrongestChannel(), crop=12)
    result, _ = run_check(model, data, change="hue", region="part")
    assert [f.reason for f in result.findings[:2]] == [
        "The region is empty.",
        "The model's crop hides all of the region.",
    ]
    assert (result.status, result.findings[2].visible) == ("inconclusive", 0.5)


def test_a_change_that_cannot_alter_the_image_is_no_pass():
    model = StrongestChannel(after=lambda logits: logits + torch.tensor([1.0, 0, 0]))
    result, _ = run_check(model, flat_images([0.5, 0.5, 0.5]), change="hue", search="grid")
    assert result.status == "inconclusive"
    assert "nothing was tested" in result.findings[0].reason


def test_a_target_is_reached_and_ends_the_search():
    search = {"kind": "gradient", "target": 2, "until": 0.9}
    finding = run_check(StrongestChannel(), RED, change="pixels", search=search)[0].findings[0]
    assert (finding.stopped, finding.after.answer.label) == ("goal", "2")
    assert finding.after.target_score >= 0.9 > finding.steps[-2].target_score


@pytest.mark.parametrize("change", ["hue", {"kind": "pixels", "epsilon": 0.3}])
def test_mixed_sizes_and_batch_sizes_give_each_sample_its_own_result(change):
    images = [flat_images([0.8, 0.3, 0.2], 1, *size)[0] for size in [(12, 18), (20, 9), (12, 18)]]
    model = gs.load_model(StrongestChannel(), resize=(8, 8))
    together, folder = run_check(model, images, change=change)
    apart, _ = run_check(model, images, change=change, batch_size=1)
    assert [f.words for f in together.findings] == [f.words for f in apart.findings]
    assert [Image.open(folder / f.image).size for f in together.findings] == [
        (18, 12),
        (9, 20),
        (18, 12),
    ]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"region": "paint"}, "checks.0.region: The data has no mask 'paint'"),
        ({"expect": {"kind": "stays_in", "classes": "gren"}}, "expect.classes: .*mean 'green'"),
        ({"expect": {"kind": "stays_in", "classes": [0, 1, 2]}}, "nothing could fail"),
        ({"change": "pixels", "search": "grid"}, "A grid cannot cover"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(tmp_path, check, message):
    model = gs.load_model(StrongestChannel(), labels=["red", "green", "blue"])
    with pytest.raises(gs.InputError, match=message):
        run_check(model, RED, tmp_path / "out", **{"change": "hue", **check})
    assert not (tmp_path / "out").exists()


def test_a_large_photo_is_searched_as_a_reduced_copy_unless_turned_off(tmp_path):
    Image.new("RGB", (400, 300), (200, 50, 50)).save(tmp_path / "large.jpg")
    model = gs.load_model(StrongestChannel(), resize=30)
    for reduce, size in [(True, (80, 60)), (False, (400, 300))]:
        data = gs.load_data(tmp_path / "large.jpg", reduce=reduce)
        result, folder = run_check(model, data, change="hue", search={"steps": 4})
        finding = result.findings[0]
        assert (
            Image.open(folder / finding.original).size
            == Image.open(folder / finding.image).size
            == size
        )
        assert any("reduce" in note for note in finding.notes) == reduce


def test_a_grey_model_takes_a_colour_image_after_a_grey_one():
    model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, (12, 18)), torch.nn.Flatten())
    images = [flat_images([0.5], 1)[0], RED[0]]
    result, _ = run_check(model, images, change="lighting", search={"steps": 4})
    assert all(finding.after is not None for finding in result.findings)
