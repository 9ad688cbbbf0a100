"""A cue as JSON, with paths that hold wherever the run's folder is moved."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from gapsight.cues.base import Candidate
from gapsight.cues.capture import Capture
from gapsight.cues.marks import Mark, Probe
from gapsight.cues.parts import FoundPart

_ANY: TypeAdapter[Candidate] = TypeAdapter(
    Annotated[Mark | Capture | FoundPart | Probe, Field(discriminator="family")]
)


def stored(candidate: Candidate, folder: Path) -> dict[str, Any]:
    """`folder` holds the candidate's files."""
    fields = candidate.model_dump(mode="json", exclude_defaults=True)
    return {"family": candidate.family, **_within(fields, folder)}


def loaded(fields: dict[str, Any], folder: Path) -> Candidate:
    candidate = _ANY.validate_python(fields, context={"base": folder})
    candidate.refresh()
    return candidate


def _within(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _within(one, folder) for key, one in value.items()}
    if isinstance(value, str) and Path(value).is_relative_to(folder):
        return Path(value).relative_to(folder).as_posix()
    return value
