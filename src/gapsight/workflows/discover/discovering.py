"""The discovery from start to finish."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gapsight.checks import Shortcuts
from gapsight.checks.results import CheckResult
from gapsight.checks.shortcuts.results import ShortcutsResult
from gapsight.core.errors import FieldPath, InputError
from gapsight.core.mistakes import describe
from gapsight.core.output_folder import output_folder
from gapsight.report.html import write_report
from gapsight.runner import Results, Suite
from gapsight.runner.cluster import spread
from gapsight.runner.execute import RunCheck, execute, prepare
from gapsight.runner.progress import Progress
from gapsight.runner.store import guard_run
from gapsight.runner.suite import input_paths
from gapsight.runner.suite_text import write_as_run, write_suite
from gapsight.workflows.discover.statements import checks_for

SUITE_FILE = "suite.yaml"

_FOUND = """\
# The shortcuts that `gapsight discover` found, each put into other classes and taken out of its
# own. The bounds are half of what was measured, so that a model without the shortcut passes.
#
#   gapsight run suite.yaml
#
# Paths are relative to this file. What is in cues/ is estimated, and parts are model-labelled.
"""
_NONE_FOUND = """\
# `gapsight discover` proved no shortcut, so this suite only looks again:
#
#   gapsight run suite.yaml
#
# Paths are relative to this file.
"""


def discover(
    model: Any,
    data: Any,
    out: str | Path | None = None,
    *,
    classes: Sequence[str | int] = (),
    budget: int | None = None,
    only: Sequence[str] = (),
    seed: int = 0,
    baseline: str | Path | None = None,
    fresh: bool = False,
    batch_size: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Find a classifier's shortcuts in labelled photos, and prove them.

    `model` and `data` are as in a `Suite`. `classes`, `budget` and `only` are the `classes`,
    `budget` and `families` of the one check, `shortcuts`. `out` also gets a suite that states each
    shortcut as invariance checks. `baseline` is by default the one that `gapsight accept` has
    written into `out`, if it has.
    """
    folder = output_folder(out)
    given = {"classes": classes or None, "budget": budget, "families": only or None}
    fields = {name: value for name, value in given.items() if value is not None}
    if baseline is None and (own := (folder / SUITE_FILE).with_suffix(".baseline.json")).exists():
        baseline = own
    try:
        check = Shortcuts.model_validate({"name": "shortcuts", **fields})
        suite = Suite(model=model, data=data, seed=seed, checks=(check,), baseline=baseline)
    except ValidationError as error:
        field, message = describe(error)[0]
        raise InputError(f"{_place(field)}: {message}") from None
    suite.read_from(folder / SUITE_FILE, _place)
    guard_run(folder, input_paths(suite))
    context = prepare(suite, folder, batch_size=batch_size, device=device, progress=progress)

    def conduct(run_one: RunCheck) -> list[CheckResult]:
        write_as_run(suite, folder)
        result = run_one(check)
        assert isinstance(result, ShortcutsResult)
        checks = checks_for(result, context.model, context.data, folder)
        opening = _FOUND if checks else _NONE_FOUND
        if kept := write_suite(suite, checks or [check], folder / SUITE_FILE, opening):
            context.notes.append(f"The {SUITE_FILE} that was there is kept as {kept.name}.")
        return [result.model_copy(update={"suite": SUITE_FILE})]

    with spread(suite, context, device=device, workers=workers, scheduler=scheduler):
        return execute(suite, context, fresh=fresh, finish=write_report, conduct=conduct)


def _place(field: FieldPath) -> str:
    """There is no file, so the check's position would mean nothing."""
    own = field[2:] if field[0] == "checks" else field
    return ".".join(map(str, own)) if own not in ((), ("kind",)) else "discover"
