"""`report.html`: one file that needs no network and no other file."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from markupsafe import Markup

from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.results import CheckResult
from gapsight.core.files import write_atomically
from gapsight.report import wording
from gapsight.report.commands import run_command
from gapsight.report.exports import write_exports
from gapsight.report.lead import in_reading_order, lead_of
from gapsight.report.room import Room, share_out
from gapsight.report.sections import invariance, section_for, section_name
from gapsight.report.templating import environment
from gapsight.runner.results import Results

REPORT_FILE = "report.html"
MOST_BYTES = 19_000_000

_LEAST_SCALE = 0.02


@dataclass(frozen=True)
class _Section:
    check: CheckResult
    anchor: str
    template: str
    view: dict[str, Any]


def write_report(results: Results) -> Path:
    """Write the report, and the files for CI beside it. Returns the report's path."""
    write_exports(results)
    scale = 1.0
    # Only encoding tells how large pictures are, so a page that is too large is made again.
    while len(page := _page(results, scale)) > MOST_BYTES and scale > _LEAST_SCALE:
        scale *= 0.85 * MOST_BYTES / len(page)
    path = results.folder / REPORT_FILE
    write_atomically(path, page)
    return path


def _page(results: Results, scale: float) -> bytes:
    checks, lead = in_reading_order(results), lead_of(results)
    sections = [
        _section(check, f"check-{number}", results, room)
        for number, (check, room) in enumerate(
            zip(checks, share_out(checks, scale), strict=True), 1
        )
    ]
    script = (files("gapsight.report") / "templates/report.js").read_text(encoding="utf-8")
    page = (
        environment()
        .get_template("report.html.j2")
        .render(
            run=results,
            headline=wording.headline([check.status for check in checks]),
            lead=lead,
            lead_anchor=next((one.anchor for one in sections if one.check is lead.check), None),
            overview=sections,
            sections=sorted(sections, key=lambda one: one.check.kind != "invariance"),
            command=run_command(results),
            script=Markup(script),
            script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        )
    )
    return page.encode()


def _section(check: CheckResult, anchor: str, results: Results, room: Room) -> _Section:
    if isinstance(check, InvarianceResult):
        view = invariance.view(check, results, room)
    else:
        view = section_for(check.kind).view(check, results)
    return _Section(check, anchor, f"{section_name(check.kind)}.html.j2", view)
