"""A YAML document as a tree that remembers its lines, and how each value was typed."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from gapsight.core.errors import FieldPath
from gapsight.core.spec import spelling
from gapsight.runner.yaml_syntax import LineError, events, tidy

MOST_DEPTH = 32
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
    size: int = field(default=1, repr=False)
    height: int = field(default=0, repr=False)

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
        return _Builder(text).document()
    readings, errors = [], []
    for width in _TAB_WIDTHS:
        try:
            readings.append(_Builder(text.expandtabs(width)).document())
        except LineError as error:
            errors.append(error)
    if readings and all(reading == readings[0] for reading in readings):
        return readings[0]
    line = text.count("\n", 0, text.index("\t")) + 1
    furthest = max(errors, key=lambda error: error.line, default=None)
    if furthest and not readings and "\t" not in text.split("\n")[furthest.line - 1]:
        raise furthest
    raise LineError("A tab indents this line, and its width is unclear. Indent with spaces.", line)


class _Builder:
    def __init__(self, text: str) -> None:
        self._events = events(text)
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def document(self) -> Node | None:
        found = None
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            root = self._node(next(self._events), ())
            if root.content is not None and found:
                message = "A second document starts here. Remove the '---', or use two files."
                raise LineError(message, _line(event))
            found = found if root.content is None else root
        return found

    def _node(self, event: Any, path: FieldPath) -> Node:
        line, before = _line(event), self._values
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        self._count(1, len(path), line)
        if event.tag not in (None, *_PLAIN_TAGS):
            raise LineError("Tags are not read. Remove it, or put the text in quotes.", line, path)
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(event)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            content = self._items(path) if is_list else self._fields(path)
            children = content.values() if isinstance(content, dict) else content
            height = 1 + max((child.height for child in children), default=0)
            node = Node(content, line, size=self._values - before, height=height)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, path: FieldPath) -> Node:
        line = _line(event)
        if (node := self._anchors.get(event.anchor)) is None:
            message = (
                f"Nothing above is marked '&{event.anchor}'. If this is text, put it in quotes."
            )
            raise LineError(message, line, path)
        self._count(node.size, len(path) + node.height, line)
        return replace(node, line=line)

    def _items(self, path: FieldPath) -> list[Node]:
        items: list[Node] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*path, len(items))))
        return items

    def _fields(self, path: FieldPath) -> dict[str, Node]:
        fields: dict[str, Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, (*path, "?"))
            if key.height:
                message = "A field's name cannot be a list or mapping. Check the brackets."
                raise LineError(message, key.line, path)
            if earlier := fields.get(key.text):
                message = f"'{key.text}' is given on line {earlier.line} already. Remove one."
                raise LineError(message, key.line, (*path, key.text))
            value = self._node(next(self._events), (*path, key.text))
            fields[key.text] = replace(value, line=key.line)
        if merged := fields.pop("<<", None):
            for source in merged.content if isinstance(merged.content, list) else [merged]:
                if not isinstance(source.content, dict):
                    raise LineError("After '<<', write a mapping or its alias.", merged.line, path)
                fields = source.content | fields
        return fields

    def _count(self, values: int, depth: int, line: int) -> None:
        self._values += values
        if depth > MOST_DEPTH:
            raise LineError(
                f"This is nested past the limit of {MOST_DEPTH} levels. Flatten it.", line
            )
        if self._values > MOST_VALUES:
            message = f"With its aliases spelt out, the file passes the limit of {MOST_VALUES:,} "
            raise LineError(message + "values here. Split it.", line)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: Any) -> Node:
    # JSON writes an emoji as two escapes, which belong together.
    text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    content: Any = text
    if not event.style and event.tag != _STANDARD_TAG + "str":
        if quoted := _CURLY_QUOTES.fullmatch(text):
            content = text = quoted[1] or quoted[2] or ""
        elif _WHOLE.fullmatch(text):
            content = int(text)
        elif _FRACTION.fullmatch(text):
            content = float(text)
        else:
            content = _WORDS.get(text.lower(), text)
    return Node(content, _line(event), text)
