"""`junit.xml`: one test case for each check."""

from collections import Counter
from pathlib import PurePath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gapsight.checks.results import CheckResult
from gapsight.report.sections import section_for
from gapsight.report.wording import collapsed, printable
from gapsight.runner.results import Results

# An inconclusive check is an error and no skip, which CI servers would show as green.
_TAGS = {"failed": "failure", "inconclusive": "error"}
_MOST_NOTES = 20


def junit_xml(results: Results) -> bytes:
    statuses = Counter(check.status for check in results.checks)
    name = f"gapsight.{PurePath(results.suite).stem}" if results.suite else "gapsight"
    totals = {
        "name": name,
        "tests": len(results.checks),
        "failures": statuses["failed"],
        "errors": statuses["inconclusive"],
        "time": results.seconds,
    }
    root = Element("testsuites", _texts(totals))
    suite = _add(root, "testsuite", **totals, skipped=0, timestamp=results.started)
    properties = _add(suite, "properties")
    facts = {"model": results.model.name, "data": results.data.name, "seed": results.seed}
    for key, value in facts.items():
        _add(properties, "property", name=key, value=value)
    for check in results.checks:
        case = _add(suite, "testcase", classname=name, name=check.name, time=check.seconds)
        if tag := _TAGS.get(check.status):
            told = _add(case, tag, type=check.status, message=check.headline or check.summary)
        else:
            told = _add(case, "system-out")
        told.text = printable(_details(check))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _details(check: CheckResult) -> str:
    lines = [f"- {line}" for line in section_for(check).terminal_lines()]
    notes = [*collapsed(check.notes), *(f"{one.sample}: {one.reason}" for one in check.unreadable)]
    told = [check.headline, check.statement, check.summary, *lines, *notes[:_MOST_NOTES]]
    return "\n".join(filter(None, told))


def _add(parent: Element, tag: str, /, **attributes: object) -> Element:
    return SubElement(parent, tag, _texts(attributes))


def _texts(attributes: dict[str, object]) -> dict[str, str]:
    return {name: printable(value) for name, value in attributes.items()}
