"""Read IDX, .npy and .npz files: mapped into memory where they are not packed, never unpickled."""

import gzip
import math
import struct
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, cast

import numpy as np
from numpy.lib import format as npy

from gapsight.core.errors import InputError, one_line, suggest
from gapsight.data.reduction import Array

MOST_UNPACKED_BYTES = 8 * 10**9

Role = Literal["images", "masks", "labels"]

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_SUFFIXES = (".npy", ".npz", ".idx", ".gz", "ubyte")
_BYTES_AT_ONCE = 1 << 22
_MOST_DEFLATION = 1032  # The format cannot pack more tightly.


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"] = "C"

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def is_array_file(place: Path) -> bool:
    """Whether `place` is an IDX or NumPy file, or `file.npz:name`."""
    file, _ = _file_and_name(place)
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            start = stream.read(4)
    except OSError:
        return False
    # A TGA image may begin as an IDX file does, so the name has a say.
    return file.name.lower().endswith(_SUFFIXES) or (
        file.suffix.lower() != ".tga" and _is_idx(start)
    )


def read_array(place: Path, role: Role) -> Array:
    """The array at `place`. In an archive of several, `role` picks one if only one fits."""
    file, name = _file_and_name(place)
    try:
        with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            start = stream.read(2)
            stream.seek(0)
            if start == b"PK":
                return _from_archive(file, stream, name, role)
            if start == b"\x1f\x8b":
                unzipped = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
                return _unpacked(unzipped, _header(unzipped), file.stat().st_size)
            header = _header(stream)
            return _mapped(file, header, stream.tell(), file.stat().st_size)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # The unpackers and NumPy's header parser raise nearly every type.
        raise InputError(
            f"{file} cannot be read ({one_line(error)}). Copy or save it again."
        ) from None


def _file_and_name(place: Path) -> tuple[Path, str | None]:
    before, _, name = place.name.rpartition(":")
    if before.lower().endswith(".npz"):
        return place.with_name(before), name.strip()
    return place, None


def _is_idx(start: bytes) -> bool:
    return len(start) == 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES and 0 < start[3] <= 4


def _header(stream: IO[bytes]) -> _Header:
    start = stream.read(4)
    if _is_idx(start):
        shape = struct.unpack(f">{start[3]}I", stream.read(4 * start[3]))
        return _Header(shape, np.dtype(_IDX_TYPES[start[2]]))
    if start != b"\x93NUM":
        raise InputError("It is no IDX or NumPy file, or it is damaged. Write it with numpy.save.")
    stream.seek(0)
    read: Callable[..., Any] = (
        npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    )
    shape, fortran, dtype = read(stream)
    return _Header(shape, dtype, "F" if fortran else "C")


def _require_plain_values(header: _Header) -> None:
    if header.dtype.hasobject:
        raise InputError(
            "It holds pickled Python objects, which could run code and are never loaded. "
            "Save numbers or text, as in numpy.save(file, numpy.stack(images))."
        )
    if not header.shape or min(header.shape) < 1 or not header.size:
        raise InputError(f"Its array has the shape {header.shape}. Save one entry for each image.")


def _wrong_length(header: _Header, found: str) -> InputError:
    return InputError(
        f"Its header states the shape {header.shape}, or {header.size:,} bytes, and it holds "
        f"{found}. It is cut short or damaged. Copy or save it again."
    )


def _mapped(file: Path, header: _Header, start: int, end: int) -> Array:
    _require_plain_values(header)
    if end - start != header.size:
        raise _wrong_length(header, f"{end - start:,}")
    return np.asarray(np.memmap(file, header.dtype, "r", start, header.shape, header.order))


def _unpacked(stream: IO[bytes], header: _Header, packed_size: int) -> Array:
    _require_plain_values(header)
    if header.size > packed_size * _MOST_DEFLATION:
        raise _wrong_length(header, "far fewer")
    if header.size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"It unpacks to {header.size / 10**9:.1f} GB, and the limit is "
            f"{MOST_UNPACKED_BYTES // 10**9} GB. Save it uncompressed, which has no limit."
        )
    content, filled = np.empty(header.size, np.uint8), 0
    while chunk := stream.read(min(_BYTES_AT_ONCE, header.size - filled)):
        content[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    if filled < header.size or stream.read(1):  # Reading on to the end tests the checksum.
        raise _wrong_length(header, f"{filled:,}" if filled < header.size else "more")
    return content.view(header.dtype).reshape(header.shape, order=header.order)


def _from_archive(file: Path, stream: IO[bytes], name: str | None, role: Role) -> Array:
    with zipfile.ZipFile(stream) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        headers = {}
        for key, member in members.items():
            with archive.open(member) as packed:
                headers[key] = _header(packed)
        name = name or _only_fit(file, headers, role)
        if name not in members:
            raise InputError(f"It has no array '{name}'. {suggest(name, members)}")
        member = members[name]
        with archive.open(member) as packed:
            header = _header(packed)
            if member.compress_type != zipfile.ZIP_STORED:
                return _unpacked(packed, header, file.stat().st_size)
            skipped = packed.tell()
    stream.seek(member.header_offset + 26)  # The lengths of the member's name and extra field.
    start = sum(struct.unpack("<HH", stream.read(4))) + stream.tell()
    return _mapped(file, header, start + skipped, start + member.file_size)


def _only_fit(file: Path, headers: dict[str, _Header], role: Role) -> str:
    if not headers:
        raise InputError("It holds no NumPy arrays. Unpack it, or write it with numpy.savez.")
    if role in headers:
        return role
    fits = [key for key, one in headers.items() if (len(one.shape) <= 2) == (role == "labels")]
    if len(fits) == 1:
        return fits[0]
    listed = ", ".join(f"{key} {one.shape}" for key, one in list(headers.items())[:20])
    example = f"{file.name}:{(fits or list(headers))[0]}"
    raise InputError(f"It holds {listed}. Say which has the {role}, as in {example}.")
