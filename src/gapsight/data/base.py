"""What the runner needs of any set of samples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from gapsight.core.reading import Decision
from gapsight.core.sample import Label, Sample, Unreadable


class Data(ABC):
    """Samples in a fixed order, read on demand."""

    name: str
    """What to call it in a report."""
    mask_names: tuple[str, ...] = ()
    object_labels: tuple[str, ...] = ()
    """The class names that occur in the annotations."""
    notes: tuple[str, ...] = ()
    """What the user should know, such as files that were skipped."""
    reading: tuple[Decision, ...] = ()
    """How its files are read, where there is more than one way."""
    _declared: tuple[str, ...] = ()

    @property
    def declared_labels(self) -> tuple[str, ...]:
        """`object_labels`, and the classes that the annotations list but that no object has."""
        return tuple(sorted({*self.object_labels, *self._declared}))

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def distinct_labels(self) -> Sequence[Label]:
        """The labels that are known without reading an image."""

    def row_labels(self) -> Sequence[Label | None]:
        """Each row's label. Images are read for it only where there is no other way."""
        entries = (self.read(range(row, row + 1))[0] for row in range(len(self)))
        return [entry.label if isinstance(entry, Sample) else None for entry in entries]

    @abstractmethod
    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        """One entry for each of `rows`.

        `input_side` is the short side that the model shrinks its input to, if it does. A photo
        far larger than that comes as a reduced copy, unless the user turned that off.
        """

    @abstractmethod
    def fingerprint(self, rows: range) -> str | None:
        """A hash of all that `read` depends on for these rows; None if that cannot be known."""
