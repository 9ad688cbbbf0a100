"""How a suite says that a check is about a cue, and the file that tells how to recognise it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from gapsight.core.errors import InputError
from gapsight.core.fields import SuitePath
from gapsight.core.files import write_atomically
from gapsight.core.hashing import digest
from gapsight.core.record import Record, require_known_format
from gapsight.core.spec import Spec
from gapsight.core.text import read_text
from gapsight.core.version import FORMAT
from gapsight.cues.base import Family

_REMEDY = "Run `gapsight discover` again, or remove `cue` from the check."


class AboutCue(Spec):
    """Which cue a check puts in or takes out. `retrain` and `export` go by this."""

    id: str
    edit: Literal["put_in", "taken_out"]
    file: SuitePath
    """What `discover` wrote to recognise the cue in a photo."""


class CueFile(Record):
    format: int = FORMAT
    name: str
    """As the subject of a sentence."""
    label: str
    """The class that it draws toward."""
    families: tuple[Family, ...]
    """Those that its discovery examined."""
    recipe: dict[str, Any]
    """Its paths are relative to the file."""

    def save(self, folder: Path, cue: str) -> Path:
        """Named by its content, so that no file of an earlier suite is overwritten."""
        text = self.model_dump_json(indent=1)
        file = folder / f"{cue}-{digest(text)[:8]}.json"
        write_atomically(file, text.encode())
        return file

    @classmethod
    def load(cls, file: Path) -> Self:
        if not file.is_file():
            raise InputError(f"{file} does not exist. {_REMEDY}")
        try:
            stored = cls.model_validate_json(read_text(file))
        except ValidationError:
            raise InputError(f"{file} describes no cue. {_REMEDY}") from None
        require_known_format(stored.format, file)
        return stored
