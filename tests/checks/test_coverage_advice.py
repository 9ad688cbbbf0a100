"""A coverage check's scale, what it finds untested, and surprise, through the public `run`."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.checks import recording
from gapsight.checks.coverage import scale
from gapsight.coverage import DSA, KMNC, MDSA, NBC, TKNC, CoverageState, Profile, Recorder
from gapsight.data.png import read_png, write_png
from support.small import noise_images

COLOURS = ["red", "green", "blue"]


def colour_net():
    """Each colour has six neurons. Which of them leads depends on the other two channels."""
    angles = torch.arange(6) * torch.pi / 3
    own = torch.stack([torch.full((6,), 5.0), angles.cos(), angles.sin()], 1)
    first, last = nn.Conv2d(3, 18, 1), nn.Linear(18, 3, bias=False)
    first.weight.data = torch.cat([own.roll(k, 1) for k in range(3)])[..., None, None]
    first.bias.data = -0.2 * (angles.cos() + angles.sin()).repeat(3)
    last.weight.data = torch.eye(3).repeat_interleave(6, 1)
    return nn.Sequential(first, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), last).eval()


def photos(colours, each, seed):
    labels = [colour for colour in colours for _ in range(each)]
    images = 0.4 * noise_images(len(labels), 1, 1, seed=seed)
    images[range(len(labels)), [COLOURS.index(label) for label in labels]] += 0.6
    return (images.repeat(1, 1, 4, 6) * 255).round() / 255, labels


TRAINING = photos(COLOURS, 40, seed=1)
NO_BLUE, ALL_COLOURS = photos(COLOURS[:2], 24, seed=2), photos(COLOURS, 16, seed=3)


def as_data(given):
    return gs.load_data(given[0], labels=given[1])


def suite(tests, criteria, profile=None, **model):
    check = gs.Coverage(name="c", profile=profile or as_data(TRAINING), criteria=criteria)
    model = gs.load_model(colour_net(), **model or {"labels": COLOURS})
    return gs.Suite(model=model, data=as_data(tests), checks=[check])


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    criteria = [NBC(minimum=0.9), TKNC(minimum=0.9), KMNC(k=20), DSA(k=10)]
    return gs.run(suite(NO_BLUE, criteria), tmp_path_factory.mktemp("failed"))


def test_the_missing_kind_of_photo_is_named_and_shown(failed):
    found = failed["c"].untested[0]
    assert (failed["c"].status, found.score) == ("failed", 1)
    assert [(one.label, one.training, one.tests) for one in found.parts] == [("blue", 40, 0)]
    # Blue's six neurons and its logit are left, and each photo leads in one neuron of a layer.
    assert failed["c"].scores[1].value == 14 / 21
    assert found.parts[0].cells == len(found.parts[0].photos) + 1 >= 5
    for photo in (photo for part in found.parts for photo in part.photos):
        assert torch.equal(read_png(failed.folder / photo.image), TRAINING[0][int(photo.sample)])
    assert (found.tried, found.with_all) == (120, 1)
    assert 5 <= found.needed < 120
    assert gs.Results.load(failed.folder)["c"].untested == failed["c"].untested


def test_no_kind_is_called_rare_in_a_fair_test_set(tmp_path):
    (found,) = gs.run(suite(ALL_COLOURS, KMNC(k=50)), tmp_path)["c"].untested
    assert (len(found.parts), found.also_rare) == (4, ())
    assert not any(part.rare for part in found.parts)


def test_without_labels_or_classes_the_missing_kind_is_found_by_its_features(tmp_path):
    stated = suite(NO_BLUE, "tknc", gs.load_data(TRAINING[0]), task="regression")
    parts = gs.run(stated, tmp_path)["c"].untested[0].parts
    assert {(part.rare, part.label, part.tests) for part in parts} == {(True, None, 0)}
    assert {TRAINING[1][int(photo.sample)] for part in parts for photo in part.photos} == {"blue"}


def test_corner_cases_are_shown_by_photos_that_are_held_out(failed):
    found = failed["c"].untested[1]
    assert (found.score, found.tried, found.with_all, found.needed) == (0, 60, None, None)
    assert "blue" in {photo.label for part in found.parts for photo in part.photos}


def test_the_scale_tells_a_narrow_test_set_from_a_fair_one(failed, tmp_path):
    narrow, (fair,) = (
        failed["c"].scales[1],
        gs.run(suite(ALL_COLOURS, "tknc"), tmp_path)["c"].scales,
    )
    assert (narrow.inputs, narrow.standing, fair.standing) == (48, "less", "alike")
    assert narrow.data == failed["c"].scores[1].value < narrow.low <= narrow.held_out


def test_the_scale_holds_its_images_out_of_the_profile_for_both_sides():
    recorder, criteria = Recorder.of(colour_net(), TRAINING[0]), [NBC(), KMNC(k=20)]
    kept, tests, layout = recorder(TRAINING[0]), recorder(NO_BLUE[0]), recorder.layout
    state = CoverageState(layout, criteria, Profile(layout).update(kept)).update(tests)
    blocks = SimpleNamespace(draw=lambda most, random: ([], tests[:most]))
    training = recording.Training(None, [], kept, Profile(layout))
    found = scale.scales(state, training, blocks, np.random.default_rng(0))

    random, expected = np.random.default_rng(0), []
    for order in (random.permutation(120) for _ in range(5)):
        empty = CoverageState(layout, criteria, Profile(layout).update(kept[order[48:]]))
        expected.append([empty.copy().update(one).values for one in (kept[order[:48]], tests)])
    actual = [[one.held_out for one in found], [one.data for one in found]]
    np.testing.assert_allclose(actual, np.mean(expected, axis=0))
    assert found[0].held_out > 0


def test_a_sample_of_the_training_images_leaves_every_figure_as_it_is(
    failed, tmp_path, monkeypatch
):
    monkeypatch.setattr(recording, "_MOST_KEPT", 60)
    result = gs.run(suite(NO_BLUE, [KMNC(k=20), DSA(k=10)]), tmp_path)["c"]
    assert (result.profiled, result.scores[0]) == (120, failed["c"].scores[2])
    assert len(Profile.load(tmp_path / result.profile, layout_of()).traces) == 120
    assert 40 < result.untested[0].tried < 80
    assert result.scales[0].inputs == result.untested[0].tried // 2


def layout_of():
    return Recorder.of(gs.load_model(colour_net(), labels=COLOURS), TRAINING[0]).layout


def test_photos_after_an_unreadable_file_are_still_the_right_ones(tmp_path):
    for number, image in enumerate(TRAINING[0][::4]):
        write_png(tmp_path / f"train/{number:02}.png", image)
    (tmp_path / "train/01.png").write_bytes((tmp_path / "train/01.png").read_bytes()[:40])
    results = gs.run(suite(NO_BLUE, "tknc", tmp_path / "train"), tmp_path / "out")
    shown = results["c"].untested[0].parts[0].photos[0]
    original = read_png(tmp_path / "train" / shown.sample)
    assert torch.equal(read_png(results.folder / shown.image), original)
    assert shown.label == "blue"  # The model's answer, since these have no labels.


def test_a_saved_profile_gives_the_same_surprise_and_says_what_it_cannot_show(failed, tmp_path):
    saved = failed.folder / failed["c"].profile
    result = gs.run(suite(NO_BLUE, DSA(k=10), saved), tmp_path)["c"]
    assert result.scores == failed["c"].scores[3:]
    assert (result.scores[0].is_count, result.scales, result.untested) == (False, (), ())
    assert "A saved profile holds figures about the neurons, and no images" in result.cannot_show


@pytest.mark.parametrize(
    ("criterion", "model", "message"),
    [
        ({"kind": "lsa", "layer": "1"}, {}, "counts no layer '1'"),
        ("dsa", {"task": "regression"}, "no classifier"),
        ("mdsa", {}, "made without them"),
    ],
)
def test_surprise_that_cannot_work_is_refused_before_any_work(tmp_path, criterion, model, message):
    Profile(layout_of()).save(file := tmp_path / "plain.safetensors")
    with pytest.raises(gs.InputError, match=message):
        gs.run(suite(NO_BLUE, criterion, file, **model), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_dsa_with_training_images_of_one_answer_is_inconclusive(tmp_path):
    reds = as_data(photos(["red"], 12, seed=0))
    result = gs.run(suite(NO_BLUE, DSA(minimum=0), reds), tmp_path)["c"]
    assert (result.status, "two classes" in result.summary) == ("inconclusive", True)


@pytest.mark.parametrize("by", ["lsa", "mdsa", "dsa"])
def test_select_ranks_the_kind_that_training_lacks_first(tmp_path, by):
    selection = gs.select(suite(ALL_COLOURS, "tknc", as_data(NO_BLUE)), tmp_path, by=by)
    assert {ALL_COLOURS[1][int(sample)] for sample in selection.ranking[:16]} == {"blue"}
    assert selection.scores[15] == np.inf > selection.scores[16]
    assert (
        type(selection).model_validate_json((tmp_path / "selection.json").read_text()) == selection
    )


def test_select_takes_the_settings_of_the_checks_own_criterion():
    selection = gs.select(suite(ALL_COLOURS, MDSA(layer="4")), by="mdsa")
    training, tests = (colour_net()(one[0]).detach().double() for one in (TRAINING, ALL_COLOURS))
    away = tests - training.mean(0)
    expected = (away @ training.T.cov(correction=0).inverse() * away).sum(1)
    rows = [int(sample) for sample in selection.ranking]
    assert selection.scores == pytest.approx(expected[rows].tolist(), rel=1e-3)
    assert rows[0] == expected.argmax()


def test_a_ranking_by_surprise_asks_for_the_training_images():
    bare = suite(NO_BLUE, "tknc").model_copy(update={"checks": (gs.Coverage(name="c"),)})
    with pytest.raises(gs.InputError, match="compares with the training images"):
        gs.select(bare, by="lsa")


def test_a_comparison_notes_another_profile_or_minimum_and_nothing_else(failed):
    result = failed["c"].model_copy(update={"profile_source": "a"})
    lowered = result.scores[1].model_copy(update={"minimum": 0.5})
    other = result.model_copy(update={"profile_source": "b", "scores": (lowered,)})
    profile, minimum = result.differences(other)
    assert "profiles are of different images" in profile
    assert minimum == "The minimum of TKNC k=1 is 90.0% in A, and 50.0% in B."
    assert result.differences(result) == []


def test_the_page_says_what_to_add(failed):
    page = (failed.folder / "report.html").read_text(encoding="utf-8")
    for words in (
        "Rare or missing in the tests: blue.",
        "Top-k neuron coverage",
        "not in the tests",
        "to meet this",
    ):
        assert words in page
    shown = [photo for one in failed["c"].untested for part in one.parts for photo in part.photos]
    assert page.count('src="data:image/webp') >= len(shown) > 0
