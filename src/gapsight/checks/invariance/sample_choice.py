"""Keep a check to some of the samples."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from pydantic import Field

from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.fields import ClassNames, Share
from gapsight.core.sample import Label
from gapsight.core.spec import Spec
from gapsight.data import Data
from gapsight.data.subset import Subset, balanced_order, drawn_from, split
from gapsight.models import Model


class SampleChoice(Spec):
    """Which of the data's samples a check tests."""

    classes: ClassNames | None = None
    """Test only the samples that are labelled as one of these."""
    except_classes: ClassNames | None = None
    """Leave out the samples that are labelled as one of these."""
    samples: int | None = Field(default=None, ge=1)
    """Test only this many of the data's samples, drawn at random by the suite's seed."""
    balanced: bool = False
    """Draw those `samples` evenly across the classes."""
    hold_out: Share = Field(default=0, lt=1)
    """Leave out this share of each class, chosen by the seed. A scan's first round uses it."""

    def selected(self, data: Data, model: Model, seed: int) -> Data:
        if self.hold_out:
            data, _ = split(data, self.hold_out, seed)
        if self.classes or self.except_classes:
            labels = data.row_labels()
            for field in ("classes", "except_classes"):
                with at_field(field):
                    _require_known(getattr(self, field) or (), labels, model)
            takes = self.takes(model)
            rows = [row for row, label in enumerate(labels) if takes(label)]
            if not rows:
                field = "classes" if self.classes else "except_classes"
                raise InputError(
                    f"This leaves no sample of {data.name}. Name other classes.", (field,)
                )
            data = Subset(
                data,
                rows,
                labels=list(dict.fromkeys(x for r in rows if (x := labels[r]) is not None)),
            )
        if self.balanced and self.samples is not None and self.samples < len(data):
            return Subset(data, sorted(balanced_order(data, seed)[: self.samples]))
        return drawn_from(data, self.samples, seed)

    def takes(self, model: Model) -> Callable[[Label | None], bool]:
        """Tells whether a sample with some label is tested."""
        wanted, unwanted = (
            {key for name in names or () for key in _keys(name, model)}
            for names in (self.classes, self.except_classes)
        )

        @cache
        def takes(label: Label | None) -> bool:
            keys = set() if label is None else _keys(label, model)
            return bool(keys & wanted or not wanted) and not keys & unwanted

        return takes


def _keys(label: Label, model: Model) -> set[Label]:
    """The model's classes that a name stands for; else the name, as the data may have others."""
    with suppress(InputError):
        return set(model.labels.find(label))
    return {str(label).casefold()}


def _require_known(names: Sequence[Label], labels: Sequence[Label | None], model: Model) -> None:
    present = [str(label) for label in dict.fromkeys(labels) if label is not None]
    if names and not present:
        raise InputError("The data has no labels to choose by. Give it some, or remove this.")
    for name in names:
        if str(name).casefold() not in map(str.casefold, present):
            try:
                model.labels.find(name)
            except InputError:
                raise InputError(
                    f"No sample is labelled '{name}'. {suggest(name, present)}"
                ) from None
