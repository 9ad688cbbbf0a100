"""The templates' environment, in which every value is text."""

import re
from collections.abc import Mapping
from functools import cache
from urllib.parse import quote

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from gapsight.report import cue_phrases, phrases, wording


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
        as_stated=_as_stated,
        as_link=_as_link,
        with_code=_with_code,
    )
    made.globals.update(phrases=phrases, cue_phrases=cue_phrases)
    return made


def _as_stated(spec: Mapping[str, object]) -> str:
    """A change or a search as one would type it into a suite file."""
    given = {name: value for name, value in spec.items() if value is not None}
    line = yaml.safe_dump(
        given, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    )
    return line.strip()


def _as_link(path: str) -> str:
    return "./" + quote(path, errors="surrogateescape")


def _with_code(text: str) -> Markup:
    """For gapsight's own sentences, in which backticks mark code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
