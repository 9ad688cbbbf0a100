"""Split, measure, train, and measure again."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

from gapsight.checks import Invariance
from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.files import write_atomically
from gapsight.core.output_folder import output_folder
from gapsight.core.streams import derive_seed
from gapsight.data import Data
from gapsight.models import Model, ModelSpec, load_model
from gapsight.models.modes import plain_autograd
from gapsight.report.exports.carriers import write_carriers
from gapsight.runner import Suite, load_suite
from gapsight.runner.context import RunContext
from gapsight.runner.execute import prepare
from gapsight.runner.progress import Progress
from gapsight.runner.suite_cues import without_rightly_used
from gapsight.workflows.retrain import proving, saving
from gapsight.workflows.retrain.assessing import assessed
from gapsight.workflows.retrain.generating import STEPS, require_classifier, require_steps
from gapsight.workflows.retrain.groups import answered
from gapsight.workflows.retrain.methods import Trainer, require_trainable
from gapsight.workflows.retrain.page import write_page
from gapsight.workflows.retrain.parts import Opened, Parts, other_data
from gapsight.workflows.retrain.rediscovering import rediscovered
from gapsight.workflows.retrain.results import (
    DISCOVERY,
    REPORT_FILE,
    WEIGHTS_FILE,
    BeforeAndAfter,
    Method,
    Retraining,
    Role,
)
from gapsight.workflows.retrain.splitting import HeldOut
from gapsight.workflows.run import run

_ESTIMATED = (
    "An edited photo has the cue as `discover` estimated it, which is what training saw. Real "
    "photos with the cue in the wrong class, given as the test data, are better proof."
)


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
    method: Method | None = None,
    train_data: Any = None,
    test_data: Any = None,
    rediscover: bool = True,
    batch_size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Retraining:
    """Train a copy of a suite's torch classifier against its checks, and measure the repair.

    `out` receives `model.safetensors`, `retraining.json`, and the runs `before` and `after` on
    the `held_out` share of the images. With `train_data` or `test_data` nothing is split, and the
    suite's data takes the other role. `train` names the checks to train on; by default all, and
    then `probes` adds some that it did not train on. `steps` is the budget of each search while
    training. By default there are 3 to 10 `epochs`, more for fewer images, and a short trial
    chooses the `learning_rate`.

    The `method` is `fine-tune` by default. For a suite from `discover`, a trial chooses between
    that and `last-layer`, and a new discovery takes the place of the probes if `rediscover`.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    _require_sense(epochs, held_out, steps, learning_rate, method)
    stated, notes = without_rightly_used(suite)
    trained = _chosen(stated, [train] if isinstance(train, str) else train)
    has_cues = any(check.cue for check in trained)
    method = method or (None if has_cues else "fine-tune")
    # The path of the new weights is made to be passed on, and so outlives the report.
    folder = output_folder(out, until_exit=True)
    how: dict[str, Any] = {"batch_size": batch_size, "device": device, "progress": progress}
    with suite.placing_errors(), plain_autograd():
        parts = _parts(suite, trained, folder, method, steps, held_out, train_data, test_data, how)
    training, testing, held = parts.training, parts.testing, parts.held_out
    model = training.context.model

    everyday = probes and not has_cues and len(trained) == len(stated)
    extra = proving.probes(suite) if everyday else []
    search_seed = derive_seed(suite.seed, "held out") % 2**31
    test_set = HeldOut(testing.context.data, held)
    checks = proving.checks_to_run(suite, stated, extra)
    test = {"data": test_set, "checks": checks, "seed": search_seed}
    test |= {} if test_data is None else {"baseline": None}

    def measured(name: str, given: Model | ModelSpec) -> tuple[proving.Side, Model]:
        results = run(suite.model_copy(update={"model": given, **test}), folder / name, **how)
        loaded = load_model(given).on(model.device)
        right = testing.sources.answers_right(loaded, held)
        by_id = {one.id: hit for one, hit in zip(held, right, strict=True)}
        return proving.Side(results, by_id), loaded

    saving.clear_figures(folder)
    before, _ = measured("before", suite.model)
    with plain_autograd():
        generator = training.generator if not all(one.cue for one in trained) else None
        trainer = Trainer(
            training.context, training.sources, training.cues, generator, epochs, learning_rate
        )
        made = trainer.train(parts.trained_on, method)
        assert model.module is not None
        saving.save_weights(made.learner.module, model.module, folder / WEIGHTS_FILE)
        saved = saving.with_weights(suite.model, model, folder / WEIGHTS_FILE)
        after, repaired = measured("after", saved)
        repair, images = None, []
        if cues := testing.cues:
            images = answered((model, repaired), cues, testing.context, testing.sources, held)
            write_carriers(folder, [one for own in parts.sets for one in own.carriers()])
            again, discovery = suite.model_copy(update={"model": saved}), None
            if rediscover:
                look = partial(run, out=folder / DISCOVERY, **how)
                discovery = rediscovered(again, cues, test_set, training.context.data, look)
            repair = assessed(images, cues, trained, (before.run, after.run), model, discovery)
            notes += [_ESTIMATED] if any(group.edited for group in repair.groups) else []

    roles: dict[str, Role] = {check.name: "trained" for check in trained}
    roles |= {check.name: "not_trained" for check in stated if check.name not in roles}
    roles |= {check.name: "probe" for check in extra}
    report = Retraining(
        model=model.name,
        data=training.context.data.name,
        seed=suite.seed,
        search_seed=search_seed,
        accuracy=BeforeAndAfter(before=before.accuracy, after=after.accuracy),
        statements=tuple(
            proving.compared(name, role, before, after, testing.invalid.get(name, ()))
            for name, role in roles.items()
        ),
        method=made.method,
        repair=repair,
        learning_rate=made.rate,
        steps=steps,
        queries=training.generator.queries,
        epochs=made.epochs,
        trained_on=tuple(one.id for one in parts.trained_on),
        held_out=tuple(one.id for one in held),
        notes=(*made.notes, *notes, *parts.notes()),
        folder=folder,
    )
    if repair:
        write_page(report, images)
    write_atomically(folder / REPORT_FILE, report.model_dump_json().encode())
    return report


def _parts(
    suite: Suite,
    trained: Sequence[Invariance],
    folder: Path,
    method: Method | None,
    steps: int,
    held_out: float,
    train_data: Any,
    test_data: Any,
    how: dict[str, Any],
) -> Parts:
    """Load the model and the data. What cannot work is refused before anything is written."""
    with at_field("model"):
        loaded = load_model(suite.model)
        require_classifier(loaded)
        saving.require_torch_module(loaded)
    (train_on, train_paths), (test_on, test_paths) = (
        other_data(train_data, "training"),
        other_data(test_data, "test"),
    )

    def prepared(data: Data | None) -> RunContext:
        fields = {"model": loaded, "data": suite.data if data is None else data}
        return prepare(suite.model_copy(update=fields), folder, **how)

    context = prepared(train_on)
    with at_field("model"):
        require_classifier(context.model)  # A detector may show only in its output.
        module = saving.require_torch_module(context.model)
        require_trainable(context, method)
        saving.require_round_trip(suite.model, context.model, context.first_sample)
    inputs = *context.inputs, *train_paths, *test_paths
    saving.guard(folder, suite, module, inputs, cues=any(check.cue for check in trained))
    training = testing = Opened.of(suite, trained, context, steps, own=train_on is None)
    if train_on is not None or test_on is not None:
        testing = Opened.of(suite, trained, prepared(test_on), steps, own=test_on is None)
    return Parts.of(training, testing, held_out)


def _require_sense(
    epochs: int | None, held_out: float, steps: int, learning_rate: float | None, method: str | None
) -> None:
    require_steps(steps)
    if method is not None and method not in get_args(Method):
        raise InputError(f"There is no method '{method}'. {suggest(method, get_args(Method))}")
    if method == "last-layer" and learning_rate is not None:
        raise InputError("The last layer is fitted without a learning rate. Give none.")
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
