"""A YAML document as a tree that remembers its lines, and how each value was typed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import yaml

from gapsight.core.errors import FieldPath
from gapsight.core.spec import spelling
from gapsight.runner.yaml_syntax import MOST_DEPTH, LineError, documents, tidy, too_deep

MOST_VALUES = 200_000

_TAB_WIDTHS = (2, 4, 8)
_STANDARD_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_STANDARD_TAG + tag for tag in ("str", "int", "float", "bool", "null", "map", "seq")}
# YAML's own rules would turn `no`, `007`, `1:30` and dates into other things, and `1e-3` into text.
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,29})")
_FRACTION = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_CURLY_QUOTES = re.compile("[\u201c\u201e](.*)[\u201c\u201d]|\u2018(.*)\u2019")


@dataclass
class Node:
    """A single value, or a list or dictionary of nodes. A field's line is that of its name."""

    content: Any
    line: int
    text: str = ""
    """A single value as it was typed."""

    def plain(self) -> Any:
        if isinstance(self.content, dict):
            return {key: child.plain() for key, child in self.content.items()}
        if isinstance(self.content, list):
            return [child.plain() for child in self.content]
        return self.content

    def find(self, path: FieldPath) -> "Node":
        """The node at `path`, or else its nearest ancestor."""
        if path and isinstance(self.content, dict):
            alike = (child for key, child in self.content.items() if spelling(key) == path[0])
            child: Node | None = self.content.get(str(path[0])) or next(alike, None)
            if child:
                return child.find(path[1:])
        elif path and isinstance(self.content, list) and path[0] in range(len(self.content)):
            item: Node = self.content[int(path[0])]
            return item.find(path[1:])
        return self


def parse(text: str) -> Node | None:
    """The one document in `text`, or None if it is empty. Raises `LineError`."""
    text = tidy(text)
    if "\t" not in text:
        return _document(text)
    readings, errors = [], []
    for width in _TAB_WIDTHS:
        try:
            readings.append(_document(text.expandtabs(width)))
        except LineError as error:
            errors.append(error)
    if readings and all(reading == readings[0] for reading in readings):
        return readings[0]
    line = text.count("\n", 0, text.index("\t")) + 1
    furthest = max(errors, key=lambda error: error.line, default=None)
    if furthest and not readings and "\t" not in text.split("\n")[furthest.line - 1]:
        raise furthest
    raise LineError("A tab indents this line, and its width is unclear. Indent with spaces.", line)


def _document(text: str) -> Node | None:
    found, values = None, count(1)
    for line, document in documents(text):
        root = _node(document, (), values)
        if root.content is not None and found:
            raise LineError(
                "A second document starts here. Remove the '---', or use two files.", line
            )
        found = found if root.content is None else root
    return found


def _node(given: yaml.Node, path: FieldPath, values: Iterator[int]) -> Node:
    """Aliases are spelt out here, so the limits also stop one that holds itself."""
    line = given.start_mark.line + 1
    if len(path) > MOST_DEPTH:
        raise too_deep(line)
    if next(values) > MOST_VALUES:
        message = f"With its aliases spelt out, the file passes the limit of {MOST_VALUES:,} "
        raise LineError(message + "values here. Split it.", line)
    if given.tag and given.tag not in _PLAIN_TAGS:
        raise LineError("Tags are not read. Remove it, or put the text in quotes.", line, path)
    if isinstance(given, yaml.ScalarNode):
        return _scalar(given, line)
    if isinstance(given, yaml.SequenceNode):
        return Node([_node(one, (*path, k), values) for k, one in enumerate(given.value)], line)
    return Node(_fields(given, path, values), line)


def _fields(mapping: yaml.Node, path: FieldPath, values: Iterator[int]) -> dict[str, Node]:
    fields: dict[str, Node] = {}
    for name, value in mapping.value:
        key = _node(name, (*path, "?"), values)
        if isinstance(key.content, dict | list):
            message = "A field's name cannot be a list or mapping. Check the brackets."
            raise LineError(message, key.line, path)
        if earlier := fields.get(key.text):
            message = f"'{key.text}' is given on line {earlier.line} already. Remove one."
            raise LineError(message, key.line, (*path, key.text))
        fields[key.text] = replace(_node(value, (*path, key.text), values), line=key.line)
    if merged := fields.pop("<<", None):
        for source in merged.content if isinstance(merged.content, list) else [merged]:
            if not isinstance(source.content, dict):
                raise LineError("After '<<', write a mapping or its alias.", merged.line, path)
            fields = source.content | fields
    return fields


def _scalar(given: yaml.ScalarNode, line: int) -> Node:
    # JSON writes an emoji as two escapes, which belong together.
    text = given.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    content: Any = text
    if not given.style and given.tag != _STANDARD_TAG + "str":
        if quoted := _CURLY_QUOTES.fullmatch(text):
            content = text = quoted[1] or quoted[2] or ""
        elif _WHOLE.fullmatch(text):
            content = int(text)
        elif _FRACTION.fullmatch(text):
            content = float(text)
        else:
            content = _WORDS.get(text.lower(), text)
    return Node(content, line, text)
