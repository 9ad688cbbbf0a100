"""Arrays and a few facts about them, in one safetensors file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gapsight.core.errors import InputError, one_line
from gapsight.core.files import write_atomically
from gapsight.core.record import require_known_format
from gapsight.core.version import FORMAT
from gapsight.coverage.activations import Array


def write_arrays(path: str | Path, holds: str, arrays: Mapping[str, Array], **facts: Any) -> None:
    metadata = {"format": str(FORMAT), "holds": holds, "facts": json.dumps(facts)}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_atomically(Path(path), save(contiguous, metadata))


@contextmanager
def reading_arrays(path: str | Path, holds: str) -> Iterator[tuple[dict[str, Array], Any]]:
    """The arrays and the facts. Whatever fails in making sense of them counts as damage."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"The {holds} {file} does not exist. Check the path.")
    try:
        with safe_open(file, "np") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("holds") != holds:
                raise InputError(f"{file} holds no {holds}. Name one that gapsight saved.")
            require_known_format(metadata.get("format"), file)
            names = stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
        yield arrays, json.loads(metadata["facts"])
    except InputError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged ({one_line(error)}). Make it again.") from error
