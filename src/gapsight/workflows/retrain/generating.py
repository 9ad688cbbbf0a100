"""Short searches for the images that a classifier, as it is now, does worst on."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.checks import Invariance
from gapsight.checks.base import Context
from gapsight.core.claim import Claim
from gapsight.core.errors import InputError
from gapsight.core.sample import Label, Sample
from gapsight.core.streams import derive_seed
from gapsight.engine import Case, Oracle, Plan, worst_points
from gapsight.expectations import KeepsLabel, StaysIn
from gapsight.models import Model
from gapsight.regions.base import MissingRegion, Region
from gapsight.search import Auto

STEPS = 8
_FEWEST_STEPS = 2


@dataclass(frozen=True)
class Example:
    """An image to train on, and the classes that are right for it."""

    sample: Sample
    image: Tensor
    classes: tuple[int, ...]
    has: tuple[bool, ...] = ()
    """For each cue that is trained on, whether the image shows it."""
    pair: int = 0
    """Unless it is 0, the examples of a batch with this number are versions of one photo."""


@dataclass(frozen=True)
class _Statement:
    """One change of a check."""

    check: str
    region: Region | None
    plan: Plan
    group: frozenset[int]
    """The classes that the check lets stand in for each other."""
    takes: Callable[[Label | None], bool]

    def mask(self, sample: Sample) -> Tensor | None:
        if not self.takes(sample.label):
            raise MissingRegion("The check leaves this class out.")
        region = self.region.mask(sample) if self.region else None
        if region is not None and not region.any():
            raise MissingRegion("The region is empty.")
        return region


class Generator:
    """Changes each example by one of the statements, drawn at random. Nothing is saved."""

    def __init__(
        self,
        checks: Sequence[Invariance],
        context: Context,
        steps: int,
        invalid: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`invalid` names, for each check, the samples whose label its change does alter."""
        self._statements = [_statements_of(check, context, steps) for check in checks]
        self._batch_size, self._invalid = context.batch_size, invalid or {}
        self.queries = 0

    def __call__(
        self, model: Model, examples: Sequence[Example], *keys: object
    ) -> list[Example | None]:
        """None stands for an example that no statement applies to. `keys` seed the searches."""
        groups: dict[int, list[tuple[int, _Statement, Case]]] = defaultdict(list)
        for row, example in enumerate(examples):
            if drawn := self._draw(model, example, derive_seed(*keys, example.sample.id)):
                groups[id(drawn[0])].append((row, *drawn))
        found: list[Example | None] = [None] * len(examples)
        with model.measuring():
            for members in groups.values():
                rows, statements, cases = zip(*members, strict=True)
                for row, worst in zip(rows, self._search(model, statements[0], cases), strict=True):
                    found[row] = worst
        return found

    def stated_classes(self, sample: Sample) -> set[int]:
        """The classes that the checks which apply to `sample` say it stays in."""
        classes: set[int] = set()
        for statement, *_ in self._statements:
            if statement.group:
                with suppress(MissingRegion):
                    statement.mask(sample)
                    classes |= statement.group
        return classes

    def _draw(self, model: Model, example: Example, seed: int) -> tuple[_Statement, Case] | None:
        sample = example.sample
        # Checks come in an order of their own for each seed, and the first that applies is taken.
        for rungs in sorted(self._statements, key=lambda own: derive_seed(seed, own[0].check)):
            statement = rungs[seed % len(rungs)]
            if sample.id in self._invalid.get(statement.check, ()):
                continue
            try:
                region = statement.mask(sample)
            except MissingRegion:
                continue
            grouped = statement.group.issuperset(example.classes)
            classes = torch.zeros(len(model.labels), dtype=torch.bool, device=model.device)
            classes[list(statement.group if grouped else example.classes)] = True
            # The claim comes from the label alone, so a sample that is wrong already has one too.
            claim = Claim("keeps its label", classes.new_zeros((), dtype=torch.float32), classes)
            return statement, Case(sample, region, claim, seed, sample.stem)
        return None

    def _search(
        self, model: Model, statement: _Statement, cases: Sequence[Case]
    ) -> list[Example | None]:
        evaluator = statement.plan.evaluator(cases, Oracle(model, KeepsLabel(), self._batch_size))
        searched = statement.plan.explore(evaluator, None)
        self.queries += sum(one.history.queries for one in searched)
        found: list[Example | None] = [None] * len(cases)
        points = worst_points(searched)
        for row, picture in zip(points, evaluator.pictures(points.items()), strict=True):
            classes = picture.case.claim.class_numbers or ()
            found[row] = Example(picture.case.sample, picture.image, classes)
        return found


def require_steps(steps: int) -> None:
    if steps < _FEWEST_STEPS:
        raise InputError(f"A search needs more than {steps} steps. Give {_FEWEST_STEPS} or more.")


def require_classifier(model: Model) -> None:
    if model.task != "classification":
        raise InputError(
            f"Only a classifier can be retrained, and the task of {model.name} is {model.task}. "
            "`gapsight export` writes a detector's gaps as a training set."
        )


def _statements_of(check: Invariance, context: Context, steps: int) -> list[_Statement]:
    # The stated search may aim at one class, or need a long budget. Training wants neither.
    test = check.model_copy(update={"search": Auto(steps=steps)}).fitted(context)
    expect = test.expect
    group = context.model.labels.find_all(expect.classes) if isinstance(expect, StaysIn) else ()
    return [
        _Statement(check.name, test.region, plan, frozenset(group), check.takes(context.model))
        for plan in test.plans
    ]
