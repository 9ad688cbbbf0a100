"""`summary.md`: the first screen of the report, for a CI job's page or a pull request."""

import re

from gapsight.report.lead import in_reading_order, lead_of
from gapsight.report.sections import section_for
from gapsight.report.wording import clipped, counted, headline, printable
from gapsight.runner.results import Results

# GitHub takes 65,536 characters in a comment.
_MOST_CHARACTERS = 60_000
_MOST_CHECKS = 60
_MOST_DETAILED = 10
_MOST_IN_DETAIL = 800

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$]")
# GitHub makes mentions, links and emoji even of escaped text, unless a joiner interrupts it.
_MAGIC = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//|[\w+-]+:)|(?<=www)(?=\.)")


def markdown_summary(results: Results) -> str:
    checks, lead = in_reading_order(results), lead_of(results)
    samples = counted(results.data.samples, "sample")
    lines = [
        f"## gapsight: {headline([check.status for check in checks])}",
        "",
        f"Model {_text(results.model.name)} on {samples} from {_text(results.data.name)}.",
        "",
    ]
    for question, answer in lead.answers.items():
        words = answer if answer is lead.next_steps else map(_text, answer)
        lines.append(f"- **{question}:** {' '.join(words)}")
    lines += ["", "| Status | Check | Statement | Result |", "|---|---|---|---|"]
    for check in checks[:_MOST_CHECKS]:
        status = f"**{check.status}**" if check.status == "failed" else check.status
        cells = check.name, check.statement or "", check.headline or check.summary
        lines.append(f"| {status} | {' | '.join(map(_text, cells))} |")
    if len(checks) > _MOST_CHECKS:
        lines += ["", f"Left out here: {counted(len(checks) - _MOST_CHECKS, 'more check')}."]
    troubled = [check for check in checks if check.status in ("failed", "inconclusive")]
    for check in troubled[:_MOST_DETAILED]:
        if details := section_for(check).terminal_lines():
            lines += ["", f"### Check {_text(check.name)}: {check.status}", ""]
            for first, *below in (detail.split("\n  ") for detail in details):
                lines += [
                    f"- {_text(first)}",
                    *(f"  - {_text(line, _MOST_IN_DETAIL)}" for line in below),
                ]
    text = "\n".join(lines)
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is left out here."
    return f"{text}\n\nPictures and evidence are in `report.html`.\n"


def _text(given: str, most: int = 300) -> str:
    line = _MAGIC.sub("\u2060", clipped(" ".join(printable(given).split()), most))
    escaped = _MARKUP.sub(r"\\\g<0>", line)
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", escaped)
