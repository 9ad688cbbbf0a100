"""Where a guided search's worst image went in the network."""

import pytest

import gapsight as gs
from gapsight.engine.records import Reach
from gapsight.report.html import write_report
from gapsight.report.phrases import evidence_lines
from gapsight.results import Finding
from support.stored import unpack


@pytest.mark.parametrize(
    ("count", "ending"),
    [
        (0, "and every neuron stays in its profiled range."),
        (1, "and drives 1 neuron out of the profiled range: fc[0] above."),
        (60, "fc[3] above, fc[4] above and 55 more."),
    ],
)
def test_the_evidence_names_the_first_corner_cases(count, ending):
    corners = [f"fc[{number}] above" for number in range(min(count, 50))]
    reach = Reach(criterion="NBC", new_cells=3, corner_count=count, corners=corners)
    (line,) = evidence_lines(Finding(sample="a", verdict="gap", change={}, reach=reach))
    assert line.startswith("Neurons: The worst image hits 3 new cells of NBC, ")
    assert line.endswith(ending)


def test_the_page_names_them(tmp_path):
    results = gs.Results.load(unpack("format-1", tmp_path / "project") / "run")
    page = write_report(results).read_text(encoding="utf-8")
    corners = [name for finding in results["colour"].findings for name in finding.reach.corners]
    assert corners
    assert [name for name in corners if name not in page] == []
