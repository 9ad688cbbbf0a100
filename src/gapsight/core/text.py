"""Read a text file, whichever editor or system saved it."""

import codecs
import math
import os
import unicodedata
from pathlib import Path
from typing import BinaryIO

from gapsight.core.errors import InputError

_MARKS = (  # The mark of UTF-32 begins like that of UTF-16.
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_UNSEEN = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")
_PLAIN_BYTES = b"\0\t\n\r" + bytes(range(32, 127))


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
    try:
        text = _decode(raw).lstrip("\ufeff").rstrip("\x1a")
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


def _decode(raw: bytes) -> str:
    for marks, encoding in _MARKS:
        if raw.startswith(marks):
            return raw.decode(encoding)
    if b"\0" in raw and not _is_ascii_with_stray_zeros(raw):
        # In UTF-16, the high byte of every ASCII character is zero.
        even, odd = raw[::2].count(0), raw[1::2].count(0)
        if max(even, odd) > 4 * min(even, odd) and max(even, odd) > len(raw) / 50:
            return raw.decode("utf-16-be" if even > odd else "utf-16-le")
    try:
        return raw.decode("utf-8")
    except UnicodeDecodeError:
        return raw.removeprefix(codecs.BOM_UTF8).decode("cp1252")


def _is_ascii_with_stray_zeros(raw: bytes) -> bool:
    """Such a file would pass for UTF-16 in Chinese."""
    return raw.count(0) < len(raw) / 4 and not raw.translate(None, _PLAIN_BYTES)
