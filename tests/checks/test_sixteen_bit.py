import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torch import nn

import gapsight as gs
from gapsight.changes import Pixels
from gapsight.data.png import read_png
from support.small import run_check

COLD = np.random.default_rng(0).integers(29_950, 29_990, (12, 18), dtype=np.uint16)


class Thermostat(nn.Module):
    """Class 1 above a mean of 30,000, which 8 bits cannot tell from these images' 29,970."""

    def forward(self, images):
        warmth = (images.mean((1, 2, 3)) * 65535 - 30_000) / 20
        return torch.stack([-warmth, warmth], 1)


@pytest.mark.parametrize("name", ["a.png", "grey.tif", "colour.tif", "stack.npy"])
def test_a_change_finer_than_8_bits_is_found_and_saved(tmp_path, name):
    file = tmp_path / name
    if name == "a.png":
        Image.fromarray(COLD).save(file)
    elif name == "stack.npy":
        np.save(file, COLD[None])
    else:
        tifffile.imwrite(file, np.dstack([COLD] * 3) if name == "colour.tif" else COLD)
    change = {"kind": "pixels", "epsilon": "60/65535"}
    result, folder = run_check(Thermostat(), gs.load_data(file), tmp_path / "out", change=change)
    (finding,) = result.findings
    assert finding.verdict == "gap"
    assert (folder / finding.image).read_bytes()[24] == 16  # The depth in a PNG's header.
    saved = (read_png(folder / finding.image) * 65535).round().numpy()
    assert saved.mean() > 30_000
    assert np.abs(saved - COLD).max() <= 60


def test_a_change_below_one_level_of_eight_bits_is_put_in_words():
    delta = torch.zeros(1, 4, 6)
    delta[0, 1, :3] = 64 / 65535
    assert Pixels().describe({"delta": delta}) == "3 pixels changed, by up to 0.249/255"
