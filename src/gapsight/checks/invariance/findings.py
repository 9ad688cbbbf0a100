"""Any number of findings in little memory, with a brief of each to count and sort by."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

from gapsight.core.spool import Spool
from gapsight.engine import Grade

if TYPE_CHECKING:
    from gapsight.checks.invariance.results import Finding
    from gapsight.engine import Verdict


class Brief(NamedTuple):
    """What many findings have in common. Equal briefs are stored once."""

    verdict: "Verdict"
    grade: Grade | None
    review: str | None
    reason: str | None
    notes: tuple[str, ...]
    of_object: bool
    labelled: bool
    class_name: str | None
    """Its label, or else the model's first answer."""
    mistake: str | None
    """What the worst image was taken for, unless that is an expected class."""

    @classmethod
    def of(cls, finding: "Finding") -> Self:
        before, after = finding.before, finding.after
        # A gap by a drop alone keeps its class on top, and was mistaken for nothing.
        mistaken = after and not (after.answer.top and after.answer.top[0].expected)
        return cls(
            finding.verdict,
            finding.grade,
            finding.review,
            finding.reason,
            finding.notes,
            of_object=bool(finding.object),
            labelled=finding.label is not None,
            class_name=finding.label or (before.answer.label if before else None),
            mistake=after.answer.label if after and mistaken else None,
        )


class Findings(Sequence["Finding"]):
    """Reads like a tuple. Slices, filters and other orders are views of the same store."""

    def __init__(self, findings: Iterable["Finding"] = ()) -> None:
        self._spool: Spool[Finding] = Spool()
        self._briefs: list[Brief] = []
        self._margins = array("d")
        self._shared: dict[Brief, Brief] = {}
        self._folder: Path | None = None
        self._rows = array("q", map(self._store, findings))

    def _store(self, finding: "Finding") -> int:
        brief = Brief.of(finding)
        self._spool.add(finding)
        self._briefs.append(self._shared.setdefault(brief, brief))
        self._margins.append(finding.after.margin if finding.after else 0)
        return len(self._briefs) - 1

    def briefs(self) -> Iterator[Brief]:
        return (self._briefs[row] for row in self._rows)

    def where(self, wanted: Callable[[Brief], object]) -> Self:
        return self._view(row for row in self._rows if wanted(self._briefs[row]))

    def positions_by(self, rank: Callable[[Brief], Any]) -> list[int]:
        """Positions in the order of `rank`, and within a rank by how far each was broken."""
        ranks = {brief: rank(brief) for brief in set(self.briefs())}
        positions = sorted(range(len(self)), key=lambda at: self._margins[self._rows[at]])
        positions.sort(key=lambda at: ranks[self._briefs[self._rows[at]]])
        return positions

    def ordered_by(self, rank: Callable[[Brief], Any]) -> Self:
        return self._view(self._rows[at] for at in self.positions_by(rank))

    def replaced(self, by_position: Mapping[int, "Finding"]) -> Self:
        changed = self._view(self._rows)
        for position, finding in by_position.items():
            changed._rows[position] = self._store(finding)
        return changed

    def as_json(self) -> Iterator[bytes]:
        return map(self._spool.json, self._rows)

    def settle_in(self, folder: Path) -> None:
        """Tell the findings where their pictures lie."""
        self._folder = folder

    def _view(self, rows: Iterable[int]) -> Self:
        view = object.__new__(type(self))
        vars(view).update(vars(self), _rows=array("q", rows))
        return view

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> "Finding": ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: int | slice) -> "Finding | Self":
        if isinstance(index, slice):
            return self._view(self._rows[index])
        finding = self._spool.record(self._rows[index])
        if self._folder is not None:
            finding._settle_in(self._folder)
        return finding

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} findings>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)
