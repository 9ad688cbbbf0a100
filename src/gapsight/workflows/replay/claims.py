"""Ask another model what a finding asked of the first: the same classes, and the same object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gapsight.checks.invariance.results import (
    LEAST_OVERLAP,
    Finding,
    class_of,
    followed_box,
    overlap,
)
from gapsight.core.claim import Claim
from gapsight.core.errors import InputError
from gapsight.core.sample import Box
from gapsight.engine import Outcome
from gapsight.expectations import Expectation, KeepsLabel, SameLabels, StaysIn
from gapsight.expectations.base import NothingToFollow, Unchanged
from gapsight.models import Model
from gapsight.models.labels import Labels
from gapsight.report.phrases import expectation

_FIELDS_OF_CLASSES = ("classes", "values")


@dataclass(frozen=True)
class Question:
    """A check's expectation, put to a model whose classes may differ from the run's."""

    stated: Expectation
    names: Labels
    """Of the run's model."""
    model: Model

    @classmethod
    def of(cls, stated: Mapping[str, Any], names: Sequence[str], model: Model) -> "Question":
        question = cls(Expectation.parse(stated), Labels(names), model)
        if _are_numbers(model.labels) and not _are_numbers(question.names):
            raise InputError(
                f"The classes of {model.name} have no names, so they cannot be matched with the "
                "run's. Give a suite file whose `model` lists its `labels`, or give --weights "
                "alone to keep the run's labels and preprocessing."
            )
        return question

    def claim(self, finding: Finding, unchanged: Unchanged) -> Claim:
        """Raises `NothingToFollow` if the model misses the finding's object in the original."""
        if isinstance(self.stated, KeepsLabel | StaysIn) and self.stated.is_built_in():
            # Without a label, what must hold is the first model's answer and not this one's own.
            pinned = StaysIn(classes=tuple(self._accepted(finding)), max_drop=self.stated.max_drop)
            return replace(pinned.claims(self.model, unchanged)[0], text=finding.expected or "")
        claims = self._translated().claims(self.model, unchanged)
        if (box := followed_box(finding)) and finding.object:
            return self._at(box, finding, claims)
        for claim in claims:
            if claim.object == finding.object or self._alike(claim.object, finding.object):
                return claim
        raise NothingToFollow(f"The model finds no {finding.object} in the unchanged image.")

    def disagreement(self, finding: Finding, before: Outcome) -> str | None:
        """Why the model's answer to the original proves nothing, if so."""
        if before.margin < 0:
            rule = expectation(finding, {"expect": {"kind": self.stated.kind}})
            return f"The unchanged image gives {before.answer.text}. {rule}"
        if isinstance(self.stated, SameLabels) and finding.before:
            watched = {self.names.names[index] for index in finding.classes or ()}
            was = {one.label for one in finding.before.answer.top if one.expected} & watched
            now = {one.label for one in before.answer.top if one.expected}
            if any((name in was) != any(self._alike(n, name) for n in now) for name in watched):
                first = finding.before.answer.text
                return f"The unchanged image gives {before.answer.text}, and gave {first}."
        return None

    @property
    def _same_classes(self) -> bool:
        return self.names.names == self.model.labels.names

    def _accepted(self, finding: Finding) -> list[int]:
        assert finding.classes is not None
        if self._same_classes:
            return list(finding.classes)
        stated = getattr(self.stated, "classes", [finding.label] if finding.label else [])
        found = [self._find(entry) for entry in stated]
        if not (found and all(found)):
            # A group or an id that this model does not know: go by the names of its members.
            found += [self._named(self.names.names[index]) for index in finding.classes]
        if not any(found):
            wanted = (finding.expected or "").removeprefix("stays ").removeprefix("in ")
            raise InputError(f"{self.model.name} has no class '{wanted}'.")
        accepted = sorted({index for indices in found for index in indices})
        if len(accepted) == len(self.model.labels):
            raise InputError(f"Every class of {self.model.name} is expected, so none could fail.")
        return accepted

    def _translated(self) -> Expectation:
        if self._same_classes:
            return self.stated
        update = {}
        for field in _FIELDS_OF_CLASSES:
            if entries := getattr(self.stated, field, None):
                update[field] = tuple(map(self._spelt, entries))
        return self.stated.model_copy(update=update)

    def _spelt(self, entry: str | int) -> str | int:
        """`entry` as the model's own labels know it."""
        if not (found := self._find(entry)):
            raise InputError(f"{self.model.name} has no class '{self._name(entry)}'.")
        return found[0] if len(found) == 1 else self._name(entry)

    def _find(self, entry: str | int) -> list[int]:
        return self._named(self._name(entry))

    def _name(self, entry: str | int) -> str:
        """A number means a class of the run's model, and so its name."""
        if isinstance(entry, str) and (not entry.isdecimal() or self.names.candidates(entry)):
            return entry
        return self.names.name(int(entry))

    def _named(self, name: str) -> list[int]:
        labels = self.model.labels
        if name.isdecimal() and not labels.candidates(name):
            # A position is all that a nameless class has, and it holds only in a list as long.
            by_position = _are_numbers(self.names) and len(self.names) == len(labels)
            return [int(name)] if by_position else []
        if len(labels.candidates(name)) > 1:
            raise InputError(f"{self.model.name} has several classes called '{name}'.")
        try:
            return labels.find(name)
        except InputError:
            return []

    def _alike(self, own: str | None, of_run: str | None) -> bool:
        if own is None or of_run is None:
            return False
        labels = self.model.labels
        found = self._named(of_run) if of_run.isdecimal() else labels.candidates(of_run)
        return own == of_run or any(labels.name(index) == own for index in found)

    def _at(self, box: Box, finding: Finding, claims: list[Claim]) -> Claim:
        """The claim about the finding's object, whatever number this model gives it."""
        name = class_of(finding.object)
        near = [(overlap(claim.box, box), claim) for claim in claims if claim.box]
        fitting = [
            (share, claim)
            for share, claim in near
            if share >= LEAST_OVERLAP
            and (claim.text == finding.expected or self._alike(class_of(claim.object), name))
        ]
        if not fitting:
            raise NothingToFollow(
                f"The model finds no {name} at this place in the unchanged image."
            )
        return max(fitting, key=lambda each: each[0])[1]


def _are_numbers(labels: Labels) -> bool:
    return all(name == str(index) for index, name in enumerate(labels.names))
