"""What a unit depends on besides its key. It is stored with the unit, and checked before reuse."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gapsight.core import code_graph
from gapsight.core.fingerprint import Fingerprinted
from gapsight.core.hashing import digest, digest_path, digest_tensors
from gapsight.core.reads import SOURCES, Stamp, is_as_read, stamp
from gapsight.models import Model
from gapsight.models.moving import tensors_of

_DEEPEST = 4


@dataclass(frozen=True)
class Dependencies:
    code: Mapping[Path, frozenset[Path]] = field(default_factory=dict)
    """Each Python file that the suite names, and the files that the unit's key covers for it."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Versions and values, each under its name in a message."""
    doubt: str | None = None
    """Why the work cannot be known to be the same another time."""

    def record(self, doubt: str | None = None) -> dict[str, Any]:
        """For a unit that this process has just computed."""
        files = sorted(code_graph.dependencies(self.code))
        doubts = [
            self.doubt,
            doubt,
            *(
                f"{file.name} changed during the earlier run"
                for file in files
                if not is_as_read(file)
            ),
            *(
                f"{file.name} {SOURCES[file].out_of_sight}, which gapsight cannot follow"
                for file in files
                if file in SOURCES and SOURCES[file].out_of_sight
            ),
        ]
        keyed = frozenset().union(*self.code.values())
        return {
            "doubt": next(filter(None, doubts), None),
            "facts": dict(self.facts),
            "files": {str(file): _content(file) for file in files if file not in keyed},
            "place": self._place(),
        }

    def objection(self, record: Mapping[str, Any] | None) -> str | None:
        """Why the unit that stored `record` may not be reused, if there is a reason."""
        if record is None:
            return "an earlier gapsight did not record what it depends on"
        if doubt := self.doubt or record["doubt"]:
            return str(doubt)
        for name, earlier in record["facts"].items():
            if self.facts.get(name, earlier) != earlier:
                return f"{name} has changed"
        # From another place the same code reads other files, and the old ones prove nothing.
        if record["files"] and record["place"] != self._place():
            return "your code reads files, and it or the working folder has moved"
        for file, earlier in record["files"].items():
            if _content(Path(file)) != earlier:
                return f"{file} has changed"
        return None

    def _place(self) -> str:
        return digest(Path.cwd(), sorted(self.code))


def installed_versions() -> dict[str, str]:
    # By the names of folders, as importlib.metadata takes a second to read them all.
    found = (info for place in reversed(sys.path) for info in Path(place).glob("*.dist-info"))
    parts = (info.stem.partition("-") for info in found)
    return {f"the version of {name}": version for name, _, version in parts}


def global_values() -> dict[Path, dict[str, str]]:
    """For each watched file, its plain globals. They may come from anywhere, or be set by hand."""
    return {
        file: {
            f"the value of {name} in {file.name}": digest(plain)[:16]
            for name, value in list(vars(module).items())
            if not name.startswith("__") and (plain := _plain(value)) is not None
        }
        for module_name, file, module in code_graph.users_modules()
        if file in SOURCES and not module_name.startswith("__")
    }


def model_settings(model: Model) -> dict[str, str]:
    """The plain attributes of a module, such as a threshold, which its weights leave out."""
    parts: Iterable[Any] = () if model.module is None else model.module.modules()
    settings = [
        {name: _plain(value) for name, value in vars(part).items() if not _is_torchs(name)}
        for part in parts
    ]
    return {"an attribute of the model": digest(settings)}


def is_black_box(model: Model) -> bool:
    """Whether its weights could be anywhere, and its answers could hide a change in them."""
    in_sight = isinstance(model.network, Fingerprinted) or "gradients" in model.gives
    return not in_sight and next(tensors_of(model.module), None) is None


def _is_torchs(attribute: str) -> bool:
    return attribute in ("training", "_parameters", "_modules") or "hook" in attribute


def _plain(value: object, depth: int = _DEEPEST) -> object:
    if isinstance(value, str | bytes | int | float | np.generic):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        value = torch.tensor(value.astype(np.float64))
    if isinstance(value, Tensor) and not (value.is_meta or value.is_sparse):
        return digest_tensors({"": value})
    if depth and isinstance(value, dict):
        return _plain(list(value.items()), depth)
    if depth and isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    return None


def _content(path: Path) -> str:
    return _content_at(path, stamp(path))


@lru_cache(maxsize=16384)
def _content_at(path: Path, at: Stamp) -> str:
    try:
        if path.is_dir():
            return digest(sorted({entry.name for entry in path.iterdir()} - {"__pycache__"}))
        return digest_path(path) if path.is_file() else "missing"
    except OSError:
        return "unreadable"
