"""Read JSON files and their fields, with plain words for what is wrong."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gapsight.core.errors import InputError, one_line
from gapsight.core.text import read_text, tidied
from gapsight.data.decode import MOST_PIXELS
from gapsight.data.reduction import Size

MOST_JSON_BYTES = 2 * 10**9


def read_json(file: Path) -> Any:
    text = read_text(file, MOST_JSON_BYTES)
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {error.lineno}, column {error.colno}: This is not JSON "
            f"({error.msg.removesuffix(' at')}). Correct it, or export the file again."
        ) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file} cannot be read ({one_line(error)}). Export it again.") from None


@contextmanager
def at_place(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def entries(holder: Any, key: str) -> list[dict[str, Any]]:
    found = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
        raise InputError(f"It has no list of objects called '{key}'. Check the file's format.")
    return found


def text_of(entry: dict[str, Any], key: str) -> str:
    """A name or an id. Exporters write the same id as 7, 7.0 and "7"."""
    value = entry.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"It has no '{key}'. Add one.")
    return tidied(str(value)).encode(errors="backslashreplace").decode()


def stated_size(height: Any, width: Any) -> Size | None:
    if not height or not width:
        return None
    try:
        size = int(float(height)), int(float(width))
    except (TypeError, ValueError, OverflowError):
        size = 0, 0
    if min(size) < 1 or size[0] * size[1] > MOST_PIXELS:
        raise InputError(
            f"{width!r:.20}×{height!r:.20} is no image size of up to {MOST_PIXELS // 10**6} "
            "megapixels. Correct it."
        )
    return size
