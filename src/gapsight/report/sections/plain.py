"""A check of a kind that has no section of its own: its fields as they are stored."""

import json
from typing import Any

from gapsight.checks.results import CheckResult
from gapsight.runner.results import Results

_MOST_CHARACTERS = 2000


def view(result: CheckResult, run: Results) -> dict[str, Any]:
    own = result.model_dump(mode="json", exclude=set(CheckResult.model_fields))
    return {"fields": {name: _shown(value) for name, value in own.items()}}


def terminal_lines(result: CheckResult) -> list[str]:
    return []


def _shown(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > _MOST_CHARACTERS:
        return f"{text[:_MOST_CHARACTERS]}… (the rest is in results.json)"
    return text
