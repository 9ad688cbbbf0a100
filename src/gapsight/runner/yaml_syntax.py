"""Parse YAML as people type it, and say plainly what cannot be parsed."""

import re
from typing import Any

import yaml

from gapsight.core.errors import InputError

MOST_DEPTH = 32

_WIDE_SPACE = "\u2000-\u200a\u202f\u3000"
_QUOTED_WITH_BACKSLASH = re.compile(r'"([^"\n\\]*\\[^"\n]*)"(?= *[\n\0,\]}#])')
_HARMLESS_ESCAPE = re.compile(r"\\(?:[\\/]|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U000[0-9A-Fa-f]{5})")
_SURELY_A_PATH = re.compile(r"^(?:[A-Za-z]:|\.\.?|~)\\|^\S*$|\\[^nt ]|\\$")

_ADVICE = {  # By a phrase in PyYAML's own message.
    "mapping values are not allowed": (
        "A colon cannot stand here. Indent the line like the other fields of its group, put a "
        "space after each field's colon, and put text that holds ': ' in quotes."
    ),
    "could not find expected ':'": "Write this line as 'field: value', and mind the space.",
    "quoted scalar": "The quote that opens here is never closed, or its text holds a backslash. "
    "Close it, and prefer single quotes.",
    "flow mapping": "The '{' that opens here lacks its '}', or a comma between two fields.",
    "flow sequence": "The '[' that opens here lacks its ']', or a comma between two items.",
    "flow node": "A value is missing here, or a bracket is never closed.",
    "cannot start any token": "A value cannot begin with this character. Put it in quotes.",
    "undefined alias": "Nothing above is marked with this name and '&'. If this is text, put it "
    "in quotes.",
    "alias": "A value that begins with '*' needs quotes, as in '*.jpg'.",
    "block scalar": "A value that begins with '>' or '|' needs quotes.",
}
_ELSE = (
    "This line does not fit those above it. Indent it like the other fields of its group, "
    "and put text with punctuation in quotes."
)


class LineError(InputError):
    """A mistake whose line is known, and perhaps its field, but not yet its file."""

    def __init__(self, message: str, line: int, field: tuple[str | int, ...] = ()) -> None:
        super().__init__(message, field)
        self.line = line


def too_deep(line: int) -> LineError:
    return LineError(f"This is nested past the limit of {MOST_DEPTH} levels. Flatten it.", line)


class _Composer(yaml.BaseLoader):
    """It leaves a node's tag empty unless one was typed."""

    _depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return ""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if self._depth > MOST_DEPTH:
            raise too_deep(event.start_mark.line + 1)
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML lets a name be used again.
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        """Keep the backslashes of a Windows path in double quotes: "C:\\new" has no line break."""
        quoted = _QUOTED_WITH_BACKSLASH.match(self.buffer, self.pointer)
        escapes = _HARMLESS_ESCAPE.sub("", quoted[1]) if quoted else ""
        token: yaml.ScalarToken
        if quoted and "\\" in escapes and _SURELY_A_PATH.search(escapes):
            start = self.get_mark()
            self.forward(len(quoted[0]))
            token = yaml.ScalarToken(quoted[1], False, start, self.get_mark(), style)
        else:
            token = super().scan_flow_scalar(style)
        return token


def tidy(text: str) -> str:
    """`text` without the code fence and odd spaces of pasting. Tabs that indent a line stay."""
    text = re.sub(r"(?m)^```\w* *$", "", text)
    text = re.sub("[\u200b\ufeff]", "", text).replace("\u00a0", " ")
    # Between two letters or digits, such a space may be part of a file's name.
    text = re.sub(rf"(?<!\w)[{_WIDE_SPACE}]|[{_WIDE_SPACE}](?!\w)", " ", text)
    lines = []
    for line in text.split("\n"):
        content = line.lstrip(" \t")
        indent = (
            "" if content[:1] in ("", "#") and "\t" in line else line[: len(line) - len(content)]
        )
        lines.append(indent + content.replace("\t", " "))
    return "\n".join(lines)


def documents(text: str) -> list[tuple[int, yaml.Node]]:
    """Each document's first line and nodes. No object is built, so no tag can run code."""
    parser: Any = None
    try:
        parser, found = _Composer(text), []
        while parser.check_node():
            found.append((parser.peek_event().start_mark.line + 1, parser.get_node()))
        return found
    except LineError:
        raise
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError("This line holds a control character. Type it again.", line) from None
    except yaml.MarkedYAMLError as error:
        raise _in_plain_words(error, last_line=text.rstrip().count("\n") + 1) from None
    except (ValueError, OverflowError):  # An escape past the end of Unicode.
        line = parser.line + 1 if parser else 1
        raise LineError("This text holds a backslash. Put it in single quotes.", line) from None


def _in_plain_words(error: yaml.MarkedYAMLError, last_line: int) -> LineError:
    said = f"{error.context} {error.problem}"
    advice = next((advice for phrase, advice in _ADVICE.items() if phrase in said), None)
    mark = (error.context_mark if advice else None) or error.problem_mark
    return LineError(advice or _ELSE, min(mark.line + 1, last_line) if mark else 1)
