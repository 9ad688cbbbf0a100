from types import SimpleNamespace

import pytest
import torch

from gapsight.runner import cluster
from gapsight.runner.devices import device_of_worker

MODEL = SimpleNamespace(origin="a file")


@pytest.fixture(autouse=True)
def _two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("auto", [0, 1, 0]), ("cuda", [0, 1, 0]), ("cuda:1", [1, 1, 1]), ("cpu", [None] * 3)],
)
def test_workers_take_the_gpus_in_turn_unless_one_is_named(tmp_path, name, expected):
    workers = [device_of_worker(name, MODEL, tmp_path) for _ in expected]
    assert [device.index for device, _ in workers] == expected


def test_a_new_worker_moves_its_model_to_the_gpu_that_a_lost_one_had(tmp_path, monkeypatch):
    workers = [device_of_worker("auto", MODEL, tmp_path) for _ in range(3)]
    workers[1][1].release()
    told = []
    model = SimpleNamespace(origin="a file", inspect=lambda *_: None, weights_fingerprint=str)
    model.on = lambda device: told.append(device) or model
    monkeypatch.setattr(cluster, "load_model", lambda _: model)
    monkeypatch.setattr(cluster, "_GPU_LOCK", SimpleNamespace(value=None))
    monkeypatch.setattr(torch.cuda, "set_device", told.append)
    cluster._start_worker(cluster.Setup(model, "", None, (), 1, "auto"), tmp_path)
    assert told == [torch.device("cuda:1")] * 2
