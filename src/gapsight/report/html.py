"""`report.html`: one file that needs no network and no other file."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gapsight.core.files import write_atomically
from gapsight.report import wording
from gapsight.report.sections import section_for, section_name
from gapsight.runner.results import Results

REPORT_FILE = "report.html"


def write_report(results: Results) -> Path:
    """Write the report into the run's folder, and return its path."""
    sections = [
        (check, f"{section_name(check.kind)}.html.j2", section_for(check.kind).view(check, results))
        for check in sorted(results.checks, key=lambda each: wording.STATUSES.index(each.status))
    ]
    template = _environment().get_template("report.html.j2")
    headline = wording.headline([check.status for check in results.checks])
    page = template.render(
        run=results, headline=headline, sections=sections, command=_command(results)
    )
    path = results.folder / REPORT_FILE
    write_atomically(path, page.encode())
    return path


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gapsight.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else wording.printable(value),
    )
    environment.filters.update(
        counted=wording.counted,
        duration=wording.duration,
        percent=wording.percent,
        as_stated=_as_stated,
        as_link=_as_link,
    )
    return environment


def _as_stated(spec: Mapping[str, object]) -> str:
    """A change or a search as one would type it into a suite file."""
    given = {name: value for name, value in spec.items() if value is not None}
    line = yaml.safe_dump(
        given, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    )
    return line.strip()


def _as_link(path: str) -> str:
    return "./" + quote(path, errors="surrogateescape")


def _command(results: Results) -> str | None:
    if results.suite is None:
        return None
    return shlex.join(["gapsight", "run", results.suite, "--out", str(results.folder), "--fresh"])
