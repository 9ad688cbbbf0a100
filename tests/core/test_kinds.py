from typing import Literal

import pytest
from pydantic import ValidationError

import gapsight as gs
from gapsight.changes import Change, Hue, Pixels
from gapsight.core.fingerprint import fingerprint

TINT = """
from gapsight.changes import Hue

class Tint(Hue):
    kind: str = "tint"
    warmth: float = {warmth}
"""


def test_a_field_dumps_by_the_kind_it_holds_and_reads_back():
    check = gs.Invariance(name="a", change=Pixels(epsilon="8/255"), search="bim")
    dumped = check.model_dump(mode="json")
    assert dumped["change"] == {"kind": "pixels", "channels": "rgb", "epsilon": 8 / 255}
    assert gs.Invariance.model_validate(dumped) == check


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ("repiant", "Did you mean 'repaint'"),
        ({"kind": "pixels", "epsilom": 0.1}, "Did you mean 'epsilon'"),
        ({"kind": "pixels", "epsilon": 8}, "Try 8/255"),
        ({"epsilon": 0.1}, "needs a 'kind'"),
    ],
)
def test_a_mistake_gets_its_remedy(change, hint):
    with pytest.raises(ValidationError, match=hint):
        gs.Invariance(name="a", change=change)


def test_a_users_kind_is_fingerprinted_by_its_file(tmp_path):
    def tint(warmth):
        (tmp_path / "mine.py").write_text(TINT.format(warmth=warmth))
        return Change.parse({"kind": "mine.py:Tint", "warmth": 3}, {"base": tmp_path})

    first = tint(1)
    before = fingerprint(first)
    assert Change.parse(first.stated()) == first
    assert before is not None
    assert fingerprint(tint(2)) != before


def test_a_live_subclass_has_no_fingerprint_and_displaces_nothing():
    class MyHue(Hue):
        kind: Literal["hue"] = "hue"

    assert fingerprint(MyHue()) is None
    assert type(Change.parse("hue")) is Hue
