"""Split, measure, fine-tune, and measure again."""

import math
from collections.abc import Sequence
from pathlib import Path

from gapsight.checks import Invariance
from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.files import write_atomically
from gapsight.core.output_folder import output_folder
from gapsight.core.streams import derive_seed
from gapsight.data.listing import some_of
from gapsight.models import Model, ModelSpec, load_model
from gapsight.models.modes import plain_autograd
from gapsight.runner import Suite, load_suite
from gapsight.runner.baseline import Baseline, terms_of
from gapsight.runner.execute import prepare
from gapsight.runner.progress import Progress
from gapsight.workflows.retrain import proving, saving
from gapsight.workflows.retrain.generating import (
    STEPS,
    Generator,
    require_classifier,
    require_steps,
)
from gapsight.workflows.retrain.learning import Learner
from gapsight.workflows.retrain.results import (
    REPORT_FILE,
    WEIGHTS_FILE,
    BeforeAndAfter,
    Retraining,
    Role,
)
from gapsight.workflows.retrain.splitting import HeldOut, Sources, split
from gapsight.workflows.retrain.training import Training
from gapsight.workflows.run import run

_FEW_HELD_OUT = 100


def retrain(
    suite: Suite | str | Path,
    out: str | Path | None = None,
    *,
    epochs: int | None = None,
    train: Sequence[str] = (),
    held_out: float = 0.25,
    steps: int = STEPS,
    learning_rate: float | None = None,
    probes: bool = True,
    batch_size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Retraining:
    """Fine-tune a copy of a suite's torch classifier on clean images and their worst cases.

    `out` receives `model.safetensors`, `retraining.json`, and the runs `before` and `after` on
    the `held_out` share of the images. `train` names the checks to train on; by default all, and
    then `probes` adds some that it did not train on. `steps` is the budget of each search while
    training. By default there are 3 to 10 `epochs`, more for fewer images, and a short trial
    chooses the `learning_rate`.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    _require_sense(epochs, held_out, steps, learning_rate)
    stated = [check for check in suite.checks if isinstance(check, Invariance)]
    trained = _chosen(stated, [train] if isinstance(train, str) else train)
    # The path of the new weights is made to be passed on, and so outlives the report.
    folder = output_folder(out, until_exit=True)
    with suite.placing_errors(), plain_autograd(), at_field("model"):
        loaded = load_model(suite.model)
        require_classifier(loaded)
        saving.require_torch_module(loaded)
    context = prepare(
        suite.model_copy(update={"model": loaded}),
        folder,
        batch_size=batch_size,
        device=device,
        progress=progress,
    )
    model, invalid = context.model, _marked_invalid(suite, stated)
    with suite.placing_errors(), plain_autograd():
        with at_field("model"):
            require_classifier(model)  # A detector may show only in its output.
            module = saving.require_torch_module(model)
            learner = Learner(model, context.batch_size)
            learner.require_gradients(context.first_sample)
            saving.require_round_trip(suite.model, model, context.first_sample)
        saving.guard(folder, suite, module, context.inputs)
        generator = Generator(trained, context, steps, invalid)
        sources = Sources(context, generator.stated_classes)
        with at_field("data"):
            part, held = split(sources.all, held_out, suite.seed)

    extra = proving.probes(suite) if probes and len(trained) == len(stated) else []
    search_seed = derive_seed(suite.seed, "held out") % 2**31
    test = {
        "data": HeldOut(context.data, held),
        "checks": proving.checks_to_run(suite, extra),
        "seed": search_seed,
    }

    def measured(name: str, given: Model | ModelSpec) -> proving.Side:
        tested = suite.model_copy(update={"model": given, **test})
        results = run(
            tested, folder / name, batch_size=batch_size, device=device, progress=progress
        )
        right = sources.answers_right(load_model(given).on(model.device), held)
        return proving.Side(results, {one.id: hit for one, hit in zip(held, right, strict=True)})

    # The figures of an earlier retraining must not pass for those of one that is interrupted.
    (folder / REPORT_FILE).unlink(missing_ok=True)
    before = measured("before", suite.model)
    with plain_autograd():
        training = Training(context, sources, part)
        rate = learning_rate or training.choose_rate()
        history = training.run(learner, generator, epochs or training.usual_epochs, rate)
        saving.save_weights(learner.module, module, folder / WEIGHTS_FILE)
        after = measured("after", saving.with_weights(suite.model, model, folder / WEIGHTS_FILE))

    roles: dict[str, Role] = {check.name: "trained" for check in trained}
    roles |= {check.name: "not_trained" for check in stated if check.name not in roles}
    roles |= {check.name: "probe" for check in extra}
    report = Retraining(
        model=model.name,
        data=context.data.name,
        seed=suite.seed,
        search_seed=search_seed,
        accuracy=BeforeAndAfter(before=before.accuracy, after=after.accuracy),
        statements=tuple(
            proving.compared(name, role, before, after, invalid.get(name, ()))
            for name, role in roles.items()
        ),
        learning_rate=rate,
        steps=steps,
        queries=generator.queries,
        epochs=tuple(history),
        trained_on=tuple(one.id for one in part),
        held_out=tuple(one.id for one in held),
        notes=(*context.data.notes, *_notes(sources, invalid, len(held))),
        folder=folder,
    )
    write_atomically(folder / REPORT_FILE, report.model_dump_json().encode())
    return report


def _require_sense(
    epochs: int | None, held_out: float, steps: int, learning_rate: float | None
) -> None:
    require_steps(steps)
    if epochs is not None and epochs < 1:
        raise InputError(f"There are {epochs} epochs. Give 1 or more.")
    if not 0 < held_out < 1:
        raise InputError(f"The held-out share is {held_out:g}. Give one between 0 and 1, as 0.25.")
    if learning_rate is not None and not 0 < learning_rate < math.inf:
        raise InputError(f"The learning rate is {learning_rate:g}. Give one above 0, as 1e-4.")


def _chosen(stated: Sequence[Invariance], names: Sequence[str]) -> list[Invariance]:
    if not stated:
        raise InputError("The suite has no invariance check to train on. Add one.")
    known = [check.name for check in stated]
    for name in names:
        if name not in known:
            raise InputError(f"The suite has no invariance check '{name}'. {suggest(name, known)}")
    return [check for check in stated if not names or check.name in names]


def _marked_invalid(suite: Suite, checks: Sequence[Invariance]) -> dict[str, set[str]]:
    """For each check, the samples whose label its change does alter, by the baseline."""
    # Where the suite names none, `gapsight accept` writes beside it.
    file = suite.baseline or (suite.file and suite.file.with_suffix(".baseline.json"))
    if file is None:
        return {}
    baseline, home = Baseline.load(file), suite.file.parent if suite.file else Path.cwd()
    marked = {}
    for check in checks:
        if any(block.check == check.name for block in baseline.checks):
            entries = baseline.entries(check.name, terms_of(check, home)).values()
            marked[check.name] = {entry.sample for entry in entries if entry.review == "invalid"}
    return marked


def _notes(sources: Sources, invalid: dict[str, set[str]], held_out: int) -> list[str]:
    notes = []
    if sources.unreadable:
        notes.append(f"Left out, as unreadable: {some_of([s.sample for s in sources.unreadable])}.")
    if bare := sum(source.model_labelled for source in sources.all):
        notes.append(
            f"Images without a label of the model's classes: {bare:,}. They are model-labelled "
            "with its original answer (under `stays_in`, the likeliest of those classes), so "
            "accuracy on them means agreement with that."
        )
    for name, samples in invalid.items():
        if samples:
            notes.append(f"Marked invalid for '{name}', and left out of it: {len(samples):,}.")
    if held_out < _FEW_HELD_OUT:
        notes.append("Few images are held out, so mind the intervals.")
    return notes
