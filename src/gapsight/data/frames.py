"""Find the frames of a video without decoding it, and decode single ones."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gapsight.core.errors import InputError, one_line
from gapsight.data.decode import AS_STORED, MOST_PIXELS, Turn, turned
from gapsight.data.faults import raise_if_passing
from gapsight.data.reduction import Array

MOST_FRAMES = 5_000_000

# A playlist under a video's name must not make FFmpeg fetch anything.
_LOCAL = {"protocol_whitelist": "file"}
# These store no times of display, and FFmpeg's guesses fail where frames are reordered.
_UNTIMED = ("avi", "h264", "hevc", "mpeg", "mpegvideo")
_HDR = (16, 18)  # FFmpeg's numbers for the transfer functions PQ and HLG.
# Matroska rounds times to milliseconds.
_SLACK = Fraction(1, 1000)
_DAMAGED = "It is missing or damaged in the video. Copy or encode the video again."


class Frame(NamedTuple):
    number: int
    """From 0, in the order of display."""
    stamp: int
    """Its time of display in the video's own unit; or its number, in an untimed video."""
    seconds: float


@dataclass(frozen=True)
class Video:
    file: Path
    frames: tuple[Frame, ...]
    """Those that were chosen."""
    keys: tuple[int, ...]
    """The stamps of the key frames, where decoding can begin. An untimed video has none."""
    notes: tuple[str, ...] = ()

    @classmethod
    def index(cls, file: Path, fps: Fraction | None) -> Self:
        """With the first frame of each `1 / fps` seconds, or with all."""
        with _opened(file) as (container, stream), _decoding():
            packets = _packets(container, stream)
            stamps = sorted({stamp for stamp, _ in packets if stamp is not None})
            keys, unit = (
                sorted(stamp for stamp, is_key in packets if is_key and stamp is not None),
                stream.time_base,
            )
            reordered = container.format.name in _UNTIMED and stream.codec_context.has_b_frames
            if reordered or len(stamps) < len(packets):
                stamps, keys = list(range(len(packets))), []
                unit = 1 / (stream.guessed_rate or stream.average_rate)
            if not stamps:
                raise InputError("It holds no frame. Copy or encode it again.")
            video = cls(file, tuple(_chosen(stamps, unit, fps)), tuple(keys))
            return replace(video, notes=_notes(file, stream, (stamps[-1] - stamps[0]) * unit))


class Decoder:
    """Decodes the frames of one video in any order, and fastest in their own."""

    def __init__(self, video: Video) -> None:
        self.video = video
        self._frames: Any = None
        self._reached = math.inf

    def close(self) -> None:
        if self._frames is not None:
            self._frames.close()
        self._frames, self._reached = None, math.inf

    def pixels(self, frame: Frame) -> Array:
        """(H, W, 3) RGB values, as a player shows them."""
        keys = self.video.keys
        key = bisect_right(keys, frame.stamp) - 1
        starts = [keys[at] for at in (key, key - 1) if at >= 0]
        since = starts[0] if starts else 0
        try:
            with _decoding():
                is_on_the_way = since <= self._reached < frame.stamp
                if is_on_the_way and (found := self._advance(since, frame.stamp)) is not None:
                    return found
                # In some containers a seek lands past its mark. The start is always safe.
                for start in (*starts, None):
                    self.close()
                    self._frames = _decoded(self.video, start)
                    if (found := self._advance(since, frame.stamp)) is not None:
                        return found
                raise InputError(_DAMAGED)
        except InputError:
            self.close()
            raise

    def _advance(self, key: int, wanted: int) -> Array | None:
        for stamp, picture, stream in self._frames:
            self._reached = stamp
            # FFmpeg patches a damaged frame up, and those after it inherit the patches.
            if picture.is_corrupt and key <= stamp <= wanted:
                raise InputError(_DAMAGED)
            if stamp >= wanted:
                return _as_shown(picture, stream) if stamp == wanted else None
        return None


def require_av() -> Any:
    try:
        import av
    except ImportError as error:
        raise InputError(
            f'Video needs PyAV ({one_line(error)}). Install it with: pip install "gapsight[video]"'
        ) from error
    return av


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except require_av().FFmpegError as error:
        if isinstance(error, OSError | MemoryError):
            raise_if_passing(error)
        raise InputError(
            f"It cannot be decoded ({error.strerror}). Copy or encode the video again."
        ) from None


@contextmanager
def _opened(file: Path) -> Iterator[tuple[Any, Any]]:
    with _decoding():
        container = require_av().open(str(file), options=_LOCAL, metadata_errors="ignore")
    with container:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError("It holds no video that FFmpeg can decode. Encode it as H.264.")
        if stream.width * stream.height > MOST_PIXELS:
            raise InputError(f"Its frames are over {MOST_PIXELS // 10**6} megapixels. Reduce them.")
        yield container, stream


def _packets(container: Any, stream: Any) -> list[tuple[int | None, bool]]:
    """The stamp of each frame that is shown, and whether it is a key frame."""
    packets: list[tuple[int | None, bool]] = []
    for packet in container.demux(stream):
        if packet.size and not packet.is_discard:
            packets.append((packet.pts, packet.is_keyframe))
        if len(packets) > MOST_FRAMES:
            raise InputError(f"It has over {MOST_FRAMES:,} frames. Cut it into parts.")
    return packets


def _chosen(stamps: Sequence[int], unit: Fraction, fps: Fraction | None) -> Iterator[Frame]:
    number = 0
    while number < len(stamps):
        seconds = (stamps[number] - stamps[0]) * unit
        yield Frame(number, stamps[number], float(seconds))
        due = (math.floor((seconds + _SLACK) * fps) + 1) / fps - _SLACK if fps else 0
        number = bisect_left(stamps, stamps[0] + math.ceil(due / unit), number + 1)


def _notes(file: Path, stream: Any, seconds: Fraction) -> tuple[str, ...]:
    notes = []
    if (stated := (stream.duration or 0) * stream.time_base) > 1.05 * seconds + 1:
        notes.append(
            f"{file.name} may be cut short: its last frame is at {float(seconds):.1f} of "
            f"{float(stated):.1f} seconds."
        )
    if stream.codec_context.color_trc in _HDR:
        notes.append(f"{file.name} is HDR. No tone mapping is applied, so its frames look pale.")
    return tuple(notes)


def _decoded(video: Video, start: int | None) -> Iterator[tuple[int, Any, Any]]:
    """From the key frame at `start`: each frame's stamp, the frame, and its stream."""
    with _opened(video.file) as (container, stream):
        # Threads would hand a frame's error to a later one.
        stream.codec_context.thread_count = 1
        if start is not None:
            container.seek(start, stream=stream)
        for number, picture in enumerate(container.decode(stream)):
            if not video.keys or picture.pts is not None:
                yield picture.pts if video.keys else number, picture, stream


def _as_shown(picture: Any, stream: Any) -> Array:
    deep = picture.format.components[0].bits > 8
    values: Array = picture.to_ndarray(
        format="rgb48le" if deep else "rgb24",
        width=round(picture.width * (stream.sample_aspect_ratio or 1)),
        interpolation="BICUBIC",
    )
    return np.ascontiguousarray(turned(values, _turn(picture)))


def _turn(picture: Any) -> Turn:
    """By the display matrix, which may mirror as well as rotate."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return AS_STORED
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    down, across = (b, c) if (transposed := abs(b) > abs(a)) else (d, a)
    return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1
