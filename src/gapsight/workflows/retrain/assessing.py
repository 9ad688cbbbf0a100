"""What a repair of shortcuts has shown, and what it has not."""

from collections.abc import Iterator, Sequence
from typing import Literal

from gapsight.checks import Invariance
from gapsight.checks.shortcuts.results import Estimate
from gapsight.core.intervals import Rate
from gapsight.cues.versions import StatedCue
from gapsight.models import Model
from gapsight.report.wording import counted, percent
from gapsight.runner import Results
from gapsight.workflows.retrain.groups import Answered, Groups, gains
from gapsight.workflows.retrain.results import (
    GroupAccuracy,
    Mistake,
    Rediscovery,
    Repair,
    RepairedCue,
)

Verdict = Literal["improved", "not_proven", "worse"]


def assessed(
    images: Sequence[Answered],
    cues: Sequence[StatedCue],
    checks: Sequence[Invariance],
    runs: tuple[Results, Results],
    model: Model,
    rediscovery: Rediscovery | None,
) -> Repair:
    groups, real = Groups(images, cues, model), [one for one in images if one.edit is None]
    (worst_gain, mean_gain), accuracy_gain = groups.gains(), gains([real])[0]
    classes = {one.source.classes for one in real}
    chance = 1 / (len(classes) if len(classes) > 1 else len(model.labels))
    verdict, sentence = verdict_of(groups, len(real), chance)
    repaired = tuple(
        RepairedCue(
            id=cue.id,
            name=cue.name,
            toward=cue.toward_name,
            checks={
                check.name: (runs[0][check.name].status, runs[1][check.name].status)
                for check in checks
                if check.cue and check.cue.id == cue.id
            },
        )
        for cue in cues
    )
    accuracies = groups.accuracies()
    warnings = list(_warnings(repaired, accuracies, accuracy_gain, rediscovery))
    if unseen := len(model.labels) - len({k for own in classes for k in own}):
        warnings.append(
            f"Of the model's classes, {unseen:,} have no test photo, so nothing shows that it "
            "still knows them."
        )
    return Repair(
        verdict=verdict,
        sentence=sentence,
        warnings=tuple(warnings),
        cues=repaired,
        groups=accuracies,
        worst_group=groups.worst(),
        worst_gain=worst_gain,
        mean_gain=mean_gain,
        accuracy_gain=accuracy_gain,
        now_wrong=tuple(mistake(one, cues, model) for one in images if one.lost),
        now_right=sum(one.right == (False, True) for one in images),
        rediscovery=rediscovery,
    )


def mistake(image: Answered, cues: Sequence[StatedCue], model: Model) -> Mistake:
    edit = None
    if image.edit is not None:
        edit = f"{cues[image.edit].name}, {'put in' if image.has[image.edit] else 'taken out'}"
    before, after = (model.labels.name(k) if k >= 0 else "no answer" for k in image.answers)
    return Mistake(sample=image.source.id, edit=edit, before=before, after=after)


def in_points(gain: Estimate) -> str:
    """`+12 points (+3 to +20)`."""
    value, low, high = (f"{100 * one:+z.0f}" for one in (gain.value, gain.low, gain.high))
    return f"{value} points ({low} to {high})"


def group_name(group: GroupAccuracy) -> str:
    return f"{group.label}, {'with' if group.with_cue else 'without'} it"


def verdict_of(groups: Groups, photos: int, chance: float) -> tuple[Verdict, str]:
    worst, (worst_gain, mean_gain) = groups.worst(), groups.gains()
    went = (
        f"the worst group's accuracy went from {percent(worst.before.value)} to "
        f"{percent(worst.after.value)}, by {in_points(worst_gain)}"
    )
    if worst_gain.high < 0:
        return "worse", f"The model got worse: {went}. Keep the old weights."
    if mean_gain.high < 0:
        mean = f"the mean accuracy of the groups changed by {in_points(mean_gain)}"
        return "worse", f"The model got worse: {mean}, and {went}. Keep the old weights."
    if worst_gain.low <= 0:
        return "not_proven", f"Nothing is proven: {went}, which may be chance."
    # A model that knew only the cue, and now guesses, has a better worst group too.
    if Rate.of(round(groups.means()[1] * photos), photos).low <= chance:
        return "not_proven", f"Nothing is proven: {went}, but guessing might do as well."
    return "improved", f"The repair helped: {went}."


def _warnings(
    cues: Sequence[RepairedCue],
    groups: Sequence[GroupAccuracy],
    accuracy_gain: Estimate,
    rediscovery: Rediscovery | None,
) -> Iterator[str]:
    for cue in cues:
        for name, (_, after) in cue.checks.items():
            if after != "passed":
                yield f"The check '{name}' does not pass with the new weights: it is {after}."
        for group in groups:
            if group.cue == cue.id and not group.counted:
                photos = counted(group.accuracy.after.total, "photo")
                yield (
                    f"{cue.name}: the group '{group_name(group)}' has {photos}, so the worst "
                    "group leaves it out. Add such photos to the test data."
                )
    if rediscovery and rediscovery.status == "failed":
        yield "A new discovery finds a shortcut in the repaired model."
    elif rediscovery and rediscovery.status == "inconclusive":
        yield "A new discovery could not rule out a shortcut in the repaired model."
    if accuracy_gain.high < 0:
        yield (
            f"On the photos as they are, accuracy changed by {in_points(accuracy_gain)}. Expect a "
            "fall as far as the shortcut gave the answer away there."
        )
