"""The family of searches."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from gapsight.core.errors import InputError
from gapsight.core.fields import ClassName
from gapsight.core.problem import Problem
from gapsight.core.space import Space
from gapsight.core.spec import Kind, refuse_field

MOST_STEPS = 10_000_000

Steps = Annotated[int, Field(ge=1, le=MOST_STEPS)]


def _until(given: Any) -> Any:
    if str(given).strip().lower() == "broken":
        return "broken"
    try:
        if 0 < float(given) < 1:
            return float(given)
    except (TypeError, ValueError):
        pass
    raise InputError("Write `broken`, or the target's probability between 0 and 1, such as 0.99.")


Goal = Annotated[
    Literal["broken"] | float,
    PlainValidator(_until, json_schema_input_type=Literal["broken"] | float),
]


@dataclass(frozen=True)
class SearchSetup:
    """What a search may know before any work, to choose itself or to refuse."""

    space: Space
    """Of the first sample."""
    change: str
    task: str
    no_gradient: str | None
    """Why there are no gradients, if there are none."""


class Search(Kind):
    """Proposes parameters. It sees only a `Problem`."""

    steps: Steps = 64
    """The whole budget per sample, restarts included."""
    target: ClassName | None = None
    until: Goal | None = None
    robust: bool = False
    """Search under random shifts and compression, for gaps that hold up."""

    needs_gradients: ClassVar[bool] = False

    @model_validator(mode="after")
    def _probability_needs_target(self) -> Self:
        if isinstance(self.until, float) and self.target is None:
            message = "A probability here is the target's. Add a `target`, or write `broken`."
            refuse_field(("until",), message, self.until)
        return self

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and not any(str(k).strip().lower() == "kind" for k in given):
            return {"kind": "auto", **given}
        return super().expand(given)

    def fit(self, setup: SearchSetup) -> "Search":
        """The search that will run. One that cannot work here refuses."""
        if self.needs_gradients and setup.no_gradient:
            raise InputError(
                f"The search '{self.kind}' needs gradients, but {setup.no_gradient}. "
                "Leave `search` out to get one that needs none."
            )
        return self

    def fallback(self, setup: SearchSetup) -> "Search | None":
        """A search to take over the samples whose gradients turn out to be dead."""
        return None

    @abstractmethod
    def run(self, problem: Problem) -> None:
        """Evaluate points until every row has stopped."""
