"""What cues and their figures mean, in words that every output shares."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gapsight.checks.shortcuts.results import Cue, Effect, Estimate
from gapsight.core.intervals import percent
from gapsight.report.wording import counted, spoken

GROUPS = {
    "shortcut": ("Shortcuts", "These move the model, and are not the object itself."),
    "unsure": ("Unsure", "These may be shortcuts. Judge by the pictures."),
    "accepted": ("Accepted", "The baseline lets these pass, until they grow much stronger."),
    "rightly_used": ("Rightly used", "The baseline says that the model is right to use these."),
    "unused": ("Good news", "These go with a class, and the model makes little or no use of them."),
    "object": ("The object itself", "These rightly count for their class, so none is a shortcut."),
}
"""A title and a meaning for every outcome of a cue, in the order that a reader wants them."""

FAMILIES = {
    "overlay": "overlays",
    "capture": "capture properties",
    "part": "parts",
    "probe": "probes",
}
MODEL_LABELLED = "Its name and its outlines are model-labelled."

_CHANCE = 0.05


def outcome_of(cue: Cue) -> str:
    return cue.review or cue.verdict


def named(cue: Cue) -> str:
    """`shortcut: part-wolf-snow`, with the id that `gapsight accept` takes."""
    return f"{spoken(outcome_of(cue))}: {cue.id}"


def told(cue: Cue) -> list[str]:
    sentence = f"{cue.sentence} {MODEL_LABELLED}" if cue.model_labelled else cue.sentence
    return [sentence, f"Baseline: {cue.review_note}"] if cue.review_note else [sentence]


def in_a_list(cue: Cue) -> str:
    return f"{cue.name[:1].lower()}{cue.name[1:]}, toward {cue.toward}"


def more(cues: Sequence[Cue]) -> str:
    """`5 more cues (2 unused, 3 object)`, or nothing if there are none."""
    parts = (f"{n:,} {spoken(outcome)}" for outcome, n in Counter(map(outcome_of, cues)).items())
    return f"{counted(len(cues), 'more cue')} ({', '.join(parts)})" if cues else ""


def families(examined: Iterable[str]) -> str:
    *first, last = [FAMILIES[family] for family in dict.fromkeys(examined)] or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def turning(cue: Cue, effect: Effect, adding: bool) -> str:
    """What the photos that have turned do, as in `become wolf`."""
    if effect.top > 1:
        verb = "get {} into" if adding else "lose {} from"
        return f"{verb.format(cue.toward)} their first {effect.top} answers"
    return f"{'become' if adding else 'stop being'} {cue.toward}"


def points(share: Estimate) -> str:
    """`+25 points (3 to 42)`."""
    return f"{100 * share.value:+z.0f} points ({100 * share.low:z.0f} to {100 * share.high:z.0f})"


def log_odds(pull: Estimate, adding: bool) -> str:
    """A pull is stored as positive where the edit does what a shortcut would."""
    value, low, high = (
        (pull.value, pull.low, pull.high) if adding else (-pull.value, -pull.high, -pull.low)
    )
    return f"{value:+z.1f} ({low:z.1f} to {high:z.1f})"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def in_a_word(effect: Effect, min_effect: float) -> str:
    """Whether an edit moves the model."""
    if effect.p_value > _CHANCE:
        return "Not beyond chance." if effect.net.value >= min_effect else "Not measurably."
    turns = effect.net.value >= min_effect and effect.turned_p_value <= _CHANCE
    return "Yes." if turns else "It pulls, but few answers turn."


def how_badly(cue: Cue) -> list[str]:
    """The stronger of its two effects, and then what it does to accuracy."""
    edits = [(cue.put_in, True), (cue.taken_out, False)]
    measured = [(effect, adding) for effect, adding in edits if effect]
    lines = []
    # Taking out leaves a trace of its own, so putting in is the better proof where it is as large.
    for effect, adding in sorted(measured, key=lambda e: -e[0].net.value * (1 + e[1]))[:1]:
        photos = "With it put in, {} of other photos" if adding else "Without it, {} of its photos"
        turned, control = effect.turned, effect.control_turned
        lines += [
            f"{photos.format(percent(round(turned.value, 2)))} {turning(cue, effect, adding)}.",
            f"That is {turned.count:,} of {turned.total:,} (95% interval {turned.span}), against "
            f"{control.count:,} with the control.",
        ]
    lines += _harm(cue)
    if cue.family == "probe":
        lines.append("gapsight drew this probe itself. It matters if your photos can carry one.")
    return lines or [cue.sentence]


def _harm(cue: Cue) -> list[str]:
    """A shortcut costs accuracy only where the cue and the class disagree."""
    against = [one for one in cue.groups if one.with_cue != (one.label == cue.toward)]
    worst = min(against, key=lambda group: group.accuracy.high, default=None)
    if worst and (right := worst.accuracy).count < right.total:
        return [
            f"The model is right on {right.count:,} of the {right.total:,} {worst.label} photos "
            f"{'with' if worst.with_cue else 'without'} it."
        ]
    if worst and not any(group.accuracy.total for group in against):
        return ["The cue and the class never disagree in these photos, so accuracy hides it."]
    return []
