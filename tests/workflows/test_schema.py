import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from pydantic import ValidationError
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app

ROOT = Path(__file__).parents[2]
PUBLISHED = json.loads((ROOT / "docs/suite.schema.json").read_bytes())
VALIDATOR = Draft7Validator(PUBLISHED)


def real_suites():
    files = [*ROOT.glob("examples/**/*.yaml"), *ROOT.glob("src/**/suite.yaml")]
    texts = [(file, file.read_text(encoding="utf-8")) for file in files]
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        blocks = re.findall(r"(?s)```yaml\n(.*?)```", page.read_text(encoding="utf-8"))
        texts += [(page, block) for block in blocks]
    return [
        pytest.param(text, id=file.name)
        for file, text in sorted(texts)
        if all(re.search(f"(?m)^{field}:", text) for field in ("model", "data", "checks"))
    ]


def suite_with(**fields):
    check = {"kind": "invariance", "name": "a", "change": "hue"} | fields
    return {"model": "timm:resnet18", "data": "photos", "checks": [check]}


def test_the_published_schema_is_valid_and_current():
    Draft7Validator.check_schema(PUBLISHED)
    printed = json.loads(CliRunner().invoke(app, ["schema"]).stdout)
    assert printed == PUBLISHED, "Run: gapsight schema > docs/suite.schema.json"


def test_fields_carry_their_description():
    assert "accepted gaps" in PUBLISHED["properties"]["baseline"]["description"]


@pytest.mark.parametrize("text", real_suites())
def test_real_suites_are_valid(text):
    assert best_match(VALIDATOR.iter_errors(yaml.safe_load(text))) is None


@pytest.mark.parametrize(
    ("fields", "valid"),
    [
        ({"change": {"kind": "pixels", "epsilon": "8/255"}, "allow_gaps": "5%"}, True),
        ({"change": ["fog", {"kind": "rotation", "degrees": 5}]}, True),
        ({"change": {"kind": "wrap", "cells": 4}, "evidence": False}, True),
        ({"region": {"kind": "outside", "region": "car"}, "search": {"steps": 9}}, True),
        ({"expect": {"kind": "stays_in", "classes": ["cab", 3]}, "search": "cma"}, True),
        ({"change": "heu"}, False),
        ({"change": ["fog", "heu"]}, False),
        ({"change": {"degrees": 5}}, False),
        ({"change": {"kind": "hue", "degres": 5}}, False),
        ({"change": {"kind": "hue", "degrees": 181}}, False),
        ({"change": {"kind": "pixels", "epsilon": 8}}, False),
        ({"expect": "stays_in"}, False),
        ({"search": {"steps": 0}}, False),
        ({"region": {"kind": "outside", "region": {"kind": "maks"}}}, False),
        ({"allow_gaps": "some"}, False),
        ({"fail_on": "weak"}, False),
        ({"kind": "invariant"}, False),
    ],
)
def test_the_schema_agrees_with_the_reader(fields, valid):
    suite = suite_with(**fields)
    assert VALIDATOR.is_valid(suite) == valid
    if valid:
        gs.Suite.model_validate(suite)
    else:
        with pytest.raises(ValidationError):
            gs.Suite.model_validate(suite)
