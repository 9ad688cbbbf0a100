"""The templates' environment, in which every value is text."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from gapsight.report import commands, cue_phrases, phrases, wording

# Backticks inside a word, as a file's name may have them, are text.
_CODE = re.compile(r"(?<![^\s(])`([^`\n]+)`(?![^\s.,;:)!?])")


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("gapsight.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else wording.printable(value),
    )
    made.filters.update(
        clipped=wording.clipped,
        collapsed=wording.collapsed,
        counted=wording.counted,
        duration=wording.duration,
        percent=wording.percent,
        spoken=wording.spoken,
        about=commands.completed,
        as_stated=phrases.as_stated,
        with_code=_with_code,
    )
    script = _joined("js")
    made.globals.update(
        phrases=phrases,
        cue_phrases=cue_phrases,
        style=_joined("css"),
        script=script,
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    return made


def _joined(suffix: str) -> Markup:
    """The templates' files of one type, with the one that all pages share first."""
    found = [
        file
        for file in (files("gapsight.report") / "templates").iterdir()
        if file.name.endswith(f".{suffix}")
    ]
    found.sort(key=lambda file: (file.name != f"report.{suffix}", file.name))
    return Markup("\n".join(file.read_text(encoding="utf-8") for file in found))


def _with_code(text: str) -> Markup:
    """For gapsight's own sentences, in which backticks mark code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(wording.printable(text)))))
