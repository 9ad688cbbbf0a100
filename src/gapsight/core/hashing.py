"""Fingerprints, which decide whether stored work may be reused."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor


def digest(*parts: object) -> str:
    """A hash of JSON-like values that is the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def digest_path(path: Path) -> str:
    """A hash of a file's content, or of the names and content of a folder's files."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return digest([(file.relative_to(path).as_posix(), digest_path(file)) for file in files])
    if not path.exists():
        return "missing"
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_tensors(tensors: Mapping[str, Tensor]) -> str:
    """A hash of the names, shapes, types and values of tensors."""
    hasher = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        hasher.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
        values = tensor.dequantize() if tensor.is_quantized else tensor.detach()
        hasher.update(values.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()
