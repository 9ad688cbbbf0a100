import threading

import pytest
import torch

from gapsight.core.threads import in_threads


@pytest.mark.parametrize(
    ("threads", "values", "apart"), [(2, 10**6, True), (2, 784, False), (1, 10**6, False)]
)
def test_only_photos_are_shared_out_and_they_keep_their_order(threads, values, apart, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    found = in_threads(lambda item: (item, threading.get_ident()), range(9), values)
    assert [item for item, _ in found] == list(range(9))
    assert {thread != threading.get_ident() for _, thread in found} == {apart}
