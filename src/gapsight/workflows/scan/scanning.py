"""The scan from start to finish."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gapsight.changes import Hue
from gapsight.checks import Invariance
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.core.errors import InputError
from gapsight.core.mistakes import describe
from gapsight.core.output_folder import output_folder
from gapsight.data import DataSpec
from gapsight.data.remembering import Remembering
from gapsight.data.subset import split
from gapsight.report.html import write_report
from gapsight.report.wording import counted
from gapsight.runner import Results, Suite
from gapsight.runner.cluster import spread
from gapsight.runner.context import RunContext
from gapsight.runner.execute import RunCheck, execute, prepare
from gapsight.runner.progress import Progress
from gapsight.runner.suite_text import write_suite
from gapsight.workflows.scan import DEFAULT_BUDGET, SUITE_FILE
from gapsight.workflows.scan.budget import FIRST_ROUND_SHARE, PROBES, Budget, least_budget
from gapsight.workflows.scan.candidates import Candidate, candidates_for
from gapsight.workflows.scan.first_round import Pilot, first_round
from gapsight.workflows.scan.ranking import Scanned, headline, second_choices, worst_first

_OPENING = """\
# The checks of a `gapsight scan`, worst first. Keep those that state what you mean, then:
#
#   gapsight run suite.yaml
#
# Paths are relative to this file. To test every image, remove `samples` and `hold_out`. For a
# thorough search with evidence for every gap, remove `search` and `survey`.
"""
_HOLD_OUT = 0.25
_FEWEST_HELD_OUT = 3


def scan(
    model: Any,
    data: Any,
    out: str | Path | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    only: Sequence[str] = (),
    seed: int = 0,
    fresh: bool = False,
    batch_size: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Try every realistic change that fits, within `budget` passes through the model.

    `model` and `data` are as in a `Suite`. `only` keeps the changes of these names. The checks
    come out worst first, each with a `headline`, and `out` also gets the suite that repeats them.
    """
    folder = output_folder(out)
    suite = _without_checks(model, data, seed)
    suite.read_from(folder / SUITE_FILE, lambda field: ".".join(map(str, field)))
    context = prepare(suite, folder, batch_size=batch_size, device=device, progress=progress)
    loaded = context.data
    context.data = Remembering(loaded)
    photos = suite.data.images if isinstance(suite.data, DataSpec) else None
    candidates, notes = candidates_for(context, [only] if isinstance(only, str) else only, photos)
    if not candidates:
        raise InputError(f"{notes[-1]} Name another change.")
    if budget < (least := least_budget(candidates)):
        raise InputError(
            f"A budget of {budget:,} passes is too small for {counted(len(candidates), 'change')}. "
            f"Give {least:,} or more, or name fewer changes with --only."
        )

    def conduct(run_one: RunCheck) -> list[InvarianceResult]:
        ranked = worst_first(_two_rounds(candidates, context, budget, run_one))
        context.data = loaded
        context.notes += notes
        checks = [one.check for one in ranked]
        if kept := write_suite(suite, checks, folder / SUITE_FILE, _OPENING):
            context.notes.append(f"The {SUITE_FILE} that was there is kept as {kept.name}.")
        return [one.result for one in ranked]

    with spread(suite, context, device=device, workers=workers, scheduler=scheduler):
        return execute(suite, context, fresh=fresh, finish=write_report, conduct=conduct)


def _without_checks(model: Any, data: Any, seed: int) -> Suite:
    stand_in = Invariance(name="hue", change=Hue())
    try:
        suite = Suite(model=model, data=data, seed=seed, checks=(stand_in,))
    except ValidationError as error:
        field, message = describe(error)[0]
        raise InputError(f"{'.'.join(map(str, field))}: {message}") from None
    return suite.model_copy(update={"checks": ()})


def _two_rounds(
    candidates: Sequence[Candidate], context: RunContext, budget: int, run_one: RunCheck
) -> list[Scanned]:
    data = context.data
    hold_out = _HOLD_OUT if len(data) * _HOLD_OUT >= _FEWEST_HELD_OUT else 0
    held = split(data, hold_out, context.seed)[1] if hold_out else data
    allowance = int((budget - PROBES) * FIRST_ROUND_SHARE)
    pilots, first = first_round(candidates, held, context, allowance)
    # One grey photo among colour ones must not rule out hue.
    enough = min(_FEWEST_HELD_OUT, len(data))
    idle = [pilot for pilot in pilots if pilot.seen.cases >= enough and not pilot.seen.altered]
    active = [pilot for pilot in pilots if pilot not in idle] or pilots
    passes = Budget(active, budget - PROBES - first, len(data), hold_out)
    done: list[Scanned] = []
    while passes.waiting:
        pilot, check = passes.next_check()
        result = run_one(check)
        assert isinstance(result, InvarianceResult)
        passes.pay(pilot.candidate, result)
        done.append(Scanned(check, _worded(result, pilot, context), pilot.candidate.weight))
        context.progress.tell(f"[{len(done)}/{len(active)}] {check.name}: {result.summary}")
    note = (
        f"The scan used at most {budget - passes.left:,} of its budget of {budget:,} passes "
        f"through the model, heat maps apart. Each image got {passes.effort.steps} tries."
    )
    if hold_out and not passes.covers_all:
        note += (
            " A first round, on other images, decided how many each change gets."
            " To give a change more, name it with --only."
        )
    context.notes.append(note)
    if len(active) < len(pilots):
        names = ", ".join(pilot.candidate.name for pilot in idle)
        context.notes.append(f"Left out, as they altered no image of the first round: {names}.")
    return done


def _worded(result: InvarianceResult, pilot: Pilot, context: RunContext) -> InvarianceResult:
    notes = [*result.notes, *second_choices(result, context.model)]
    sentence = headline(pilot.candidate.subject, result, context.model)
    if (seen := pilot.seen).broken and not result.gap_rate.count:
        sentence += f" But the first round broke {seen.broken:,} of {seen.cases:,}, so test more."
    return result.model_copy(update={"headline": sentence, "notes": tuple(notes)})
