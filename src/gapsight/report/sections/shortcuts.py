"""A shortcuts check: a card for each cue, with its pictures, its proof and what to do about it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

from gapsight.checks.shortcuts.results import Cue, ShortcutsResult, Triple
from gapsight.core.display import Row
from gapsight.core.intervals import percent
from gapsight.report import cue_phrases
from gapsight.report.commands import cue_command, suite_command
from gapsight.report.pictures import Picture, embed, on_chequer, read_image
from gapsight.report.quota import Demand, Quota
from gapsight.report.sections.base import Cell, Item, Lead, Section
from gapsight.report.wording import clipped, counted, spoken
from gapsight.runner.results import Results

_MOST_WITH_PICTURES = 48
_MOST_IN_TERMINAL = 8
_MOST_IN_NOTEBOOK = 5
_MOST_NAMED = 3
_IN_A_ROW = 4
_SIDE = 320

_LOOK = "Look at the pictures first: should this cue count for the class?"
_SETTLE = "If it should, mark it as rightly used. Its card in the report has the command."


@dataclass(frozen=True)
class Figure:
    title: str
    picture: Picture | None
    detail: str | None
    file: str | None


@dataclass(frozen=True)
class Card:
    """A cue with its pictures. A row of `put_in` or `taken_out` is before, after and control."""

    cue: Cue
    pictured: bool
    commands: dict[str, str]
    """By what each one does."""
    where: Sequence[Figure] = ()
    put_in: Sequence[Sequence[Figure]] = ()
    taken_out: Sequence[Sequence[Figure]] = ()


class ShortcutsSection(Section[ShortcutsResult]):
    template = "shortcuts.html.j2"
    place = 0
    terms: ClassVar = {
        "Cue": "Something that goes with a class in the photos: a mark, a property of the "
        "capture, or a part such as a background. A probe is a mark that gapsight tries by itself.",
        "Shortcut": "A cue that moves the model, and is not the object itself. Each figure comes "
        "from photos that did not suggest the cue.",
        "A cue's control": "An edit like the cue's, but without the cue. It shows how much "
        "editing a photo does by itself.",
        "Net effect": "The share of photos that turned, less those that turned the other way, and "
        "less the control's. Its 95% interval is that of Agresti and Min.",
        "Log-odds": "The class against the others, less what a mere weakening of the photo's own "
        "class gives. A rise of 1 multiplies the odds by 2.7, whether or not the answer turns.",
        "Corrected p": "How often luck would give so clear a result for any of the cues that were "
        "tried (Holm's correction).",
    }

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        cues = self._ordered()
        on_page = cues[: quota.in_full + quota.listed]
        groups: dict[str, list[Card]] = {}
        for rank, cue in enumerate(on_page):
            card = Card(cue, rank < quota.in_full, self._commands(cue, run))
            card = _with_pictures(card, run.folder) if card.pictured else card
            groups.setdefault(cue_phrases.outcome_of(cue), []).append(card)
        first = next((cards[0] for cards in groups.values()), None)
        shown = first.put_in[0][:2] if first and first.put_in and quota.thumbnails else ()
        return {
            "groups": groups,
            "outcomes": Counter(map(cue_phrases.outcome_of, cues)),
            "thumbnails": {f"{one.title}: {one.detail}": one.picture for one in shown},
            "not_on_page": len(cues) - len(on_page),
            "cards_first": True,
        }

    def demand(self) -> Demand:
        return Demand(len(self.result.cues), len(self._open()), _MOST_WITH_PICTURES)

    def terminal_lines(self) -> list[str]:
        """Each suspect with its sentence, and then a line for each other outcome."""
        cues = self._ordered()
        suspects = [cue for cue in cues if cue.is_suspect()]
        lines = [
            "\n  ".join([cue_phrases.named(cue), *cue_phrases.told(cue)])
            for cue in suspects[:_MOST_IN_TERMINAL]
        ]
        if rest := suspects[_MOST_IN_TERMINAL:]:
            lines.append(f"and {cue_phrases.more(rest)}")
        others = (cue for cue in cues if not cue.is_suspect())
        for outcome, alike in groupby(others, cue_phrases.outcome_of):
            title = "unused, which is good news" if outcome == "unused" else spoken(outcome)
            lines.append(f"{title}: {_some(list(alike))}")
        return lines

    def cell(self) -> Cell:
        cues = self._ordered()
        items = [_item(cue) for cue in cues[:_MOST_IN_NOTEBOOK]]
        return Cell(self.result.notes, items=items, rest=cue_phrases.more(cues[len(items) :]))

    def table(self) -> tuple[Sequence[str], Iterable[Row]]:
        rows = self.result.rows() if self.result.cues else []
        return list(rows[0]) if rows else (), rows

    def baseline_file(self) -> str | None:
        return self.result.baseline

    def written_suite(self) -> str | None:
        return self.result.suite if any(map(_is_stated, self.result.cues)) else None

    def severity(self) -> tuple[float, ...]:
        """A proven shortcut tells more than a gap does."""
        return 0, -1

    def lead_if_failed(self) -> Lead:
        first, *rest = (cue for cue in self._open() if cue.verdict == "shortcut")
        wins = first.put_in is None or first.put_in.top == 1
        verb = "makes the model say" if wins else "draws the model toward"
        broke = [f"{first.name} {verb} {first.toward}."]
        if rest:
            broke.append(f"{counted(len(rest), 'more shortcut')}: {_some(rest)}.")
        broke += [*self._unsure(), *_good_news([self.result])]
        badly = cue_phrases.how_badly(first)
        if first.review_note:
            badly.append(first.review_note)
        mend = "If not, train on photos in which every class occurs with and without it"
        again = "test the new model with the written suite" if self.written_suite() else "run again"
        steps = [_LOOK, f"{mend}, and {again}.", _SETTLE]
        return _clipped(Lead(self.result, broke, [*badly, *self.result.left_out], steps))

    def lead_if_inconclusive(self) -> Lead:
        result, unsure = self.result, self._open()
        if not (unsure or result.left_out):
            return super().lead_if_inconclusive()
        trust = [f"{cue.name}: {cue.reason}." for cue in unsure[:1] if cue.reason]
        steps = [_LOOK, "If not, treat it as a shortcut.", _SETTLE] if unsure else []
        if result.left_out:
            steps.append("Run again for what was left out, or narrow the check to the rest.")
        broke = ["No shortcut was proved.", *self._unsure(), *_good_news([result])]
        return _clipped(Lead(result, broke, [*trust, *result.left_out], steps))

    @classmethod
    def lead_if_passed(cls, results: Sequence[ShortcutsResult]) -> Lead:
        settled = [cue for one in results for cue in one.cues if cue.is_suspect()]
        broke = ["No shortcut was found."]
        if settled:
            broke = [f"The baseline settles {counted(len(settled), 'cue')}: {_some(settled)}."]
        families = cue_phrases.families(family for one in results for family in one.families)
        least = percent(max(one.min_effect for one in results))
        trust = f"It covers {families} that turn at least {least} of these photos."
        step = "Look again with more photos, and with some that the model was not trained on."
        return _clipped(Lead(None, broke + _good_news(results), [trust], [step]))

    def _ordered(self) -> list[Cue]:
        order = list(cue_phrases.GROUPS)
        return sorted(self.result.cues, key=lambda cue: order.index(cue_phrases.outcome_of(cue)))

    def _open(self) -> list[Cue]:
        return [cue for cue in self._ordered() if cue.is_suspect() and cue.review is None]

    def _unsure(self) -> list[str]:
        unsure = [cue for cue in self._open() if cue.verdict == "unsure"]
        return [f"Unsure of {counted(len(unsure), 'cue')}: {_some(unsure)}."] if unsure else []

    def _commands(self, cue: Cue, run: Results) -> dict[str, str]:
        commands = {}
        if _is_stated(cue) and self.result.suite:
            commands["test"] = suite_command(run, self.result.suite)
        for review in ("accepted", "rightly_used"):
            if cue.is_suspect() and cue.review != review:
                commands[review] = cue_command(run, self.result, cue, review == "rightly_used")
        return commands


def _is_stated(cue: Cue) -> bool:
    """Whether the suite that `discover` writes tests it."""
    return cue.verdict == "shortcut" and cue.review != "rightly_used"


def _some(cues: Sequence[Cue]) -> str:
    named = [cue_phrases.in_a_list(cue) for cue in cues[:_MOST_NAMED]]
    rest = [f"and {len(cues) - len(named):,} more"] if len(cues) > len(named) else []
    return "; ".join(named + rest)


def _good_news(results: Sequence[ShortcutsResult]) -> list[str]:
    unused = [cue for one in results for cue in one.cues if cue.verdict == "unused"]
    cues = counted(len(unused), "cue")
    return [f"Good news: the model makes little or no use of {cues} in the photos."] * bool(unused)


def _clipped(lead: Lead) -> Lead:
    return replace(lead, broke=list(map(clipped, lead.broke)), badly=list(map(clipped, lead.badly)))


def _with_pictures(card: Card, folder: Path) -> Card:
    cue = card.cue

    def figure(title: str, detail: str | None, file: str | None) -> Figure:
        return Figure(title, embed(read_image(folder, file), _SIDE), detail, file)

    def rows(triples: Sequence[Triple], edit: str) -> list[list[Figure]]:
        shown = triples if cue.is_suspect() else triples[:1]
        return [[figure(*each) for each in _sides(triple, edit)] for triple in shown]

    origin = "Model-labelled" if cue.model_labelled else "Estimated" if cue.occurrence else None
    alone = [
        Figure("The cue alone", embed(on_chequer(folder, file), _SIDE), origin, file)
        for file in cue.alone[:1]
    ]
    examples = cue.examples[: _IN_A_ROW - len(alone)]
    where = [figure("Where it occurs", one.sample, one.image) for one in examples if one.image]
    put_in, taken_out = (
        rows(cue.put_in_pictures, "put in"),
        rows(cue.taken_out_pictures, "taken out"),
    )
    if put_in and not cue.occurrence:  # A probe occurs nowhere, so it has no row for that.
        return replace(card, put_in=[[*alone, *put_in[0]], *put_in[1:]])
    return replace(card, where=[*where, *alone], put_in=put_in, taken_out=taken_out)


def _sides(triple: Triple, edit: str) -> Iterable[tuple[str, str, str]]:
    """The title, the model's answer and the file of each picture."""
    titles = "Before", f"Cue {edit}", "Control"
    return zip(titles, triple.answers, (triple.before, triple.after, triple.control), strict=True)


def _item(cue: Cue) -> Item:
    pictures = {"Where it occurs": cue.examples[0].image} if cue.examples else {}
    for triple in cue.put_in_pictures[:1]:
        pictures |= {f"{title}: {answer}": file for title, answer, file in _sides(triple, "put in")}
    return Item(cue_phrases.named(cue), cue_phrases.told(cue), pictures)
