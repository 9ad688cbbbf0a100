"""Give a stream of images an order that holds, by writing it once to a temporary file."""

import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gapsight.core.errors import InputError
from gapsight.core.sample import Label
from gapsight.data.decode import decode
from gapsight.data.items import Item

MOST_STORED_BYTES = 20 * 10**9
MOST_STORED_ITEMS = 5_000_000


class StoredStream:
    """A copy in another process reads the same file, which lasts as long as the original."""

    def __init__(self, items: Iterable[Item]) -> None:
        handle, name = tempfile.mkstemp(prefix="gapsight-")
        self._file = Path(name)
        self._starts: list[int] = []
        self.labels: list[Label | None] = []
        weakref.finalize(self, _remove, self._file, os.getpid())
        with os.fdopen(handle, "wb") as stream:
            for image, label in items:
                if stream.tell() > MOST_STORED_BYTES or len(self) == MOST_STORED_ITEMS:
                    raise InputError(
                        f"The dataset goes on past {len(self):,} items, and may never end. "
                        "Give 'limit' to take only the first."
                    )
                self._starts.append(stream.tell())
                self.labels.append(label)
                values = decode(image).values if isinstance(image, Image.Image) else image
                np.save(stream, values, allow_pickle=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not self._file.is_file():
            raise InputError(
                "A dataset without indices is kept in a temporary file, which a worker on another "
                "machine cannot read. Save its images in a shared folder, or use --workers."
            )

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, row: int) -> Item:
        with self._file.open("rb") as stream:
            stream.seek(self._starts[row])
            return np.load(stream, allow_pickle=False), self.labels[row]


def _remove(file: Path, owner: int) -> None:
    if os.getpid() == owner:
        file.unlink(missing_ok=True)
