"""The decisions that say how a model's output is read, and the suite field for each."""

from collections.abc import Iterable, Iterator

from gapsight.core.reading import Decision, Grounds

_FIELDS = {
    "task": "task",
    "output": "output_key",
    "pooling": "pooling",
    "prompts": "prompts",
    "layout": "outputs",
    "scores": "outputs",
    "classes": "labels",
    "class axis": "labels",
    "box format": "box_format",
    "box units": "box_units",
    "nms": "nms",
}


def decisions(grounds: Grounds, because: str = "", **values: object) -> list[Decision]:
    """A decision for each value that is not None, such as `box_units="pixels"`."""
    given = {name.replace("_", " "): value for name, value in values.items() if value is not None}
    return [
        Decision(
            about=about, value=str(value), grounds=grounds, because=because, field=_FIELDS[about]
        )
        for about, value in given.items()
    ]


class Reading:
    """What is decided so far. Of two decisions about one thing, the first stands."""

    def __init__(self, known: Iterable[Decision] = ()) -> None:
        self._decided: dict[str, Decision] = {}
        self._add(known)

    def __iter__(self) -> Iterator[Decision]:
        return (self._decided[about] for about in _FIELDS if about in self._decided)

    def __contains__(self, about: str) -> bool:
        return about in self._decided

    def get(self, about: str) -> str | None:
        return self._decided[about].value if about in self else None

    def grounds(self, about: str) -> Grounds:
        return self._decided[about].grounds if about in self else "assumed"

    def is_guessed(self, about: str) -> bool:
        return about not in self or self._decided[about].guessed

    def decide(self, grounds: Grounds, because: str = "", **values: object) -> None:
        """Settle those of `values` that are still open."""
        self._add(decisions(grounds, because, **values))

    def _add(self, new: Iterable[Decision]) -> None:
        for decision in new:
            self._decided.setdefault(decision.about, decision)
