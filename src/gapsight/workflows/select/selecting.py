"""Choose better tests: a subset with the same coverage, and the inputs to label first."""

from pathlib import Path

import numpy as np

from gapsight.checks import Coverage
from gapsight.checks.recording import RecordJob, profile_of
from gapsight.core.errors import InputError, suggest
from gapsight.core.files import write_atomically
from gapsight.core.output_folder import guard_output, output_folder
from gapsight.coverage import NC, TKNC, Activations, CoverageState, Profile
from gapsight.coverage.activations import Array
from gapsight.models.modes import plain_autograd
from gapsight.report.exports.table import write_csv
from gapsight.runner import Suite, load_suite
from gapsight.runner.context import RunContext
from gapsight.runner.execute import prepare
from gapsight.runner.progress import Progress
from gapsight.runner.results import RESULTS_FILE
from gapsight.runner.store import Store
from gapsight.workflows.select.ordering import apfd, by_added_cells, without_redundant
from gapsight.workflows.select.results import Ranking, Selection
from gapsight.workflows.select.uncertainty import UncertaintyJob

# Apart from a run's store, whose units a selection would otherwise prune.
_WORK = ".selection"
_JSON, _CSV = "selection.json", "selection.csv"


def select(
    suite: Suite | str | Path,
    out: str | Path | None = None,
    *,
    check: str | None = None,
    by: Ranking | None = None,
    batch_size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Selection:
    """Find a small subset of the suite's data that keeps its coverage, and rank all of it.

    The criteria are those of the coverage check named `check`, or of the suite's first. A
    classifier's inputs are ranked by DeepGini unless `by` says otherwise.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    folder = output_folder(out)
    stated = _coverage_check(suite, check)
    bare = suite.model_copy(update={"checks": (), "baseline": None})
    context = prepare(bare, folder, batch_size=batch_size, device=device, progress=progress)
    _guard(folder, context)
    classifies = context.model.task == "classification"
    by = by or ("deepgini" if classifies else "coverage")
    if by not in ("deepgini", "coverage") or (by == "deepgini" and not classifies):
        raise InputError(
            f"A model for {context.model.task} cannot be ranked by '{by}'. Use coverage."
        )
    measures = stated is not None or by == "coverage" or "activations" in context.model.gives

    with Store.open(folder / _WORK, inputs=context.inputs) as context.store, plain_autograd():
        job = UncertaintyJob()
        uncertainties = (
            [d for unit in context.units(job) for d in job.read(unit)] if classifies else []
        )
        fields: dict[str, object] = {}
        scores = {
            uncertainty.sample: uncertainty.gini
            for uncertainty in sorted(uncertainties, key=lambda d: -d.gini)
        }
        if measures:
            fields, added = _cover(
                stated or Coverage(name="select", criteria=(TKNC(), NC())), context
            )
            scores = added if by == "coverage" else scores
        wrong = {
            uncertainty.sample: uncertainty.wrong
            for uncertainty in uncertainties
            if uncertainty.wrong is not None
        }
        faults = [wrong[sample] for sample in scores if sample in wrong]
        selection = Selection.model_validate(
            fields
            | {
                "ranked_by": by,
                "ranking": tuple(scores),
                "scores": tuple(scores.values()),
                "apfd": apfd(faults) if any(faults) else None,
                "unreadable": tuple(dict.fromkeys(context.unreadable)),
            }
        )
        _write(
            selection,
            {uncertainty.sample: uncertainty.answer for uncertainty in uncertainties},
            folder,
        )
        context.store.prune()
    return selection


def _guard(folder: Path, context: RunContext) -> None:
    guard_output(
        folder, (_JSON, _CSV), is_ours=lambda _: (folder / _WORK).is_dir(), inputs=context.inputs
    )
    if (folder / RESULTS_FILE).exists():
        raise InputError(f"{folder} holds a run. Choose another --out for the selection.")


def _coverage_check(suite: Suite, name: str | None) -> Coverage | None:
    checks = {check.name: check for check in suite.checks if isinstance(check, Coverage)}
    if name is not None and name not in checks:
        raise InputError(f"The suite has no coverage check '{name}'. {suggest(name, checks)}")
    return next(iter(checks.values()), None) if name is None else checks[name]


def _cover(check: Coverage, context: RunContext) -> tuple[dict[str, object], dict[str, float]]:
    """The subset's fields, and the samples in order of the cells that they add."""
    layout = check.layout(context)
    training = check.training(layout)
    profile = (
        Profile(layout) if training is None else profile_of(training, layout, check.name, context)
    )
    job = RecordJob(f"{check.name}: the data", layout)
    ids, parts = zip(*map(job.read, context.units(job)), strict=True)
    samples, activations = [one for block in ids for one in block], Activations.join(parts)
    state = CoverageState(layout, check.chosen_criteria, profile).update(activations)
    cells = _numbered(state, activations)
    order, gains = by_added_cells(cells)
    fields: dict[str, object] = {
        "criteria": [criterion.describe() for criterion in state.criteria],
        "coverage": state.values,
        "subset": [samples[row] for row in without_redundant(order, cells)],
    }
    added = {samples[row]: float(gain) for row, gain in zip(order, gains, strict=True)}
    for row in sorted(range(len(samples)), key=lambda row: -len(cells[row])):
        added.setdefault(samples[row], 0)
    return fields, added


def _numbered(state: CoverageState, activations: Activations) -> list[Array]:
    """Each input's cells under all criteria, in one numbering without holes."""
    columns, taken = [], 0
    for covered in state:
        own = covered.cells(activations)
        distinct, numbers = np.unique(np.concatenate(own), return_inverse=True)
        columns.append(np.split(numbers + taken, np.cumsum([len(cells) for cells in own])[:-1]))
        taken += len(distinct)
    return [np.concatenate(row) for row in zip(*columns, strict=True)]


def _write(selection: Selection, answers: dict[str, str], folder: Path) -> None:
    kept = set(selection.subset)
    rows = [
        {
            "rank": rank,
            "sample": sample,
            "score": score,
            "answer": answers.get(sample),
            "in_subset": sample in kept if selection.criteria else None,
        }
        for rank, (sample, score) in enumerate(
            zip(selection.ranking, selection.scores, strict=True), 1
        )
    ]
    write_atomically(folder / _JSON, selection.model_dump_json(indent=1).encode())
    write_csv(folder / _CSV, list(rows[0]), rows)
