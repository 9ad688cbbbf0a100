"""Put the findings of validation into plain words."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gapsight.core.errors import FieldPath, InputError, suggest

_LONGEST_QUOTE = 60
_BOUNDS = {
    "greater_than": ("gt", "above {}"),
    "greater_than_equal": ("ge", "{} or more"),
    "less_than": ("lt", "below {}"),
    "less_than_equal": ("le", "{} or less"),
}
_WANTED = {  # By the first word of pydantic's type of error.
    "bool": "true or false",
    "dict": "a mapping such as {name: value}",
    "finite": "a finite number",
    "float": "a number",
    "frozen": "a list",
    "int": "a whole number",
    "list": "a list",
    "mapping": "a mapping such as {name: value}",
    "model": "a mapping such as {field: value}",
    "none": "nothing",
    "path": "a path",
    "set": "a list",
    "string": "text",
    "tuple": "a list",
}


def describe(error: ValidationError) -> list[tuple[FieldPath, str]]:
    """The field and the wording of each mistake."""
    by_field: dict[FieldPath, list[ErrorDetails]] = {}
    for problem in error.errors():
        by_field.setdefault(_field(problem), []).append(problem)
    described = []
    for field, problems in by_field.items():
        # A list that lost a faulty item, or the wrong branch of a union, is no second mistake.
        explained = any(other != field and other[: len(field)] == field for other in by_field)
        if not explained or problems[0]["type"] == "refused":
            described.append((field, _wording(problems)))
    return described


def _field(problem: ErrorDetails) -> FieldPath:
    cause = problem.get("ctx", {}).get("error")
    place = tuple(part for part in problem["loc"] if not _names_a_branch(part))
    if problem["type"] == "refused" and problem["loc"][-1:] != place[-1:]:
        place = (*place, problem["loc"][-1])  # The user's own spelling of a field.
    return (*place, *cause.field) if isinstance(cause, InputError) else place


def _names_a_branch(part: str | int) -> bool:
    """Whether pydantic added this to the path, for one choice of a union."""
    pattern = r"int|str|float|bool|none|any|callable|constrained-\w+|[\w-]*\[.*\]"
    return isinstance(part, str) and re.fullmatch(pattern, part) is not None


def _wording(problems: list[ErrorDetails]) -> str:
    for problem in problems:
        if sentence := _specific(problem):
            return sentence
    given = problems[0]["input"]
    choices = [choice for problem in problems for choice in _choices(problem)]
    kinds = (_WANTED.get(problem["type"].partition("_")[0]) for problem in problems)
    wanted = list(dict.fromkeys(filter(None, kinds)))
    if choices and given is not None:
        other = f" Or write {' or '.join(wanted)}." if wanted else ""
        return f"{_quoted(given)} is not a choice here. {suggest(given, choices)}{other}"
    if not choices and not wanted:
        return f"{problems[0]['msg'].replace('Input', 'This', 1)}."
    options = " or ".join([*(f"'{choice}'" for choice in choices), *wanted])
    if given is None:
        return f"This is empty. Write {options} here."
    return f"Write {options} here, not {_quoted(given)}."


def _specific(problem: ErrorDetails) -> str | None:
    """The wording of a value that is of the right type, but refused all the same."""
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "refused":
        return problem["msg"]
    if kind in ("value_error", "assertion_error"):
        return str(context["error"])
    if kind == "missing":
        name = problem["loc"][-1]
        return (
            f"The field '{name}' is missing. Add it." if isinstance(name, str) else "Add an item."
        )
    if kind in _BOUNDS:
        key, bound = _BOUNDS[kind]
        limit = f"{context[key]:g}" if isinstance(context[key], float) else context[key]
        return f"This must be {bound.format(limit)}, not {_quoted(problem['input'])}."
    if kind.endswith("too_short"):
        least = context["min_length"]
        return "This is empty. Fill it in." if least == 1 else f"Give at least {least} items."
    if kind.endswith("too_long"):
        unit = "characters" if kind.startswith("string") else "items"
        return f"Give at most {context['max_length']} {unit}."
    return None


def _choices(problem: ErrorDetails) -> list[str]:
    if problem["type"] not in ("literal_error", "enum"):
        return []
    return [choice.strip("'") for choice in re.split(", | or ", problem["ctx"]["expected"])]


def _quoted(given: Any) -> str:
    if isinstance(given, Mapping | list | tuple):
        return "a mapping" if isinstance(given, Mapping) else "a list"
    text = repr(str(given)) if isinstance(given, str) else str(given)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
