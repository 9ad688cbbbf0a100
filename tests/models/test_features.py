"""The helper models."""

import pytest
import torch

from gapsight.core.errors import InputError
from gapsight.models import features
from support.changing import photo


def test_patch_tokens_are_those_of_the_publishers_code():
    published = features.load_pretrained(features.DINO, "AutoModel", "for a test")
    with torch.no_grad():
        expected = published(features.dino_input(photo(), 112)).last_hidden_state[0, 1:]
    tokens = features.patch_tokens([photo()], 112)
    assert tokens.shape == (1, 8, 8, 384)
    assert torch.cosine_similarity(tokens.flatten(0, 2), expected).min() > 0.9999


def test_a_download_is_named_before_it_starts_and_its_failure_is_one_line(monkeypatch, capsys):
    def offline(*_):
        assert "Downloading some/helper from Hugging Face, to see." in capsys.readouterr().err
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"some/helper is not cached .*\(ConnectionError\)"):
        features.fetch_weights("some/helper", "to see")
