"""How much a gap means: the settings of the controls, and the grade that they give."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from gapsight.core.spec import Spec, refuse_field

Grade = Literal["borderline", "fragile", "sturdy", "common"]

WEAKEST_FIRST: tuple[Grade, ...] = ("borderline", "fragile", "sturdy", "common")


def reaches(grade: Grade | None, weakest: Grade) -> bool:
    return is_failing("gap", grade, weakest)


def is_failing(verdict: str, grade: Grade | None, weakest: Grade) -> bool:
    """Whether this is a gap at least as strong as `weakest`. One without evidence always is."""
    strong = grade is None or WEAKEST_FIRST.index(grade) >= WEAKEST_FIRST.index(weakest)
    return verdict == "gap" and strong


class Controls(Spec):
    """What is measured for each gap, and where its grades begin."""

    jitters: int = Field(default=8, ge=1, le=1000)
    draws: int = Field(default=64, ge=1, le=100_000)
    borderline: int = Field(default=2, ge=1)
    """The unchanged image breaks in this many jitters, or more."""
    common: int = Field(default=4, ge=1)
    """This many plain random draws break it, or more."""
    sturdy: int = Field(default=6, ge=1)
    """The worst image stays broken in this many jitters, or more."""
    control: bool = True
    """Search another region of equal area."""
    shrink: bool = True
    """Find the smallest change that still fails."""

    @model_validator(mode="after")
    def _grades_can_be_reached(self) -> Self:
        for grade, tries in (("borderline", "jitters"), ("sturdy", "jitters"), ("common", "draws")):
            if (needed := getattr(self, grade)) > (made := getattr(self, tries)):
                message = (
                    f"`{grade}` needs {needed} {tries}, and there are {made}. Lower `{grade}`."
                )
                refuse_field((tries,), message, made)
        return self

    def grade(self, unchanged_broken: int, draws_broken: int, survived: int) -> Grade:
        if unchanged_broken >= self.borderline:
            return "borderline"
        if draws_broken >= self.common:
            return "common"
        return "sturdy" if survived >= self.sturdy else "fragile"


def _switch(given: Any) -> Any:
    if isinstance(given, bool | str | int):
        return Controls() if TypeAdapter(bool).validate_python(given) else None
    return given


EvidenceField = Annotated[
    Controls | None, BeforeValidator(_switch, json_schema_input_type=Controls | bool | None)
]
"""`true`, `false`, or the controls' settings."""
