"""How a model's output or a set of files was read, and on what grounds."""

from typing import Literal

from gapsight.core.record import Record

Grounds = Literal["stated", "declared", "tried", "assumed"]
"""The suite said so; the model or data says so of itself; a trial showed it; nothing spoke."""


class Decision(Record):
    """One part of a reading, such as what a model's scores mean."""

    about: str
    """In a word or two: `task`, `scores`, `box units`."""
    value: str
    grounds: Grounds
    because: str = ""
    """The evidence, in words that follow the value: `each row adds up to 1`."""
    field: str | None = None
    """The suite field that would state it."""

    @property
    def guessed(self) -> bool:
        return self.grounds in ("tried", "assumed")

    def __str__(self) -> str:
        return f"{self.about}: {self.value} ({self.because or self.grounds})"
