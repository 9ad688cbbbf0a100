"""What a shortcuts check reports. Paths are relative to the run's folder."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from gapsight.checks.results import CheckResult, Figures, Status
from gapsight.core.display import Row
from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.core.sample import Box
from gapsight.cues.base import Family

Verdict = Literal["shortcut", "unsure", "object", "unused"]
Review = Literal["accepted", "rightly_used"]


class Estimate(Record):
    """A mean, with its 95% interval."""

    value: float
    low: float
    high: float


class Occurrence(Record):
    """How often the cue is in photos that did not suggest it."""

    inside: Rate
    outside: Rate
    p_value: float
    """Corrected for the number of cues that were suggested."""


def least_effect(min_effect: float, adding: bool) -> float:
    """Taking out leaves a trace of its own, so it must do twice as much."""
    return min_effect if adding else 2 * min_effect


class Effect(Record):
    """What putting a cue in, or taking it out, does beside a control. A photo has turned if it
    has come to be taken for the class, or has ceased to be."""

    turned: Rate
    control_turned: Rate
    net: Estimate
    """The share turned, less those that turn back, and less the control's."""
    pull: Estimate
    """How far the class's log-odds moved."""
    control_pull: Estimate
    p_value: float
    """That the pull beats both none and the control's, corrected for the number of cues tested."""
    turned_p_value: float
    control: str
    """The control, in words."""
    top: int = 1
    """A photo is taken for a class that is among this many first answers: 1 in 100 classes."""


class Group(Record):
    """The model's accuracy on the photos of a class that have the cue, or that lack it."""

    label: str
    with_cue: bool
    accuracy: Rate


class Example(Record):
    """A photo that carries the cue."""

    sample: str
    box: Box | None = None
    """In shares of the model's view."""
    image: str | None = None
    """The photo, with the cue outlined."""


class Triple(Record):
    """One photo as it is, edited, and with the control; and the model's answer to each."""

    sample: str
    before: str
    after: str
    control: str
    answers: tuple[str, str, str]


class Cue(Record):
    """Something that goes with a class, or a probe that moves the model."""

    id: str
    """Made of its family, its class and its name, so it is the same in every run."""
    family: Family
    verdict: Verdict
    toward: str
    name: str
    """As the subject of a sentence: `Snow`."""
    sentence: str
    reason: str = ""
    """Why it is, or may be, the object itself; or why it is not."""
    moves: bool = False
    """Whether it was seen to move the model, and may turn the check's `min_effect` of photos."""
    box: Box | None = None
    examples: tuple[Example, ...] = ()
    property: str | None = None
    occurrence: Occurrence | None = None
    put_in: Effect | None = None
    taken_out: Effect | None = None
    groups: tuple[Group, ...] = ()
    alone: tuple[str, ...] = ()
    """Pictures of the cue alone, with transparency. A capture property has none."""
    put_in_pictures: tuple[Triple, ...] = ()
    taken_out_pictures: tuple[Triple, ...] = ()
    model_labelled: bool = False
    """Whether helper models drew its outlines and gave its name."""
    label: str | None = None
    """Its class as a suite spells it."""
    recipe: dict[str, Any] = {}
    """How to see it, put it in and take it out."""
    review: Review | None = None
    """A baseline's decision. A cue with one neither fails the check nor leaves it in doubt."""
    review_note: str | None = None
    """The baseline's note on it, or why its entry there no longer covers it."""

    def is_suspect(self) -> bool:
        """Whether it fails its check or leaves it in doubt, unless a baseline settles it."""
        return self.verdict == "shortcut" or (self.verdict == "unsure" and self.moves)

    def row(self) -> Row:
        """The cue as flat values. Every cue has the same columns."""
        plain = "id", "family", "verdict", "toward", "name", "review", "model_labelled"
        found = self.occurrence
        row: Row = {name: getattr(self, name) for name in plain}
        row["share_in_class"] = found.inside.value if found else None
        row["share_outside"] = found.outside.value if found else None
        for name, effect in (("put_in", self.put_in), ("taken_out", self.taken_out)):
            row |= {
                f"{name}_turned": effect.turned.value if effect else None,
                f"{name}_control_turned": effect.control_turned.value if effect else None,
                f"{name}_net": effect.net.value if effect else None,
                f"{name}_net_low": effect.net.low if effect else None,
                f"{name}_net_high": effect.net.high if effect else None,
                f"{name}_p_value": effect.p_value if effect else None,
            }
        return row | {"sentence": self.sentence}


class ShortcutsResult(CheckResult):
    """`cues` has shortcuts first: those in the data, strongest first, and then the probes."""

    kind: Literal["shortcuts"] = "shortcuts"
    cues: tuple[Cue, ...] = ()
    families: tuple[Family, ...] = ()
    """Those that were examined."""
    left_out: tuple[str, ...] = ()
    """A sentence for each family, class or cue that was asked for and not examined, and one if
    the model is constant, random or no better than chance."""
    min_effect: float = 0.1
    passes: int = 0
    """Of one image through the model."""
    classes: tuple[str, ...] = ()
    """Those that the check was kept to, if it was."""
    suggested: int = 0
    """The number of cues that an occurrence's p-value is corrected for."""
    tested: int = 0
    """The number that an effect's is corrected for."""
    baseline: str | None = None
    """The baseline file that the run read."""
    suite: str | None = None
    """The suite that `discover` wrote."""

    def reviewed(self, reviews: Mapping[str, Review]) -> Self:
        """With these decisions on its cues, by id, and the status and summary that follow."""
        cues = tuple(cue.model_copy(update={"review": reviews.get(cue.id)}) for cue in self.cues)
        open_cues = [cue for cue in cues if cue.review is None]
        shortcuts = [cue for cue in open_cues if cue.verdict == "shortcut"]
        unsure = [cue for cue in open_cues if cue.verdict == "unsure" and cue.moves]
        status: Status = "inconclusive" if unsure or self.left_out else "passed"
        parts = [f"No shortcut found among {len(cues)} cue{'s' * (len(cues) != 1)}"]
        if shortcuts:
            status, first = "failed", shortcuts[0]
            more = f", and {len(shortcuts) - 1} more" if len(shortcuts) > 1 else ""
            parts = [
                f"Shortcut: {first.name[0].lower()}{first.name[1:]}, toward {first.toward}{more}"
            ]
        elif not cues:
            parts = ["No shortcut found"]
        if unsure:
            parts.append(f"unsure of {len(unsure)} that move{'s' * (len(unsure) == 1)} the model")
        if untold := sum(cue.verdict == "unsure" and not cue.moves for cue in open_cues):
            parts.append(f"too few photos to rule out {untold} that showed no effect")
        if decided := len(cues) - len(open_cues):
            parts.append(f"{decided} settled in the baseline")
        summary = " ".join(["; ".join(parts) + ".", *self.left_out])
        return self.model_copy(update={"cues": cues, "status": status, "summary": summary})

    def rows(self) -> list[Row]:
        """One for each cue, or else one for the check."""
        return [{"check": self.name, **cue.row()} for cue in self.cues] or super().rows()

    def figures(self) -> Figures:
        """The net share of photos that each cue turns when it is put in."""
        figures: Figures = {}
        for cue in self.cues:
            if net := cue.put_in and cue.put_in.net:
                span = f"{net.low:z.0%} to {net.high:z.0%}"
                figures[cue.id] = net.value, f"{cue.verdict}: turns {net.value:z.0%} ({span})"
        return figures

    def differences(self, other: Self) -> list[str]:
        fields = "families", "classes", "min_effect"
        differing = [name for name in fields if getattr(self, name) != getattr(other, name)]
        notes = [f"The two checks differ in: {', '.join(differing)}."] if differing else []
        for side, own, rest in (("A", self, other), ("B", other, self)):
            notes += [f"{side}: {sentence}" for sentence in own.left_out]
            listed = {cue.id for cue in own.cues}
            if absent := [c.id for c in rest.cues if c.is_suspect() and c.id not in listed]:
                notes.append(
                    f"{side} has no figure for {', '.join(absent)}, which does not show that its "
                    "model ignores it. The suite that `discover` writes tests a cue on any model."
                )
        return notes

    def explain_failure(self) -> str:
        lines = [super().explain_failure()]
        suspects = [cue for cue in self.cues if cue.is_suspect() and cue.review is None]
        for cue in suspects:
            told = filter(None, [cue.sentence, cue.review_note])
            lines += ["", f"{cue.verdict.capitalize()}: {cue.id}", *(f"    {one}" for one in told)]
        if suspects:
            lines += ["", "The report has each cue's pictures, and the commands that settle it."]
        return "\n".join(lines)
