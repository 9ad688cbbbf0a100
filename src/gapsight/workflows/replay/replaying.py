"""Send a run's saved images through a model, and tell fixed from still failing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.errors import InputError, one_line, suggest
from gapsight.core.sample import Sample
from gapsight.engine import Oracle
from gapsight.models import Model, ModelSpec, load_model
from gapsight.models.modes import plain_autograd
from gapsight.models.trial import MOST_PHOTOS
from gapsight.report.sections import where_findings_are
from gapsight.report.wording import counted
from gapsight.runner import Results, load_suite
from gapsight.runner.devices import choose_device
from gapsight.runner.progress import Progress
from gapsight.workflows.replay.claims import Question
from gapsight.workflows.replay.judging import judge_again, read_saved
from gapsight.workflows.replay.results import FIXED_IS_NO_PROOF, Replay, Replayed

_SUITES = (".yaml", ".yml")
_WEIGHTS = (".safetensors", ".pt", ".pth", ".ckpt", ".bin")
_BATCH = 16

Chosen = list[tuple[InvarianceResult, list[Finding]]]


def replay(
    run: Results | str | Path,
    model: Any = None,
    *,
    weights: str | Path | None = None,
    check: str | None = None,
    sample: str | None = None,
    object: str | None = None,
    batch_size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Replay:
    """Judge a run's saved images with `model`. Nothing is searched, and nothing is written.

    `model` is anything that `load_model` takes, or a suite file whose model is meant. By default
    it is the run's own, with other `weights` if they are given. `check`, `sample` and `object`
    narrow the replay down.
    """
    results = run if isinstance(run, Results) else Results.load(run)
    if batch_size is not None and batch_size < 1:
        raise InputError(f"The batch size is {batch_size}. Make it 1 or more.")
    chosen, invalid = _choose(results, check, sample, object)
    progress, size = progress or Progress(), batch_size or _BATCH
    replayed: list[Replayed] = []
    with plain_autograd():
        other = _load(results, model, weights)
        other = other.on(choose_device(device, other))
        originals = _first_originals(chosen, results.folder)
        other.inspect(originals[0], lambda: originals)
        if other.task != results.model.task:
            raise InputError(
                f"The run's task is {results.model.task}, and that of {other.name} is "
                f"{other.task}. Name a model of the same task, or a suite file that states it."
            )
        questions = [_question(result, results, other) for result, _ in chosen]
        with other.measuring():
            for (result, findings), question in zip(chosen, questions, strict=True):
                progress.start(result.name, len(findings))
                oracle = Oracle(other, question.stated, size)
                for first in range(0, len(findings), size):
                    block = findings[first : first + size]
                    replayed += judge_again(block, result, results.folder, question, oracle)
                    progress.advance(len(block))
    notes = [f"Left out: {counted(invalid, 'finding')} marked invalid."] if invalid else []
    if any(finding.state == "fixed" for finding in replayed):
        notes.append(FIXED_IS_NO_PROOF)
        if model is None and weights is None:
            notes.append("The model's files, its device or its libraries may have changed since.")
    return Replay(
        model=other.name,
        preprocessing=other.preprocessing.describe(),
        findings=tuple(replayed),
        notes=tuple(notes),
    )


def _choose(
    results: Results, check: str | None, sample: str | None, object: str | None
) -> tuple[Chosen, int]:
    """The findings to replay by check, and how many are left out as invalid."""
    checks = [result for result in results.checks if isinstance(result, InvarianceResult)]
    if not checks:
        raise InputError(
            f"The run in {results.folder} has no invariance check, and so nothing to replay. "
            + where_findings_are(results)
        )
    _require("invariance check", check, (result.name for result in checks))
    pairs = [(one, f) for one in checks if check in (None, one.name) for f in one.findings]
    _require("sample", sample, (finding.sample for _, finding in pairs))
    pairs = [(one, finding) for one, finding in pairs if sample in (None, finding.sample)]
    _require("object", object, (finding.object for _, finding in pairs if finding.object))
    chosen: dict[str, tuple[InvarianceResult, list[Finding]]] = {}
    invalid = 0
    for result, finding in pairs:
        judged = finding.verdict in ("gap", "no_gap_found") and finding.image
        if object in (None, finding.object) and judged:
            if finding.review == "invalid":
                invalid += 1
            else:
                chosen.setdefault(result.name, (result, []))[1].append(finding)
    if not chosen:
        why = "is marked invalid" if invalid else "has no verdict, or no picture"
        raise InputError(
            f"There is no saved image to replay in {results.folder}: what was asked for {why}. "
            "Choose other findings, or another run."
        )
    return list(chosen.values()), invalid


def _require(noun: str, wanted: str | None, present: Iterable[str]) -> None:
    if wanted is not None and wanted not in (known := dict.fromkeys(present)):
        raise InputError(f"The run has no {noun} '{wanted}'. {suggest(wanted, known)}")


def _load(results: Results, model: Any, weights: str | Path | None) -> Model:
    suffix = Path(model).suffix.lower() if isinstance(model, str | Path) else None
    if suffix in _WEIGHTS and weights is None:
        model, weights = None, model
    options = {} if weights is None else {"weights": weights}
    if suffix in _SUITES:
        model = load_suite(model).model
    if model is None and results.model.spec is None:
        raise InputError(
            f"{results.model.name} was handed over in Python, so it cannot be loaded again. "
            "Name a model with --model, such as nets.py:build."
        )
    if isinstance(model, ModelSpec):
        loaded = load_model(**{name: v for name, v in model if v is not None} | options)
        stated = model.model_dump(mode="json", exclude_none=True)
        same = stated | {"weights": None} == (results.model.spec or {}) | {"weights": None}
        return loaded.read_as(results.model.reading) if same else loaded
    if model is not None:
        return load_model(model, **options)
    try:
        return load_model(**(results.model.spec or {}) | options).read_as(results.model.reading)
    except InputError as error:
        raise InputError(f"Loading the run's model failed. {error} Or give --model.") from error


def _first_originals(chosen: Chosen, folder: Path) -> list[Sample]:
    """A few of the unchanged images, to try the model on."""
    problem, originals = None, []
    for finding in {f.sample: f for _, findings in chosen for f in findings}.values():
        try:
            originals.append(read_saved(folder, finding.original, finding.sample))
        except InputError as error:
            problem = problem or error
        if len(originals) == MOST_PHOTOS:
            break
    if not originals:
        raise InputError(f"No image of {folder} could be read. {problem}")
    return originals


def _question(result: InvarianceResult, results: Results, model: Model) -> Question:
    if "expect" not in result.settings:
        raise InputError(
            f"The settings of the check '{result.name}' could not be stored, so it cannot be "
            "replayed. Choose another with --check."
        )
    try:
        return Question.of(result.settings["expect"], results.model.labels, model)
    except ValidationError as error:
        raise InputError(
            f"The expectation of '{result.name}' cannot be loaded again ({one_line(error)}). "
            "Choose another check with --check."
        ) from error
