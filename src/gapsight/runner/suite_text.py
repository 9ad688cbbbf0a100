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

AS_RUN = Path("store", "repeat.yaml")
"""In a run's folder: the suite that ran, where no file of the user's states it."""

_LIVE = "# This was an object in Python. Name its {} here, before you run this file.\n"
_ORDER = ("kind", "name", "statement", "region", "change", "expect", "search", "samples")


def write_suite(suite: Suite, checks: Sequence[Check], file: Path, opening: str) -> Path | None:
    """`opening` is a comment. A file that is there and differs is renamed to the returned path."""
    content, kept = (opening + _text(suite, checks, file)).encode(), None
    if file.exists() and file.read_bytes() != content:
        names = (file.with_suffix(f".kept-{number}.yaml") for number in count(1))
        kept = file.rename(next(name for name in names if not name.exists()))
    write_atomically(file, content)
    return kept


def write_as_run(suite: Suite, folder: Path) -> None:
    """Leave a file to repeat the run in `folder` from, if a file can state its model and data."""
    file = folder / AS_RUN
    if _has_live_model(suite) or isinstance(suite.data, Data):
        file.unlink(missing_ok=True)
    else:
        write_atomically(file, _text(suite, suite.checks, file).encode())


def baseline_beside(file: Path) -> Path:
    """The baseline of a suite file that names none."""
    return file.with_suffix(".baseline.json")


def _has_live_model(suite: Suite) -> bool:
    return isinstance(suite.model, Model) or callable(suite.model.source)


def _text(suite: Suite, checks: Sequence[Check], file: Path) -> str:
    stated = suite.model_dump(mode="json", include={"model", "data"}, exclude_defaults=True)
    text = _LIVE.format("source") if _has_live_model(suite) else ""
    text += _line("model", portable(stated["model"], file.parent))
    text += _LIVE.format("files") if isinstance(suite.data, Data) else ""
    text += _line("data", portable(stated["data"], file.parent)) + _line("seed", suite.seed)
    if suite.baseline not in (None, baseline_beside(file)):
        text += _line("baseline", portable(str(suite.baseline), file.parent))
    return text + "checks:" + "".join(_check(check, file.parent) for check in checks)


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
