"""Many images with little work on each, and full evidence for the worst few gaps."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from gapsight.checks.invariance.findings import Finding, Findings
from gapsight.core.sample import Sample
from gapsight.core.spec import Spec
from gapsight.data import Data
from gapsight.data.subset import Subset
from gapsight.engine import MetamorphicTest


class Survey(Spec):
    """Only gaps keep pictures. Most are not graded, but for the test of being `borderline`."""

    in_full: int = Field(default=3, ge=0)
    """This many gaps, the worst, get their evidence, grade and heat maps."""
    downscale: bool = False
    """Search a whole image at the size that the model sees, and verify at its own. It suits
    changes that look alike at any size, as noise and JPEG do not."""

    def completed(
        self,
        findings: Findings,
        test: MetamorphicTest,
        data: Data,
        input_side: int | None,
        examine: Callable[[MetamorphicTest, Data], Findings],
    ) -> Findings:
        """`findings`, with the worst gaps examined again in full."""
        order = findings.positions_by(lambda one: (one.verdict != "gap", one.grade is not None))
        worst = (findings[at] for at in order[: self.in_full])
        chosen = {
            _key(one): at
            for at, one in zip(order, worst, strict=False)
            if one.verdict == "gap" and one.grade is None
        }
        if not chosen:
            return findings
        rows = _rows_of({sample for sample, _ in chosen}, findings, data, input_side)
        again = examine(replace(test, in_full=tuple(chosen)), Subset(data, rows))
        return findings.replaced({chosen[_key(one)]: one for one in again if _key(one) in chosen})


def _key(finding: Finding) -> tuple[str, str | None]:
    return finding.sample, finding.object


def _rows_of(wanted: set[str], findings: Findings, data: Data, input_side: int | None) -> list[int]:
    """A sample's row is its place among the findings, unless earlier rows gave none."""
    rows, skipped = [], 0
    for place, sample in enumerate(dict.fromkeys(finding.sample for finding in findings)):
        for row in range(place + skipped, len(data)) if sample in wanted else ():
            (entry,) = data.read(range(row, row + 1), input_side)
            if isinstance(entry, Sample) and entry.id == sample:
                rows.append(row)
                skipped = row - place
                break
    return rows
