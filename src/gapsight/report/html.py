"""`report.html`: one file that needs no network and no other file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gapsight.checks.results import CheckResult
from gapsight.core.files import write_atomically
from gapsight.report import wording
from gapsight.report.commands import accept_command, repeat_command
from gapsight.report.exports import write_exports
from gapsight.report.lead import in_reading_order, lead_of
from gapsight.report.quota import share_out
from gapsight.report.sections import section_for
from gapsight.report.sections.base import Section
from gapsight.report.templating import environment
from gapsight.runner.results import Results

REPORT_FILE = "report.html"
MOST_BYTES = 19_000_000

_LEAST_SCALE = 0.02


@dataclass(frozen=True)
class _Part:
    """One check on the page."""

    check: CheckResult
    anchor: str
    template: str
    place: int
    view: dict[str, Any]


def write_report(results: Results) -> Path:
    """Write the report, and the files for CI beside it. Returns the report's path."""
    write_exports(results)
    sections = [section_for(check) for check in in_reading_order(results)]
    scale = 1.0
    # Only encoding tells how large pictures are, so a page that is too large is made again.
    while len(page := _page(results, sections, scale)) > MOST_BYTES and scale > _LEAST_SCALE:
        scale *= 0.85 * MOST_BYTES / len(page)
    path = results.folder / REPORT_FILE
    write_atomically(path, page)
    return path


def _page(results: Results, sections: list[Section[Any]], scale: float) -> bytes:
    lead = lead_of(results)
    quotas = share_out([section.demand() for section in sections], scale)
    parts = [
        _Part(one.result, f"check-{number}", one.template, one.place, one.view(results, quota))
        for number, (one, quota) in enumerate(zip(sections, quotas, strict=True), 1)
    ]
    baseline = next(filter(None, (section.baseline_file() for section in sections)), None)
    leading = section_for(lead.check) if lead.check else None
    page = (
        environment()
        .get_template("report.html.j2")
        .render(
            run=results,
            headline=wording.headline([check.status for check in results.checks]),
            lead=lead,
            lead_anchor=next((one.anchor for one in parts if one.check is lead.check), None),
            overview=parts,
            sections=sorted(parts, key=lambda one: one.place),
            terms={term: meaning for one in sections for term, meaning in one.terms.items()},
            next_commands=leading.next_commands(results) if leading else {},
            accept_command=accept_command(results, baseline),
            baseline=baseline,
            command=repeat_command(results, baseline),
        )
    )
    return page.encode()
