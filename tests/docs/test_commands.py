"""Follow the README and the tutorial as a reader would, block by block."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import timm
from PIL import Image
from torch import nn
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from support import stamped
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
    stamped.lay_out(pytester.path, count=32)
    stamped.add_photos(pytester.path / "test-photos", 4, seed=1)
    printed = follow("docs/tutorial.md", pytester)
    assert "2 passed" in printed[-1]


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
