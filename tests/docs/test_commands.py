"""Follow the README and the tutorial as a reader would, block by block."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from support.project import TURN, add_photo, lay_out, write_suite

ROOT = Path(__file__).parents[2]
NOT_RUN = ("make ", "pip install ")


@pytest.fixture(scope="module", autouse=True)
def _imported_for_good(tmp_path_factory):
    # pytester forgets what is first imported inside it, and torch cannot be imported twice.
    gs.run(write_suite(lay_out(tmp_path_factory.mktemp("first")), TURN))


def follow(page, pytester):
    """Save each block that begins with a file's name, and run the others. Gives what they print."""
    printed = []
    text = (ROOT / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"(?s)```(\w*)\n(.*?)```", text):
        if named := re.match(r"# (\S+\.(?:py|yaml))\n", block):
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, page, "exec"), {})
        elif language == "sh":
            lines = block.replace("\\\n", "").splitlines()
            printed += [run(line, pytester) for line in lines if not line.startswith(NOT_RUN)]
        elif language == "text" and printed:
            for line in block.splitlines():
                assert line.removesuffix("...") in printed[-1]
    return printed


def run(line, pytester):
    program, *arguments = shlex.split(line, comments=True)
    if program == "pytest":
        ran = pytester.runpytest(*arguments)
        status, output = ran.ret, ran.stdout.str()
    else:
        assert program == "gapsight"
        ran = CliRunner().invoke(app, arguments)
        status, output = ran.exit_code, ran.output
    stated = re.search(r"# exits with (\d)$", line)
    assert status == (int(stated[1]) if stated else 0), f"{line}\n{output}"
    return output


def test_the_tutorial(pytester):
    for number in range(2):
        shape = 0.5 + 0.5 * np.tri(12, 18, number)[..., None]
        add_photo(pytester.path, f"bolt/{number}.jpg", shape * (250, 40, 40))
        add_photo(pytester.path, f"nut/{number}.jpg", shape * (40, 250, 40))
    # The tutorial's network, as if it had learnt that bolts are red and nuts are green.
    filters, scores = torch.zeros(8, 3, 3, 3), 20 * torch.eye(2, 8)
    filters[0, 0, 1, 1] = filters[1, 1, 1, 1] = 1
    weights = {"0.weight": filters, "0.bias": torch.zeros(8)}
    save_file(weights | {"4.weight": scores, "4.bias": torch.zeros(2)}, "parts.safetensors")
    printed = follow("docs/tutorial.md", pytester)
    assert "4 accepted" in printed[-3]
    assert "2 passed" in printed[-2]
    assert "1 passed" in printed[-1]


class AlwaysACab(nn.Module):
    """Stands in for the pretrained network, which takes a download and a minute."""

    def __init__(self, pretrained_cfg):
        super().__init__()
        self.pretrained_cfg = pretrained_cfg | {"input_size": (3, 16, 16)}
        self.num_classes, self.scores = 1000, nn.Linear(3, 1000)
        nn.init.constant_(self.scores.bias[468], 20)

    def forward(self, images):
        return self.scores(images.mean((2, 3)))


def test_the_readme(pytester, monkeypatch):
    def create_model(name, **_):
        return AlwaysACab(timm.get_pretrained_cfg(name).to_dict())

    monkeypatch.setattr(timm, "create_model", create_model)
    add_photo(pytester.path, "car.png", (200, 40, 40))
    Path("paint").mkdir()
    Image.fromarray(np.tri(12, 18, dtype=np.uint8) * 255).save("paint/car.png")
    printed = follow("README.md", pytester)
    assert any("No gap found in 1 image" in output for output in printed)
