"""Every criterion against a plain, slow reference, and the laws that all of them keep."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gapsight import InputError
from gapsight.coverage import (
    KMNC,
    NBC,
    NC,
    SNAC,
    TKNC,
    TKNP,
    Activations,
    CoverageState,
    Criterion,
    Profile,
)
from gapsight.coverage.layout import Layer, Layout

CRITERIA = [
    *(KMNC(k=k) for k in (1, 2, 8, 1024)),
    *(kind(margin=m, tolerance=t) for kind in (NBC, SNAC) for m, t in [(0, 0), (0.5, 0), (0, 0.1)]),
    *(TKNC(k=k) for k in (1, 2, 9)),
    *(TKNP(k=k, ordered=ordered) for k in (1, 2, 9) for ordered in (False, True)),
    *(NC(threshold=threshold) for threshold in (0, 0.25, 0.5, 0.75)),
]
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def layout_of(*widths, weights=None):
    layers = [Layer(name=f"layer{k}", width=w, call=("", "f", k)) for k, w in enumerate(widths)]
    return Layout(rule="test", layers=layers, weights=weights)


def activations_of(layout, values, slack=0):
    values = np.array(values, np.float32)
    ends = ([f(values[:, part], axis=1) for part in layout.slices] for f in (np.min, np.max))
    least, greatest = (np.stack(one, 1) for one in ends)
    return Activations(layout, values, least - np.float32(slack), greatest)


@st.composite
def cases(draw):
    """Whole numbers, so that ties, constant neurons and values right on a bound are common."""
    layout = layout_of(*draw(st.lists(st.integers(1, 5), min_size=1, max_size=3)))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    reach, slack = draw(st.sampled_from([1, 3, 40])), draw(st.integers(0, 1))
    training, tests = (
        random.integers(-reach, reach + 1, (draw(st.integers(1, most)), layout.neurons))
        for most in (6, 20)
    )
    return activations_of(layout, training), activations_of(layout, tests, slack)


def measure(training, *parts):
    state = CoverageState(training.layout, CRITERIA, Profile(training.layout).update(training))
    for part in parts:
        state.update(part)
    return state


def plain_cells(criterion, training, tests, row):
    """The cells of one input, straight from the definitions."""
    values, cells, pattern = [Fraction(float(v)) for v in tests.values[row]], set(), []
    for layer, part in enumerate(tests.layout.slices):
        neurons = range(part.start, part.stop)
        top = sorted(neurons, key=lambda n: (-values[n], n))[: getattr(criterion, "k", 0)]
        pattern.append(tuple(top) if getattr(criterion, "ordered", False) else frozenset(top))
        low, high = float(tests.least[row, layer]), float(tests.greatest[row, layer])
        for n in neurons:
            seen, value = training.values[:, n].astype(float), values[n]
            least, greatest = Fraction(seen.min()), Fraction(seen.max())
            if criterion.kind == "kmnc" and least < greatest and least <= value <= greatest:
                section = math.floor((value - least) / (greatest - least) * criterion.k)
                cells.add((n, min(section, criterion.k - 1)))
            if criterion.kind in ("nbc", "snac"):
                reach = criterion.margin * seen.std() + criterion.tolerance * (greatest - least)
                if value > greatest + reach:
                    cells.add((n, 0))
                if criterion.kind == "nbc" and value < least - reach:
                    cells.add((n, 1))
            if criterion.kind == "tknc" and n in top:
                cells.add((n, 0))
            if criterion.kind == "nc" and value - low > criterion.threshold * (high - low):
                cells.add((n, 0))
    return {tuple(pattern)} if criterion.kind == "tknp" else cells


def test_every_built_in_kind_is_tested_here():
    built_in = {kind for kind, member in Criterion.members.items() if member.is_built_in()}
    in_test_surprise = {"lsa", "mdsa", "dsa"}
    assert {criterion.kind for criterion in CRITERIA} == built_in - in_test_surprise


@quick
@given(cases())
def test_figures_layers_and_leftovers_equal_a_plain_reference(case):
    training, tests = case
    layout = tests.layout
    for covered in measure(training, tests):
        criterion, width = covered.criterion, covered.criterion.cells_per_neuron
        each = [plain_cells(criterion, training, tests, row) for row in range(len(tests))]
        cells = set().union(*each)
        if width is None:
            assert covered.value == len(cells), criterion
            continue
        assert covered.value == len(cells) / (layout.neurons * width), criterion
        assert list(covered.by_layer().values()) == [
            sum(part.start <= n < part.stop for n, _ in cells) / ((part.stop - part.start) * width)
            for part in layout.slices
        ]
        assert [{divmod(c, width) for c in own.tolist()} for own in covered.cells(tests)] == each
        left = {
            layout.name_of(n): [cell for cell in range(width) if (n, cell) not in cells]
            for n in range(layout.neurons)
        }
        assert dict(covered.uncovered()) == {name: own for name, own in left.items() if own}


@quick
@given(cases())
def test_each_input_adds_what_was_foretold_and_coverage_never_falls(case):
    training, tests = case
    state = measure(training)
    for row in range(len(tests)):
        one, before = tests[row : row + 1], state.copy()
        state.update(one)
        for old, new in zip(before, state, strict=True):
            gain = new.store.count() - old.store.count()
            assert gain == old.gain(one)[0] == len(old.cells(one, only_new=True)[0]) >= 0
            assert new.value >= old.value
            assert new.gain(one)[0] == 0


@quick
@given(cases(), st.integers(1, 7), st.integers(0, 99))
def test_order_batch_size_and_merging_change_nothing(case, batch_size, seed):
    training, tests = case
    mixed = tests[np.random.default_rng(seed).permutation(len(tests))]
    batches = [mixed[first : first + batch_size] for first in range(0, len(tests), batch_size)]
    merged = measure(training, *batches[::2]).merge(measure(training, *batches[1::2]))
    whole = measure(training, tests)
    for other in (measure(training, *batches), merged):
        assert other.inputs == len(tests)
        for one, two in zip(whole, other, strict=True):
            assert np.array_equal(one.store.packed(), two.store.packed())


@quick
@given(cases(), st.integers(0, 20))
def test_a_merged_profile_has_the_statistics_of_all_its_inputs(case, cut):
    layout = case[1].layout
    far = activations_of(layout, case[1].values + 1e6)
    profile = Profile(layout).update(far[:cut]).merge(Profile(layout).update(far[cut:]))
    values = far.values.astype(float)
    assert profile.inputs == len(far)
    assert (profile.least == values.min(0)).all()
    assert (profile.greatest == values.max(0)).all()
    assert profile.mean == pytest.approx(values.mean(0), rel=1e-12)
    assert profile.std == pytest.approx(values.std(0), abs=1e-8)


def test_a_state_and_its_profile_survive_their_files(tmp_path):
    layout, random = layout_of(3, 4), np.random.default_rng(0)
    training, first, second = (activations_of(layout, random.normal(size=(9, 7))) for _ in range(3))
    Profile(layout).update(training).save(tmp_path / "profile")
    measure(training, first).save(tmp_path / "state")
    state = CoverageState.load(
        tmp_path / "state", layout, Profile.load(tmp_path / "profile", layout)
    )
    assert state.update(second).values == measure(training, first, second).values
    assert state.inputs == 18
    with pytest.raises(InputError, match="differs in its profile"):
        CoverageState.load(tmp_path / "state", layout, Profile(layout).update(second))
    with pytest.raises(InputError, match="differs in its criteria"):
        state.merge(CoverageState(layout, ["nc"]))
    with pytest.raises(InputError, match="holds no profile"):
        Profile.load(tmp_path / "state", layout)


def test_a_damaged_newer_or_foreign_profile_is_refused(tmp_path):
    layout, file = layout_of(2), tmp_path / "profile.safetensors"
    Profile(layout).update(activations_of(layout, [[1, 2]])).save(file)
    with pytest.raises(InputError, match="other neurons"):
        Profile.load(file, layout_of(1, 1))
    with pytest.raises(InputError, match="other weights"):
        Profile.load(file, layout_of(2, weights="retrained"))
    whole = file.read_bytes()
    for content, message in [
        (whole[:-3], "damaged"),
        (b"", "damaged"),
        (whole.replace(b'"format":"1"', b'"format":"9"'), "Upgrade"),
    ]:
        file.write_bytes(content)
        with pytest.raises(InputError, match=message):
            Profile.load(file, layout)


def test_values_that_are_no_numbers_are_refused_and_change_nothing():
    layout = layout_of(2)
    state, broken = CoverageState(layout, ["tknc"]), activations_of(layout, [[1, 2], [np.nan, 0]])
    for target in (state, Profile(layout)):
        with pytest.raises(InputError, match="1 of 2 inputs"):
            target.update(broken)
    assert state.values == [0]
    assert state.update(broken[broken.finite]).values == [0.5]


def test_a_criterion_that_needs_a_profile_says_so():
    with pytest.raises(InputError, match="KMNC k=1000 needs a profile"):
        CoverageState(layout_of(2), ["nc", "kmnc"])


def test_ten_thousand_sections_of_resnet50s_neurons_stay_under_150_megabytes():
    layout = layout_of(94_056)
    profile = Profile(layout).update(activations_of(layout, np.eye(2, 94_056)))
    assert CoverageState(layout, [KMNC(k=10_000)], profile).nbytes == 94_056 * 1250 < 150e6
