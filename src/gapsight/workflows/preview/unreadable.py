"""The files that a run would fail to read, and that would so leave a check inconclusive."""

from collections.abc import Iterator

from pydantic import BaseModel

from gapsight.checks import Check
from gapsight.core.sample import Unreadable
from gapsight.data import Data, DataSpec, resolve_data
from gapsight.data.subset import drawn_from
from gapsight.report.wording import counted
from gapsight.runner.context import RunContext

_MOST_TRIED = 500
_MOST_NAMED = 3


def of_data(data: Data, what: str, context: RunContext) -> list[str]:
    """Warnings about `data`, of which a large set is only sampled."""
    tried = drawn_from(data, _MOST_TRIED, context.seed)
    side = context.model.preprocessing.input_side
    read = (entry for row in range(len(tried)) for entry in tried.read(range(row, row + 1), side))
    found = [entry for entry in read if isinstance(entry, Unreadable)]
    if not found:
        return []
    among = counted(len(tried), "image") + (" tried" if len(tried) < len(data) else "")
    return [
        f"{what}: {len(found):,} of {among} cannot be read. A check that meets such a file cannot "
        "pass, so repair or remove it.",
        *(f"{one.sample}: {one.reason}" for one in found[:_MOST_NAMED]),
    ]


def of_profiles(check: Check, context: RunContext) -> list[str]:
    """Warnings about its training images. A damaged saved profile is refused before this."""
    profiles = map(resolve_data, _profiles(check))
    return [line for data in profiles for line in of_data(data, "Its profile", context)]


def _profiles(spec: BaseModel) -> Iterator[DataSpec | Data]:
    for name, value in spec:
        if name == "profile" and isinstance(value, DataSpec | Data):
            yield value
        elif isinstance(value, BaseModel):
            yield from _profiles(value)
