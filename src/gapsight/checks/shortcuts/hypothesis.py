"""That a candidate is a shortcut toward a class."""

from collections.abc import Sequence
from dataclasses import dataclass

from gapsight.checks.shortcuts.effects import PairedLogits
from gapsight.checks.shortcuts.groups import Target
from gapsight.checks.shortcuts.results import Effect, Occurrence
from gapsight.cues.base import Candidate


@dataclass
class Hypothesis:
    """A candidate, and what has been learnt of it on photos that did not suggest it."""

    candidate: Candidate
    target: Target
    occurrence: Occurrence | None = None
    carriers: Sequence[int] = ()
    """The rows of the class that have it, in a random order."""
    clearest: Sequence[int] = ()
    hosts: Sequence[int] = ()
    """The rows of other classes that lack it."""
    adding: PairedLogits | None = None
    removing: PairedLogits | None = None
    put_in: Effect | None = None
    taken_out: Effect | None = None
    differs_otherwise: bool | None = None
    """Whether the model tells its photos from the others with the cue hidden, if tried."""
    also_toward: Sequence[str] = ()
