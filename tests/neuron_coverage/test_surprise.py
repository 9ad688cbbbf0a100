"""Surprise adequacy beside dnn-tip 0.1.1, and beside closed forms where that cannot go."""

import numpy as np
import pytest
from dnn_tip import surprise as peer

from gapsight import InputError
from gapsight.coverage import DSA, LSA, MDSA, CoverageState, Profile, Recorder
from support.small import noise_images, small_cnn

pytestmark = pytest.mark.filterwarnings("ignore:The version of scipy", "error::RuntimeWarning")

ALL = [LSA(), MDSA(), DSA(), LSA(by_class=True), MDSA(by_class=True)]


def traces(count, width, seed, offset=0):
    random = np.random.default_rng(seed)
    answers = np.arange(count) % 3
    scales = np.linspace(0.1, 0.5, width)
    return offset + (random.normal(size=(count, width)) + answers[:, None] / 2) * scales, answers


def by_peer(criterion, training, tests):
    kind = getattr(peer, type(criterion).__name__)
    if isinstance(criterion, DSA):
        return kind(*training, badge_size=1000)(*tests)
    if criterion.by_class:
        return peer.MultiModalSA.build_by_class(*training, lambda own, _: kind(own))(*tests)
    return kind(training[0])(*tests)


@pytest.mark.parametrize("criterion", ALL, ids=lambda one: one.describe())
@pytest.mark.parametrize(("count", "width", "offset"), [(90, 7, 1e4), (1500, 310, 0)])
def test_scores_equal_dnn_tips(criterion, count, width, offset, monkeypatch):
    monkeypatch.setattr(peer.gc, "collect", lambda: None)  # Its DSA would spend seconds on this.
    training, tests = traces(count, width, 0, offset), traces(12, width, 1, offset)
    expected = by_peer(criterion, training, tests)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(criterion.fit(*training)(*tests), expected, rtol=0, atol=1e-6)


SINGULAR = {
    "a dead neuron": lambda x: np.c_[x, np.full(len(x), 0.1)],
    "a repeated neuron": lambda x: np.c_[x, x[:, :1] + x[:, 1:2]],
    "more neurons than inputs": lambda x: np.tanh(
        x @ np.random.default_rng(0).normal(size=(5, 80))
    ),
    "all alike": lambda x: np.full_like(x, 0.1),
}


@pytest.mark.parametrize("criterion", ALL, ids=lambda one: one.describe())
@pytest.mark.parametrize("name", SINGULAR)
@pytest.mark.parametrize("count", [3, 30])
def test_singular_data_gives_finite_scores_that_rise_off_its_span(criterion, name, count):
    training, answers = traces(count, 5, 0)
    training = SINGULAR[name](training)
    score, away = criterion.fit(training, answers), training.copy()
    away[:, -1] += 50
    usual, odd = score(training, answers), score(away, answers)
    assert np.isfinite([usual, odd]).all()
    assert (odd > usual).all()


@pytest.mark.parametrize("name", ["a dead neuron", "a repeated neuron"])
def test_a_neuron_that_tells_nothing_new_leaves_mdsa_as_it_is(name):
    (training, answers), (tests, theirs) = traces(60, 5, 0), traces(9, 5, 1)
    scores = MDSA().fit(SINGULAR[name](training), answers)(SINGULAR[name](tests), theirs)
    np.testing.assert_allclose(scores, peer.MDSA(training)(tests), atol=1e-6)


def test_lsa_stays_finite_where_the_density_underflows():
    score = LSA().fit(np.array([[-1.0], [1.0]]), np.zeros(2))
    variance = 2 * 2 ** (-2 / 5)
    expected = 999**2 / (2 * variance) + np.log(2 * np.sqrt(2 * np.pi * variance))
    assert score(np.array([[1000.0]]), np.zeros(1)) == pytest.approx(expected)


def test_dsa_measures_from_the_neighbour_and_an_unseen_answer_is_infinite():
    score = DSA().fit(np.array([[0.0], [10.0], [-2.0], [5.0]]), np.array([0, 0, 1, 1]))
    assert score(np.array([[4.0], [4.0]]), np.array([0, 7])).tolist() == [2, np.inf]
    with pytest.raises(InputError, match="two classes"):
        DSA().fit(np.eye(3), np.zeros(3))


def varied(count, seed):
    return noise_images(count, seed=seed) * noise_images(count, 1, 1, seed=seed + 1)


@pytest.fixture(scope="module")
def recorded():
    recorder = Recorder.of(small_cnn(), noise_images())
    return recorder(varied(200, 0)), recorder(varied(40, 2))


def test_a_trace_is_the_layer_before_the_logits_and_its_class_the_models_answer(recorded):
    tests, network, images = recorded[1], small_cnn(), varied(40, 2)
    profile = Profile(tests.layout, traces=True).update(tests)
    values, answers = MDSA().training(profile)
    np.testing.assert_allclose(values, network[:3](images).mean((2, 3)).detach(), atol=1e-6)
    assert answers.tolist() == network(images).argmax(1).tolist()


def test_coverage_up_to_a_bound_equals_dnn_tips(recorded):
    training, tests = recorded
    profile = Profile(tests.layout, traces=True).update(training)
    scores = MDSA().surprise(profile, tests)
    upper = float(np.percentile(scores, 80))
    hit = peer.SurpriseCoverageMapper(30, upper).get_coverage_profile(scores)
    state = CoverageState(tests.layout, [MDSA(k=30, upper=upper)], profile)
    assert state[0].gain(tests).tolist() == hit.sum(1).tolist()
    assert 0 < state.update(tests).values[0] == hit.any(0).mean() < 1


def test_the_default_range_is_that_of_training_inputs_held_out_in_turn(recorded):
    training, tests = recorded
    profile = Profile(tests.layout, traces=True).update(training)
    values, folds = MDSA().training(profile)[0], np.arange(200) % 10
    held = np.concatenate([peer.MDSA(values[folds != k])(values[folds == k]) for k in range(10)])
    scores = MDSA().surprise(profile, tests).clip(held.min(), held.max())
    expected = np.histogram(scores, 100, (held.min(), held.max()))[0] > 0
    assert CoverageState(tests.layout, ["mdsa"], profile).update(tests).values == [expected.mean()]


def test_traces_survive_merging_and_saving_and_so_does_their_state(recorded, tmp_path):
    (training, tests), layout = recorded, recorded[0].layout
    whole, first, second = (
        Profile(layout, traces=True).update(training[rows])
        for rows in (slice(None), slice(70), slice(70, None))
    )
    first.merge(second).save(tmp_path / "profile")
    loaded = Profile.load(tmp_path / "profile", layout)
    assert LSA().surprise(loaded, tests).tolist() == LSA().surprise(whole, tests).tolist()
    state = CoverageState(layout, ["lsa"], first).update(tests)
    state.save(tmp_path / "state")
    assert CoverageState.load(tmp_path / "state", layout, loaded).values == state.values


def test_a_profile_without_traces_says_so(recorded):
    training, layout = recorded[0], recorded[0].layout
    plain = Profile(layout).update(training)
    with pytest.raises(InputError, match=r"made without them. Profile the training images again"):
        CoverageState(layout, ["lsa"], plain)
    with pytest.raises(InputError, match="holds no traces"):
        Profile(layout, traces=True).merge(plain)
