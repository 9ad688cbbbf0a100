"""What a selection reports."""

from typing import Literal

from pydantic import ConfigDict

from gapsight.core.record import Record
from gapsight.core.sample import Unreadable
from gapsight.core.version import FORMAT

Ranking = Literal["deepgini", "coverage", "lsa", "mdsa", "dsa"]


class Selection(Record):
    """A subset with the coverage of all the data, and all of it ranked."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    format: int = FORMAT
    criteria: tuple[str, ...] = ()
    """What the subset keeps. Empty for a model that gives no activations."""
    coverage: tuple[float, ...] = ()
    """Of the whole set, and so of the subset, in the order of `criteria`."""
    subset: tuple[str, ...] = ()
    ranked_by: Ranking
    ranking: tuple[str, ...]
    """Every sample, the likeliest to be wrong first."""
    scores: tuple[float, ...]
    """For each of `ranking`: its Gini impurity, the cells that it added, or its surprise.

    That is infinite, and `"Infinity"` in JSON, for an answer that no training image got.
    """
    apfd: float | None = None
    """How well the ranking did, if labels show some answers to be wrong."""
    unreadable: tuple[Unreadable, ...] = ()
