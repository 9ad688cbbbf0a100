"""The base of everything that is stored as JSON."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from gapsight.core.errors import InputError
from gapsight.core.version import FORMAT


class Record(BaseModel):
    """A frozen result. Numbers that are not finite have no place in JSON, so use None."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())


def require_known_format(found: object, file: Path) -> None:
    """Refuse a stored file that this version cannot read whole."""
    if not str(found).isdecimal():
        raise InputError(f"{file} has no format number, so gapsight did not write it.")
    if int(str(found)) > FORMAT:
        raise InputError(
            f"{file} has format {found}, and this gapsight reads up to format {FORMAT}. "
            "Upgrade gapsight to open it."
        )
