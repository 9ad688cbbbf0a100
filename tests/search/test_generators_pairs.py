"""JSMA's pruned search for a pair, against trying every pair."""

from itertools import combinations

import pytest
import torch

from gapsight.data.png import read_png
from gapsight.search import JSMA
from gapsight.search.pairs import best_pair, best_pairs
from support.small import noise_images, run_check, small_cnn


def brute_force(gain, drop, among):
    """The greatest saliency, and a pair that has it."""
    best = 0, None
    for p, q in combinations(among, 2):
        gains, drops = gain[p] + gain[q], drop[p] + drop[q]
        if gains > 0 and drops > 0 and gains * drops > best[0]:
            best = gains * drops, (p, q)
    return best


@pytest.mark.parametrize("agreement", [-1, -0.9, 0, 0.9, 1])
@pytest.mark.parametrize("ties", [False, True])
def test_pruning_never_loses_the_best_pair(agreement, ties):
    generator = torch.Generator().manual_seed(0)
    gain, noise = torch.randn(2, 150, 30, generator=generator)
    shift = torch.randn(150, 1, generator=generator)
    drop = agreement * gain + (1 - agreement**2) ** 0.5 * noise + shift
    blocked = torch.rand(150, 30, generator=generator) < torch.linspace(0, 1, 150)[:, None]
    gain, drop = (
        (values.round() if ties else values).masked_fill(blocked, -torch.inf)
        for values in (gain, drop)
    )
    pairs = best_pair(gain, drop).tolist()
    assert 10 < pairs.count([-1, -1]) < 140
    for gains, drops, pair in zip(gain.tolist(), drop.tolist(), pairs, strict=True):
        best, _ = brute_force(gains, drops, range(30))
        if best == 0:
            assert pair == [-1, -1]
        else:
            assert pair[0] != pair[1]
            assert brute_force(gains, drops, pair)[0] == best


def test_several_pairs_are_taken_best_first():
    gain, drop = torch.randn(2, 60, generator=torch.Generator().manual_seed(0))
    left = set(range(60))
    for pair in best_pairs(gain, drop, 5).view(5, 2).tolist():
        assert set(pair) == set(brute_force(gain.tolist(), drop.tolist(), left)[1])
        left -= set(pair)


def test_the_shortlist_holds_the_best_pair_of_a_large_image():
    gain, drop = torch.randn(2, 150_000, generator=torch.Generator().manual_seed(0))
    exact = best_pair(gain[None], 30 * drop[None])[0]
    assert set(best_pairs(gain, 30 * drop, 1).tolist()) == set(exact.tolist())


@pytest.mark.parametrize("seed", range(3))
def test_each_step_changes_the_pair_that_the_full_jacobian_names(seed):
    model, image = small_cnn(seed=seed), noise_images(1, 7, 9, seed=seed)
    target = model(image).argmin().item()
    search = JSMA(steps=3, target=target)
    result, folder = run_check(model, image, change="pixels", search=search)
    for _ in range(3):
        jacobian = torch.autograd.functional.jacobian(model, image).view(5, -1).double()
        gain, drop = jacobian[target], jacobian[target] - jacobian.sum(0)
        unsaturated = (image.flatten() < 1).nonzero()[:, 0].tolist()
        image.view(-1)[list(brute_force(gain.tolist(), drop.tolist(), unsaturated)[1])] = 1
    assert torch.equal(read_png(folder / result.findings[0].image), image[0])
