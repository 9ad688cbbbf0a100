"""The results of a run, as `results.json` stores them."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError

from gapsight.checks import Check
from gapsight.checks.results import CheckResult
from gapsight.core.display import Displayed, Row
from gapsight.core.errors import InputError, one_line, suggest
from gapsight.core.files import replacing
from gapsight.core.output_folder import FolderField, keep_folder
from gapsight.core.reading import Decision
from gapsight.core.record import Record, require_known_format
from gapsight.core.version import FORMAT

RESULTS_FILE = "results.json"


def _typed_result(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    check = Check.members.get(stored.get("kind", ""), Check)
    return check.result_type.model_validate(stored)


class ModelFacts(Record):
    name: str
    task: str
    preprocessing: str
    outputs: str | None = None
    """How the scores of its classes were read: `logits` or `probabilities`."""
    fingerprint: str | None
    """Of the weights, the preprocessing and the code; None for a black box."""
    spec: dict[str, Any] | None = None
    """The suite's `model`, which loads it again. None for an object handed over in Python."""
    labels: tuple[str, ...] = ()
    """The names of its classes, in its own order."""
    reading: tuple[Decision, ...] = ()
    """How its output was read, and on what grounds."""


class DataFacts(Record):
    name: str
    samples: int
    fingerprint: str | None
    reading: tuple[Decision, ...] = ()


class Results(Displayed):
    """Every check's result, and what is needed to repeat the run."""

    format: int = FORMAT
    checks: tuple[SerializeAsAny[Annotated[CheckResult, BeforeValidator(_typed_result)]], ...]
    model: ModelFacts
    data: DataFacts
    seed: int
    suite: str | None = None
    """The suite file, if there was one."""
    device: str
    versions: dict[str, str]
    started: str
    seconds: float
    notes: tuple[str, ...] = ()
    folder: FolderField = Field(default=Path(), exclude=True)
    """Where the run lies. The paths in its findings are relative to this."""

    def model_post_init(self, context: Any, /) -> None:
        for record in (self, *self.checks):
            record._settle_in(self.folder)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Open the results of an earlier run."""
        given = Path(folder).expanduser()
        named_by_file = given.name in (RESULTS_FILE, "report.html") and given.is_file()
        file = (given.parent if named_by_file else given) / RESULTS_FILE
        if not file.is_file():
            raise InputError(f"{file} does not exist. Name the --out folder of a finished run.")
        try:
            stored = json.loads(file.read_bytes())
            require_known_format(stored.get("format"), file)
            return cls.model_validate({**stored, "folder": file.parent.absolute()})
        except (json.JSONDecodeError, UnicodeError, AttributeError, ValidationError) as error:
            raise InputError(
                f"{file} is damaged ({one_line(error)}). Run the suite again to rebuild it."
            ) from error

    def save(self) -> None:
        """Write `results.json` into the run's folder."""
        with replacing(self.folder / RESULTS_FILE) as stream:
            stream.write(self.model_dump_json(exclude={"checks"}).encode()[:-1] + b',"checks":[')
            for number, check in enumerate(self.checks):
                stream.write(b",\n" if number else b"\n")
                stream.writelines(check.json_parts())
            stream.write(b"]}\n")

    def __getitem__(self, name: str) -> Any:
        """The result of the check called `name`."""
        by_name = {check.name: check for check in self.checks}
        if name not in by_name:
            raise KeyError(f"There is no check '{name}'. {suggest(name, by_name)}")
        return by_name[name]

    def rows(self) -> list[Row]:
        """The rows of every check, for `pandas.DataFrame`: one for each finding or score."""
        return [row for check in self.checks for row in check.rows()]

    @property
    def exit_status(self) -> int:
        """1 if a check failed; else 3 if one was inconclusive; else 0."""
        statuses = {check.status for check in self.checks}
        return 1 if "failed" in statuses else 3 if "inconclusive" in statuses else 0

    def assert_passed(self) -> None:
        """Raise an `AssertionError` that explains each failed or inconclusive check."""
        __tracebackhide__ = True
        problems = [
            f"{check.name}: {check.status}\n{check.explain_failure()}"
            for check in self.checks
            if check.status in ("failed", "inconclusive")
        ]
        if problems:
            keep_folder(self.folder)
            raise AssertionError("\n\n".join([*problems, f"The run is in {self.folder}"]))
