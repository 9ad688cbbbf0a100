"""Choose better tests: a subset with the same coverage, and the inputs to label first."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

import numpy as np

from gapsight.checks import Coverage
from gapsight.checks.recording import RecordJob, profile_of
from gapsight.core.errors import InputError, suggest
from gapsight.core.files import write_atomically
from gapsight.core.output_folder import guard_output, output_folder
from gapsight.coverage import NC, TKNC, Activations, CoverageState, Criterion, Profile
from gapsight.coverage.activations import Array
from gapsight.coverage.greedy import by_added_cells, renumbered, without_redundant
from gapsight.coverage.surprise import Surprise
from gapsight.models.modes import plain_autograd
from gapsight.report.exports.table import write_csv
from gapsight.runner import Suite, load_suite
from gapsight.runner.context import RunContext
from gapsight.runner.execute import prepare
from gapsight.runner.progress import Progress
from gapsight.runner.results import RESULTS_FILE
from gapsight.runner.store import Store
from gapsight.workflows.select.ordering import apfd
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
    classifier's inputs are ranked by DeepGini unless `by` says otherwise. A ranking by surprise
    (`lsa`, `mdsa`, `dsa`) needs that check's `profile`.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    folder = output_folder(out)
    stated = _coverage_check(suite, check)
    bare = suite.model_copy(update={"checks": (), "baseline": None})
    context = prepare(bare, folder, batch_size=batch_size, device=device, progress=progress)
    _guard(folder, context)
    by = _ranking(by, context.model.task)
    measured = None
    if stated or by != "deepgini" or "activations" in context.model.gives:
        measured = stated or Coverage(name="select", criteria=(TKNC(), NC()))
    surprise = _surprise(by, measured, context) if measured else None

    with Store.open(folder / _WORK, inputs=context.inputs) as context.store, plain_autograd():
        job, fields = UncertaintyJob(), dict[str, object]()
        units = context.units(job) if context.model.task == "classification" else ()
        answers = [one for unit in units for one in job.read(unit)]
        scores = _greatest_first((one.sample, one.gini) for one in answers)
        if measured:
            samples, activations, profile = _record(measured, surprise, context)
            fields, added = _cover(measured, samples, activations, profile)
            if surprise:
                found = surprise.surprise(profile, activations).tolist()
                scores = _greatest_first(zip(samples, found, strict=True))
            elif by == "coverage":
                scores = added
        wrong = {one.sample: one.wrong for one in answers if one.wrong is not None}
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
        _write(selection, {one.sample: one.answer for one in answers}, folder)
        context.store.prune()
    return selection


def _ranking(by: Ranking | None, task: str) -> Ranking:
    if by is None:
        return "deepgini" if task == "classification" else "coverage"
    if by not in get_args(Ranking):
        raise InputError(f"There is no ranking '{by}'. {suggest(by, get_args(Ranking))}")
    if by == "deepgini" and task != "classification":
        raise InputError(
            f"A model for {task} cannot be ranked by '{by}'. Use coverage, lsa or mdsa."
        )
    return by


def _surprise(by: Ranking, check: Coverage, context: RunContext) -> Surprise | None:
    """The check's own criterion of that kind, for its settings, or else the default one."""
    if by in ("deepgini", "coverage"):
        return None
    if check.profile is None:
        raise InputError(
            f"'{by}' compares with the training images. Give the suite a coverage check that has "
            "them, such as `{kind: coverage, name: adequacy, profile: {images: train}}`."
        )
    # Pooled over the classes, LSA and MDSA find wrong answers no sooner than chance does.
    by_class = {"by_class": True} if by != "dsa" and context.model.task == "classification" else {}
    usual = Criterion.parse({"kind": by, **by_class})
    chosen = next((one for one in check.chosen_criteria if one.kind == by), usual)
    assert isinstance(chosen, Surprise)
    check.model_copy(update={"criteria": (chosen,), "add": ()}).prepare(context)
    return chosen


def _greatest_first(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    return dict(sorted(scores, key=lambda pair: -pair[1]))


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


def _record(
    check: Coverage, surprise: Surprise | None, context: RunContext
) -> tuple[list[str], Activations, Profile]:
    """The samples' ids and activations, and a profile for the check's criteria and `surprise`."""
    criteria = (*check.chosen_criteria, *filter(None, [surprise]))
    layout = check.layout(context)
    profile = Profile(layout)
    if any(one.needs_profile for one in criteria):
        training = check.model_copy(update={"criteria": criteria}).training(layout)
        assert training is not None
        profile = profile_of(training, layout, check.name, context, criteria)
    job = RecordJob(f"{check.name}: the data", layout)
    ids, parts = zip(*map(job.read, context.units(job)), strict=True)
    return [one for block in ids for one in block], Activations.join(parts), profile


def _cover(
    check: Coverage, samples: list[str], activations: Activations, profile: Profile
) -> tuple[dict[str, object], dict[str, float]]:
    """The subset's fields, and the samples in order of the cells that they add."""
    state = CoverageState(profile.layout, check.chosen_criteria, profile).update(activations)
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
        distinct, numbers = renumbered(covered.cells(activations))
        columns.append([own + taken for own in numbers])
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
