"""Read a suite file, and give each of its mistakes a line."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from gapsight.core.errors import FieldPath, InputError, one_line, suggest
from gapsight.core.mistakes import describe
from gapsight.core.text import read_text
from gapsight.runner.suite import Suite
from gapsight.runner.yaml_syntax import LineError
from gapsight.runner.yaml_tree import Node, parse

MOST_BYTES = 2_000_000

_MOST_MISTAKES_LISTED = 20
_OUTLINE = "A suite has the fields 'model', 'data' and 'checks', each written as 'field: value'."


def load_suite(path: str | Path) -> Suite:
    """The suite that a YAML file states. Neither its model nor its images are loaded yet."""
    file = Path(path).expanduser()
    root = _read(file)

    def place_of(field: FieldPath) -> str:
        return _place(file, root.find(field).line, field)

    try:
        suite = _validate(root, file.absolute().parent, place_of)
    except (OSError, RuntimeError) as error:  # How pathlib refuses a path that cannot exist.
        raise InputError(f"{file}: A path cannot be used ({one_line(error)}). Check it.") from error
    return suite.read_from(file.absolute(), place_of)


def _read(file: Path) -> Node:
    folder = file if file.is_dir() else file.parent
    if file == folder or not file.exists():
        near = sorted(other.name for other in folder.glob("*.[yY]*[lL]"))
        problem = "is a folder, not a suite file" if file == folder else "does not exist"
        raise InputError(
            f"{file} {problem}. {suggest(file.name, near) if near else 'Check the path.'}"
        )
    try:
        root = parse(read_text(file, MOST_BYTES))
    except LineError as error:
        raise InputError(f"{_place(file, error.line, error.field)}: {error}") from None
    if root is None:
        raise InputError(f"{file} is empty. {_OUTLINE}")
    if not isinstance(root.content, dict):
        raise InputError(f"{_place(file, root.line, ())}: This is no suite. {_OUTLINE}")
    return root


def _validate(root: Node, folder: Path, place_of: Callable[[FieldPath], str]) -> Suite:
    first_wording: dict[FieldPath, str] = {}
    while True:
        try:
            return Suite.model_validate(root.plain(), context={"base": folder})
        except ValidationError as error:
            found = describe(error)
        mistakes = {field: first_wording.setdefault(field, message) for field, message in found}
        # What looks like a number may be meant as text, as in `name: 1.10`, so try that too.
        nodes = [root.find(field) for field in mistakes]
        numbers = [node for node in nodes if isinstance(node.content, int | float)]
        if not numbers:
            break
        for node in numbers:
            node.content = node.text
    fields = sorted(mistakes, key=lambda field: root.find(field).line)
    lines = [f"{place_of(field)}: {mistakes[field]}" for field in fields[:_MOST_MISTAKES_LISTED]]
    if len(fields) > len(lines):
        lines.append(f"There are {len(fields) - len(lines)} more mistakes below these.")
    raise InputError("\n".join(lines))


def _place(file: Path, line: int, field: FieldPath) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in field)
    return f"{file.name}, line {line}" + (f", {path.removeprefix('.')}" if path else "")
