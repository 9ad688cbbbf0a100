import pytest
import torch

import gapsight as gs
from gapsight.changes import Hue, Pixels
from gapsight.engine import sharing as module
from gapsight.engine.cases import Case
from gapsight.engine.sharing import search_groups
from support.small import StrongestChannel, run_check, samples_of, verdicts

CPU = gs.load_model(StrongestChannel())
SIDES = [90, 60, 120, 60, 70]


@pytest.fixture
def room_for(monkeypatch):
    def limit(numbers):
        monkeypatch.setattr(module, "_NUMBERS_PER_THREAD", numbers / torch.get_num_threads())

    return limit


def test_only_a_wide_change_on_a_cpu_is_split_and_like_sizes_go_together(room_for, monkeypatch):
    room_for(3 * 3 * 70 * 70)
    samples = samples_of(torch.rand(3, side, side) for side in SIDES)
    cases = [Case(sample, None, None, 0, sample.id) for sample in samples]
    assert search_groups(Pixels(), cases, CPU) == [[1, 3, 4], [0], [2]]
    assert search_groups(Hue(), cases, CPU) == [[0, 1, 2, 3, 4]]
    monkeypatch.setattr(type(CPU), "device", torch.device("meta"))
    assert search_groups(Pixels(), cases, CPU) == [[0, 1, 2, 3, 4]]


def test_splitting_changes_no_finding(room_for):
    leads = [0.02, 0.5, 0.5, 0.04, 0.5]
    images = [
        torch.tensor([0.3 + lead, 0.3, 0.3]).view(3, 1, 1).expand(3, side, side)
        for lead, side in zip(leads, SIDES, strict=True)
    ]
    fields = {"change": {"kind": "pixels", "epsilon": 0.05}, "search": "fgsm", "evidence": False}
    together, _ = run_check(StrongestChannel(), images, **fields)
    room_for(3 * 3 * 70 * 70)
    apart, _ = run_check(StrongestChannel(), images, **fields)
    assert verdicts(apart) == ["gap", "no_gap_found", "no_gap_found", "gap", "no_gap_found"]
    for one, other in zip(together.findings, apart.findings, strict=True):
        assert (one.sample, one.image, one.words) == (other.sample, other.image, other.words)
        assert one.after.score == pytest.approx(other.after.score, abs=1e-5)
