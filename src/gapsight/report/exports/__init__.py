"""The results for other programs: a CI server, a job's summary page and a spreadsheet."""

from gapsight.core.files import write_atomically
from gapsight.report.exports.junit import junit_xml
from gapsight.report.exports.markdown import markdown_summary
from gapsight.report.exports.table import write_findings
from gapsight.runner.results import Results


def write_exports(results: Results) -> None:
    write_atomically(results.folder / "junit.xml", junit_xml(results))
    write_atomically(results.folder / "summary.md", markdown_summary(results).encode())
    write_findings(results, results.folder / "findings.csv")
