"""Fingerprints, which decide whether stored work may be reused."""

import glob
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from gapsight.core.files import with_suffix_in_any_case


def digest(*parts: object) -> str:
    """A hash of JSON-like values that is the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def digest_path(path: Path) -> str:
    """A hash of a file's content, or of the names and content of a folder's or glob's files."""
    if path.is_dir():
        return _digest_entries(path, [entry.name for entry in path.iterdir()], (path.resolve(),))
    if not path.exists():
        root = next(parent for parent in path.absolute().parents if parent.exists())
        pattern = path.absolute().relative_to(root).as_posix()
        if glob.escape(pattern) == pattern:
            return "missing"
        pattern = with_suffix_in_any_case(pattern)
        return _digest_entries(root, glob.glob(pattern, root_dir=root, recursive=True), ())  # noqa: PTH207
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _digest_entries(folder: Path, names: list[str], above: tuple[Path, ...]) -> str:
    entries = []
    for name in sorted(names):
        path = folder / name
        if path.is_file():
            entries.append((name, digest_path(path)))
        elif path.is_dir() and (real := path.resolve()) not in above:  # A link may lead back up.
            inner = [entry.name for entry in path.iterdir()] if os.access(path, os.R_OK) else []
            entries.append((name, _digest_entries(path, inner, (*above, real))))
    return digest(entries)


def digest_tensors(tensors: Mapping[str, Tensor]) -> str:
    """A hash of the names, shapes, types and values of tensors."""
    hasher = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        hasher.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
        values = tensor.dequantize() if tensor.is_quantized else tensor.detach()
        hasher.update(values.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()
