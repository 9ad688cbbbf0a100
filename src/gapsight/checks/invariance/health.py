"""The health check: withdraw the verdicts that the model, as it is read, cannot support."""

from collections.abc import Callable, Iterator
from itertools import islice

from gapsight.checks.base import Context
from gapsight.checks.invariance.findings import Finding, Findings
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.engine import (
    Case,
    MetamorphicTest,
    Oracle,
    answers_at_random,
    can_fail,
    margin_noise,
)

_MOST_REPEATED = 3
# A search keeps the worst of many passes, so it finds more noise than a few repeats show.
_BEYOND_NOISE = 3
_RANDOM = (
    "The model answers at random: one image gave two different outputs. Turn off what it draws, "
    "such as dropout or test-time augmentation."
)
_CANNOT_FAIL = (
    "This check could not be made to fail: its expectation held even for grey, noise and other "
    "photos in place of the whole image."
)


def checked(
    findings: Findings, test: MetamorphicTest, data: Data, context: Context
) -> tuple[Findings, list[str]]:
    """The findings that stand, and notes."""
    model, notes = context.model, []
    oracle = Oracle(model, test.expect, context.batch_size)
    gaps = findings.where(lambda one: one.verdict == "gap")
    held = findings.where(lambda one: one.verdict == "no_gap_found")
    with model.measuring():
        if (gaps or held) and answers_at_random(model, context.first_sample):
            notes.append(_RANDOM)
            noise = margin_noise(_cases(gaps[:_MOST_REPEATED], test, data, oracle), oracle)
            findings = _withdrawn(findings, lambda one: _is_within(noise, one), _RANDOM)
        if gaps or not held:
            return findings, notes
        cases = _cases(held[:1], test, data, oracle)
        if not cases or can_fail(cases, lambda: context.probe_samples, oracle):
            return findings, notes
    guessed = [one for one in model.reading if one.guessed]
    if not guessed:
        return findings, [*notes, f"{_CANNOT_FAIL} See that it asks what you mean."]
    fields = " and ".join(dict.fromkeys(f"`{one.field}`" for one in guessed if one.field))
    reason = (
        f"{_CANNOT_FAIL} The model may be misread, as this was guessed: "
        f"{'; '.join(f'{one.about}: {one.value}' for one in guessed)}. "
        + (f"State the model's {fields}, or" if fields else "If that is right,")
        + " give the check `health_check: false`."
    )
    return _withdrawn(findings, lambda one: one.verdict == "no_gap_found", reason), [*notes, reason]


def _is_within(noise: float, finding: Finding) -> bool:
    if finding.verdict != "gap" or finding.before is None or finding.after is None:
        return False
    return finding.before.margin - finding.after.margin <= _BEYOND_NOISE * noise


def _withdrawn(findings: Findings, doubted: Callable[[Finding], bool], reason: str) -> Findings:
    update = {"verdict": "inconclusive", "reason": reason, "grade": None, "evidence": None}
    return Findings(one.model_copy(update=update) if doubted(one) else one for one in findings)


def _cases(findings: Findings, test: MetamorphicTest, data: Data, oracle: Oracle) -> list[Case]:
    """The claims on the samples of `findings`, made again."""
    wanted, model = {finding.sample for finding in findings}, oracle.model

    def samples() -> Iterator[Sample]:
        for row in range(len(data)):
            (entry,) = data.read(range(row, row + 1), model.preprocessing.input_side)
            if isinstance(entry, Sample) and entry.id in wanted:
                yield model.adapt(entry)

    entries = test.screen(list(islice(samples(), len(wanted))), oracle)
    # A random model's claim may be broken this time, and still shows how far it moves.
    return [e.case for e in entries if e.case and e.before and e.before.match in (None, "found")]
