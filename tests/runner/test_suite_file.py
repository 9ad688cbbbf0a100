import codecs
from typing import Literal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from gapsight.core.errors import InputError
from gapsight.core.mistakes import describe
from gapsight.core.spec import Spec
from gapsight.runner.suite import Suite
from gapsight.runner.suite_file import load_suite
from gapsight.runner.yaml_tree import parse

SUITE = """\
# The café's car park
model: timm:resnet18.a1_in1k
data: {images: photos, masks: {paint: paint}}
seed: 3
checks:
  - kind: invariance
    name: paint
    statement: The café's paint does not make a car.
    region: paint
    change:
      kind: pixels
      epsilon: 0.03
    expect: {kind: stays_in, classes: vehicle}
    search: {kind: gradient, steps: 15, target: street sign, until: 0.99}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "suite.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_suite(file)

    return load


def refusal(load, content):
    with pytest.raises(InputError) as caught:
        load(content)
    return str(caught.value)


def test_a_clean_file_reads_as_pyyaml_reads_it(load, tmp_path):
    expected = Suite.model_validate(yaml.safe_load(SUITE), context={"base": tmp_path})
    suite = load(SUITE)
    assert suite.model_dump() == expected.model_dump()
    assert (suite.file, suite.data.images) == (tmp_path / "suite.yaml", tmp_path / "photos")


SAVED = {
    "byte-order mark": SUITE.encode("utf-8-sig"),
    "UTF-16": SUITE.encode("utf-16"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + SUITE.encode("utf-16-be"),
    "UTF-16 without a mark": SUITE.encode("utf-16-le"),
    "UTF-16 without a mark, big-endian": SUITE.encode("utf-16-be"),
    "UTF-32": SUITE.encode("utf-32"),
    "Windows-1252": SUITE.encode("cp1252"),
    "CRLF": SUITE.replace("\n", "\r\n"),
    "CR": SUITE.replace("\n", "\r"),
    "tabs of two": SUITE.replace("  ", "\t"),
    "tabs of four": SUITE.replace("    ", "\t"),
    "tabs after colons and lines": SUITE.replace(": ", ":\t").replace("\n", "\t\n"),
    "non-breaking spaces": SUITE.replace(" ", "\u00a0"),
    "curly quotes": SUITE.replace("street sign", "\u201cstreet sign\u201d"),
    "a code fence": f"```yaml\n{SUITE}```\n",
    "document marks": f"---\n{SUITE}---\n",
    "capitals": SUITE.replace("seed", "Seed").replace("kind: pixels", "Kind: Pixels"),
    "an exponent": SUITE.replace("0.03", "3e-2"),
    "an anchor used again": SUITE.replace("seed: 3", "seed: &a 3")
    .replace("name: paint", "name: &a paint")
    .replace("region: paint", "region: *a"),
    "a merge": SUITE.replace("{kind: gradient, steps: 15,", "{<<: {kind: gradient}, steps: 15,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_alike_however_it_was_saved(load, way):
    assert load(SAVED[way]).model_dump() == load(SUITE).model_dump()


@pytest.mark.parametrize("name", ["no", "on", "007", "1:30", "2024-05-01", "1.10", "12", "true"])
def test_a_name_stays_as_it_was_typed(load, name):
    suite = load(SUITE.replace("name: paint", f"name: {name}").replace("photos", f"{name} "))
    assert (suite.checks[0].name, suite.data.images.name) == (name, name)


def test_no_is_a_class_but_also_false(load):
    suite = load(SUITE.replace("vehicle", "[no, on, 7]").replace("photos,", "photos, reduce: no,"))
    assert suite.checks[0].expect.classes == ("no", "on", 7)
    assert suite.data.reduce is False


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r'"C:\Users\new\test"', r"C:\Users\new\test"),
        (r'"C:\\Users\\new"', r"C:\Users\new"),
        (r'"photos\new\"', "photos\\new\\"),
        (r'"caf\u00e9 \ud83d\ude97"', "café 🚗"),
        (r'"one line\nand \"another\""', 'one line\nand "another"'),
        (r'"\"quoted\""', '"quoted"'),
    ],
)
def test_backslashes_in_double_quotes(typed, meant):
    assert parse(f'a: {typed}\nb: {{c: {typed}, d: "e"}}').plain() == {
        "a": meant,
        "b": {"c": meant, "d": "e"},
    }


@pytest.mark.parametrize(
    ("old", "new", "place", "said"),
    [
        ("epsilon", "epsilom", "line 12, checks[0].change.epsilom", "Did you mean 'epsilon'?"),
        ("0.03", "8", "line 12, checks[0].change.epsilon", "8/255"),
        ("pixels", "pixles", "line 11, checks[0].change.kind", "Did you mean 'pixels'?"),
        ("0.99", "brokn", "line 14, checks[0].search.until", "broken"),
        ("15", "many", "line 14, checks[0].search.steps", "whole number here, not 'many'"),
        ("15", "-1", "line 14, checks[0].search.steps", "not -1"),
        (", classes: vehicle", "", "line 13, checks[0].expect.classes", "missing"),
        ("images:", "imgs:", "line 3, data.imgs", "Did you mean 'images'?"),
        ("images: ", "images:", "line 3, data.images:photos", "space after the colon"),
        ("seed: 3", "seed:", "line 4, seed", "empty"),
        ("seed: 3", "seed: 3\nseed: 4", "line 5, seed", "line 4 already"),
        ("seed: 3", "---\nseed: 3", "line 4", "second document"),
        ("seed: 3", "seed: !!python/name:os.getpid", "line 4, seed", "Tags are not read"),
        ("seed: 3", "seed: &loop [*loop]", "line 4", "limit of 32 levels"),
        ("seed: 3", "seed: *three", "line 4", "Nothing above"),
        ("seed: 3", "seed: \x07", "line 4", "control character"),
        ("paint}}", "paint}", "line 3", "lacks its '}'"),
        ("photos,", "*.jpg,", "line 3", "needs quotes"),
        ("The café's paint", "Note: paint", "line 8", "in quotes"),
        ("    region", "   region", "line 9", "Indent"),
        ("region: paint", "region: 'paint", "line 9", "never closed"),
    ],
)
def test_a_mistake_gets_its_place_and_remedy(load, old, new, place, said):
    (message,) = refusal(load, SUITE.replace(old, new)).splitlines()
    assert message.startswith(f"suite.yaml, {place}: ")
    assert said in message


def test_several_mistakes_are_listed_in_order(load):
    text = SUITE.replace("seed", "sead").replace("region", "regoin").replace("0.03", "8")
    lines = refusal(load, text.replace("15", "x")).splitlines()
    assert [line.split(", ")[1] for line in lines] == ["line 4", "line 9", "line 12", "line 14"]


def test_a_misspelt_choice_gets_the_nearest():
    class Choice(Spec):
        loss: Literal["margin", "cross entropy"] | int

    with pytest.raises(ValidationError) as caught:
        Choice(loss="margn")
    ((field, message),) = describe(caught.value)
    assert field == ("loss",)
    assert "Did you mean 'margin'? Or write a whole number." in message


def test_a_later_error_is_placed_too(load):
    with pytest.raises(InputError) as caught, load(SUITE).placing_errors():
        raise InputError("No such class.", ("checks", 0, "expect", "classes"))
    assert str(caught.value) == "suite.yaml, line 13, checks[0].expect.classes: No such class."


DOUBLING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
WHOLE_FILES = {
    "is empty": "# Only a comment\n",
    "no suite": "- a list\n",
    "not a text file": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1",
    "limit of 2 MB": "#" * 2_000_001,
    "limit of 32 levels": "a: " + "[" * 100 + "]" * 100,
    "limit of 200,000 values": DOUBLING,
    "width is unclear": "a:\n  b:\n    c:\n\td: 1\n",
}


@pytest.mark.parametrize("said", WHOLE_FILES)
def test_a_file_that_is_no_suite_is_refused(load, said):
    message = refusal(load, WHOLE_FILES[said])
    assert "suite.yaml" in message
    assert said in message


def test_a_misspelt_file_name_gets_the_nearest(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE, encoding="utf-8")
    with pytest.raises(InputError, match=r"Did you mean 'suite\.yaml'"):
        load_suite(tmp_path / "suite.yml")


SCRAPS = [
    *["~x/y.py:z", "9" * 300 + ":z", "9" * 400 + "/1"],
    *"{}[]:,-'\"\\&*!|>?%@#~\t\n\0 ",
    *["", ": ", "- ", "null", "true", "1e999", "9" * 400, "-1", "1/0", "[]", "{}", "[[1]]", "~x/y"],
    *["{kind: 1}", "{kind: []}", "{kind: a.py:b}", "<<: 1", "&a", "*a", '"\\0"', '"\\U99999999"'],
]
DAMAGE = st.tuples(st.integers(0, len(SUITE)), st.integers(0, 12), st.sampled_from(SCRAPS))


def assert_suite_or_plain_refusal(file, text):
    file.write_text(text, encoding="utf-8")
    try:
        outcome = load_suite(file)
    except InputError as error:
        outcome = str(error)
    if not isinstance(outcome, Suite):
        assert file.name in outcome
        assert not any(word in outcome for word in ("pydantic", "Value error", "Input should"))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(DAMAGE, min_size=1, max_size=3))
def test_a_damaged_file_is_a_suite_or_a_refusal(tmp_path_factory, damages):
    text = SUITE
    for start, length, scrap in damages:
        text = text[:start] + scrap + text[start + length :]
    assert_suite_or_plain_refusal(tmp_path_factory.getbasetemp() / "damaged.yaml", text)


@pytest.mark.parametrize(
    "value",
    [
        *["timm:resnet18.a1_in1k", "photos", "{paint: paint}", "invariance", "paint", "pixels"],
        *["0.03", "vehicle", "{kind: stays_in, classes: vehicle}", "15", "street sign", "0.99"],
    ],
)
def test_any_value_in_any_field_is_a_suite_or_a_refusal(tmp_path, value):
    for scrap in SCRAPS:
        text = SUITE.replace(f": {value}", f": {scrap}")
        assert_suite_or_plain_refusal(tmp_path / "a.yaml", text)
