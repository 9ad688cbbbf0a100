"""Read a text file, whichever editor or system saved it."""

import math
import os
import unicodedata
from pathlib import Path
from typing import BinaryIO

import chardet

from gapsight.core.errors import InputError

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_UNSEEN = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")


def read_text(path: str | Path, most_bytes: int | None = None) -> str:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with "\\n" for every line end."""
    try:
        with Path(path).open("rb") as stream:
            raw = _read_within(stream, most_bytes)
    except FileNotFoundError:
        raise InputError(f"The file {path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Name a text file.") from None
    if raw is None:
        raise InputError(
            f"{path} is over the limit of {(most_bytes or 0) / 10**6:g} MB. Check that it is "
            "the right file, or split it."
        )
    unpadded = raw.rstrip(b"\x1a")  # DOS ends a file with this, which is no text to chardet.
    encoding = chardet.detect(unpadded, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    try:
        text = raw.decode(encoding).lstrip("\ufeff").rstrip("\x1a") if encoding else None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file, or is damaged. Save it as UTF-8 text.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def tidied(name: str) -> str:
    """A name less what nobody can see: stray and no-break spaces, and how accents are composed."""
    return unicodedata.normalize("NFC", name).translate(_UNSEEN).strip()


def _read_within(stream: BinaryIO, most_bytes: int | None) -> bytes | None:
    """None past the limit. A pipe has no size to go by, so the content is counted too."""
    most = math.inf if most_bytes is None else most_bytes
    if os.fstat(stream.fileno()).st_size > most:
        return None
    raw = bytearray()
    while len(raw) <= most and (chunk := stream.read(1 << 20)):
        raw += chunk
    return bytes(raw) if len(raw) <= most else None
