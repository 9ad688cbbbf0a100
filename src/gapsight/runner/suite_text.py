"""Write a suite file, for the user to edit and keep."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from gapsight.checks import Check
from gapsight.core.files import write_atomically
from gapsight.data import Data
from gapsight.models import Model
from gapsight.runner.baseline import portable
from gapsight.runner.suite import Suite

_LIVE = "# This was an object in Python. Name its {} here, before you run this file.\n"
_ORDER = ("kind", "name", "statement", "region", "change", "expect", "search", "samples")


def write_suite(suite: Suite, checks: Sequence[Check], file: Path, opening: str) -> Path | None:
    """`opening` is a comment. A file that is there and differs is renamed to the returned path."""
    stated = suite.model_dump(mode="json", include={"model", "data"}, exclude_defaults=True)
    text = opening
    if isinstance(suite.model, Model) or callable(suite.model.source):
        text += _LIVE.format("source")
    text += _line("model", portable(stated["model"], file.parent))
    text += _LIVE.format("files") if isinstance(suite.data, Data) else ""
    text += _line("data", portable(stated["data"], file.parent)) + _line("seed", suite.seed)
    text += "checks:" + "".join(_check(check, file.parent) for check in checks)
    content, kept = text.encode(), None
    if file.exists() and file.read_bytes() != content:
        names = (file.with_suffix(f".kept-{number}.yaml") for number in count(1))
        kept = file.rename(next(name for name in names if not name.exists()))
    write_atomically(file, content)
    return kept


def _check(check: Check, folder: Path) -> str:
    fields = portable(check.stated(exclude_defaults=True), folder)
    keys = [*(key for key in _ORDER if key in fields), *(k for k in fields if k not in _ORDER)]
    first, *rest = (
        _line(key, fields[key] if key == "region" else _short(fields[key])) for key in keys
    )
    return f"\n  - {first}" + "".join(f"    {line}" for line in rest)


def _short(value: Any) -> Any:
    return value["kind"] if isinstance(value, dict) and set(value) == {"kind"} else value


def _line(key: str, value: Any) -> str:
    # Inside a list, a scalar stays on one line, and is quoted wherever it could be misread.
    listed = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    )
    return f"{key}: {listed.strip()[1:-1]}\n"
