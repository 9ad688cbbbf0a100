"""Which findings of a run are fit to train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.errors import InputError, one_line, suggest
from gapsight.engine import WEAKEST_FIRST, Grade
from gapsight.report.sections import where_findings_are
from gapsight.runner import Results
from gapsight.runner.baseline import Baseline, entries_for
from gapsight.runner.review import baseline_of


@dataclass(frozen=True)
class Chosen:
    check: str
    finding: Finding
    image: str
    size: tuple[int, int]

    @property
    def name(self) -> str:
        """`<check>/<stem>.png`, which the run has made unique and safe."""
        return PurePosixPath(*PurePosixPath(self.image).parts[1:]).as_posix()

    def provenance(self) -> dict[str, Any]:
        """The fields of a `Gap` that do not depend on the task."""
        copied = {"sample", "object", "grade", "change", "words", "parameters", "motion"}
        after = self.finding.after
        return self.finding.model_dump(include=copied) | {
            "check": self.check,
            "image": self.image,
            "size": self.size,
            "mistaken_as": after.answer.text if after else "",
        }


def choose(run: Results, checks: Sequence[str], weakest: Grade) -> tuple[list[Chosen], list[str]]:
    """The verified gaps that nobody marked invalid, and notes on what was left out."""
    if weakest not in WEAKEST_FIRST:
        raise InputError(f"There is no grade '{weakest}'. {suggest(weakest, WEAKEST_FIRST)}")
    results = {one.name: one for one in run.checks if isinstance(one, InvarianceResult)}
    if not results:
        raise InputError(
            f"The run in {run.folder} has no invariance check, and so no gaps. "
            + where_findings_are(run)
        )
    for name in checks:
        if name not in results:
            raise InputError(f"The run has no invariance check '{name}'. {suggest(name, results)}")
    chosen, invalid, weak = [], 0, 0
    for result in (one for one in results.values() if not checks or one.name in checks):
        since = _marked_invalid(run, result)
        for position, finding in enumerate(result.findings):
            if finding.verdict != "gap" or finding.image is None:
                continue
            if finding.review == "invalid" or position in since:
                invalid += 1
            elif not finding.fails(weakest):
                weak += 1
            else:
                size = _size(run.folder, finding.image)
                chosen.append(Chosen(result.name, finding, finding.image, size))
    left_out = {"marked invalid in the baseline": invalid, f"weaker than {weakest}": weak}
    return chosen, [f"Left out, as {why}: {count:,}." for why, count in left_out.items() if count]


def _marked_invalid(run: Results, result: InvarianceResult) -> set[int]:
    """`gapsight accept --invalid` writes to the baseline after the run, so look there too."""
    if result.baseline is None or not (file := baseline_of(run, result.baseline.file)):
        return set()
    entries = Baseline.load(file).entries(result.name, result.baseline.terms)
    matched = entries_for(result.findings, entries)
    return {position for position, entry in matched.items() if entry.review == "invalid"}


def _size(folder: Path, image: str) -> tuple[int, int]:
    parts = PurePosixPath(image).parts
    if parts[:1] != ("images",) or ".." in parts:
        raise InputError(f"{folder} names an image outside its 'images': {image}. Run it again.")
    try:
        with Image.open(folder / image) as picture:
            return picture.height, picture.width
    except OSError as error:
        raise InputError(
            f"{folder / image} cannot be read ({one_line(error)}). Run the suite again to "
            "restore it."
        ) from None
