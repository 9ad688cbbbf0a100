"""Run a suite's checks, and write `results.json`."""

import platform
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import torch

from gapsight.checks import Check
from gapsight.checks.results import CheckResult
from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.reads import files_opened_in
from gapsight.core.user_code import hashed_code, holding_code, reload_edited
from gapsight.core.version import __version__
from gapsight.data import resolve_data
from gapsight.models import Model, ModelSpec, load_model
from gapsight.models.heads import Classes
from gapsight.models.modes import plain_autograd
from gapsight.runner.baseline import Baseline
from gapsight.runner.context import RunContext
from gapsight.runner.devices import choose_device
from gapsight.runner.progress import Progress
from gapsight.runner.results import DataFacts, ModelFacts, Results
from gapsight.runner.review import reviewed
from gapsight.runner.store import Store, holds_run
from gapsight.runner.suite import Suite, input_paths

RunCheck = Callable[[Check], CheckResult]
Conductor = Callable[[RunCheck], Sequence[CheckResult]]
"""Runs checks that it chooses as it goes, in place of the suite's, and orders their results."""


def prepare(
    suite: Suite,
    folder: Path,
    *,
    batch_size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> RunContext:
    """Load the data and the model, and let every check refuse what cannot work."""
    if batch_size is not None and batch_size < 1:
        raise InputError(f"The batch size is {batch_size}. Make it 1 or more.")
    reload_edited()
    with suite.placing_errors(), plain_autograd(), holding_code({}) as named:
        _in_order(suite.checks)
        _baseline(suite)
        with at_field("data"):
            data = resolve_data(suite.data)
        with at_field("model"):
            model = load_model(suite.model)
        model = model.on(choose_device(device, model))
        # Nothing tells which code built a model that was loaded before, so all of it counts.
        source = suite.model.source if isinstance(suite.model, ModelSpec) else suite.model
        code = hashed_code() if isinstance(source, Model) and source.origin else dict(named)
        context = RunContext(
            model, data, suite.checks, suite.seed, folder, batch_size, progress or Progress(), code
        )
        context.inputs.update(input_paths(suite))
        for index, check in enumerate(suite.checks):
            with at_field("checks", index):
                check.prepare(context)
        context.reuse.note_globals()
    return context


def execute(
    suite: Suite,
    context: RunContext,
    *,
    fresh: bool,
    finish: Callable[[Results], object],
    conduct: Conductor | None = None,
) -> Results:
    """Run the prepared checks. `finish` gets the results while the folder is still held."""
    started, clock = datetime.now(UTC), time.monotonic()
    done: dict[str, CheckResult] = {}
    context.inputs |= _read_in_own_folder(context)
    with (
        Store.open(context.folder, fresh=fresh, inputs=context.inputs) as store,
        suite.placing_errors(),
        plain_autograd(),
        holding_code(context.reuse.check_code),
    ):
        context.store, context.results = store, done
        baseline = _baseline(suite)

        def run_one(check: Check) -> CheckResult:
            done[check.name] = _run_check(check, context, suite, baseline)
            return done[check.name]

        checks = conduct(run_one) if conduct else _as_listed(suite, run_one)
        model, head, data = context.model, context.model.head, context.data
        results = Results(
            checks=tuple(checks),
            model=ModelFacts(
                name=model.name,
                task=model.task,
                preprocessing=model.preprocessing.describe(),
                outputs=(head.meaning or "logits") if isinstance(head, Classes) else None,
                fingerprint=context.model_fingerprint,
                spec=_loadable(suite.model),
                labels=model.known_labels.names if model.known_labels else (),
                reading=model.reading,
            ),
            data=DataFacts(
                name=data.name,
                samples=len(data),
                fingerprint=data.fingerprint(range(len(data))),
                reading=data.reading,
            ),
            seed=suite.seed,
            suite=suite.file and str(suite.file),
            device=str(model.device),
            versions={
                "gapsight": __version__,
                "torch": torch.__version__,
                "python": platform.python_version(),
            },
            started=started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - clock, 2),
            notes=(*context.notes, *data.notes, *context.reuse.notes()),
            folder=context.folder,
        )
        results.save()
        store.prune()
        finish(results)
    return results


def _read_in_own_folder(context: RunContext) -> set[Path]:
    """The inputs among an earlier run's files that no suite field names, as in loaded data."""
    if not holds_run(context.folder):
        return set()
    with files_opened_in(context.folder) as opened:
        if context.data.fingerprint(range(len(context.data))) is None:
            context.data.read(range(1), context.model.preprocessing.input_side)
    return opened | context.reuse.model_files()


def _loadable(model: Model | ModelSpec) -> dict[str, Any] | None:
    if not isinstance(model, ModelSpec) or callable(model.source):
        return None
    return model.model_dump(mode="json", exclude_none=True)


def _as_listed(suite: Suite, run_one: RunCheck) -> list[CheckResult]:
    done = {}
    for index in _in_order(suite.checks):
        with at_field("checks", index):
            done[index] = run_one(suite.checks[index])
    return [done[index] for index in sorted(done)]


def _baseline(suite: Suite) -> Baseline:
    with at_field("baseline"):
        return Baseline.load(suite.baseline) if suite.baseline else Baseline()


def _run_check(check: Check, context: RunContext, suite: Suite, baseline: Baseline) -> CheckResult:
    clock = time.monotonic()
    context.unreadable = []
    context.reuse.check_code.clear()
    result = check.run(context)
    home = suite.file.parent if suite.file else Path.cwd()
    result = reviewed(result, check, baseline, suite.baseline, home)
    update: dict[str, object] = {"seconds": round(time.monotonic() - clock, 2)}
    if unreadable := tuple(dict.fromkeys(context.unreadable)):
        update |= {
            "unreadable": unreadable,
            "status": "failed" if result.status == "failed" else "inconclusive",
            "summary": f"{result.summary} {len(unreadable)} could not be read.",
        }
    return result.model_copy(update=update)


def _in_order(checks: Sequence[Check]) -> list[int]:
    """The checks' positions, each after those that it needs."""
    position = {check.name: index for index, check in enumerate(checks)}
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(position.values(), ()))
    for index, check in enumerate(checks):
        for name in check.needs:
            if name not in position:
                message = f"The suite has no check '{name}'. {suggest(name, position)}"
                raise InputError(message, ("checks", index))
            sorter.add(index, position[name])
    try:
        return list(sorter.static_order())
    except CycleError as cycle:
        message = "This check needs itself, directly or through another. Remove that need."
        raise InputError(message, ("checks", cycle.args[1][0])) from None
