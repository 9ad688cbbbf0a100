"""How each kind of check is shown: a `Section`, with its template in `templates/`."""

from typing import Any

from gapsight.checks.coverage.results import CoverageResult
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.results import CheckResult
from gapsight.checks.shortcuts.results import ShortcutsResult
from gapsight.checks.stability.results import StabilityResult
from gapsight.checks.sweep.results import SweepResult
from gapsight.report.commands import suite_command
from gapsight.report.sections.base import Section
from gapsight.report.sections.coverage import CoverageSection
from gapsight.report.sections.invariance import InvarianceSection
from gapsight.report.sections.shortcuts import ShortcutsSection
from gapsight.report.sections.stability import StabilitySection
from gapsight.report.sections.sweep import SweepSection
from gapsight.runner.results import Results

_SECTIONS: dict[type, type[Section[Any]]] = {
    InvarianceResult: InvarianceSection,
    ShortcutsResult: ShortcutsSection,
    CoverageResult: CoverageSection,
    StabilityResult: StabilitySection,
    SweepResult: SweepSection,
    CheckResult: Section,
}


def section_for(result: CheckResult) -> Section[Any]:
    return next(_SECTIONS[one] for one in type(result).__mro__ if one in _SECTIONS)(result)


def where_findings_are(run: Results) -> str:
    """The remedy for whoever wants the findings of a run that has no invariance check."""
    for check in run.checks:
        if suite := section_for(check).written_suite():
            return (
                "The suite that `discover` wrote states each shortcut as such checks. Run it, and "
                f"name that run: {suite_command(run, suite)}"
            )
    return "Name another run."
