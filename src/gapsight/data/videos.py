"""Samples that are the frames of videos."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any

from gapsight.core.errors import InputError, at_field
from gapsight.core.hashing import digest_path
from gapsight.core.reading import Decision
from gapsight.core.sample import Sample, Unreadable
from gapsight.data.faults import PassingFault, or_unreadable
from gapsight.data.files import FileData
from gapsight.data.frames import Decoder, Frame, Video, require_av
from gapsight.data.images import read_image
from gapsight.data.labels import Labelling, labels_of_files
from gapsight.data.listing import Listing, name_of, unique_stems
from gapsight.data.options import Options

_DEFAULT_FPS = 1
_ALIKE = (
    "Frames of one video resemble each other, so intervals that count them as separate images "
    "are too narrow. A lower 'fps' or more videos help."
)


class VideoData(FileData):
    """A frame counts as the file `VIDEO/frame_000123`, for its id, masks and annotations.

    The number is its place in the video, so it is the same at any rate.
    """

    _holds = "videos"

    def __init__(
        self,
        files: Listing,
        name: str,
        masks: Mapping[str, Path],
        labels: Any,
        options: Options,
        boxes: Any = None,
    ) -> None:
        rate = options.fps or _DEFAULT_FPS
        fps = None if isinstance(rate, str) else Fraction(rate).limit_denominator(10**6)
        with at_field("images"):
            require_av()
            self._videos = [_indexed(files.root / file, fps) for file in files.images]
            if not any(isinstance(video, Video) for video in self._videos):
                raise InputError(f"{files.root / files.images[0]}: {self._videos[0]}")
        self._files = files
        frames = dict(self._named_frames())
        self._frames = list(frames.values())
        notes = [note for one in self._videos if isinstance(one, Video) for note in one.notes]
        listing = replace(
            files, images=tuple(frames), notes=(*files.notes, *notes, _ALIKE), is_part=True
        )
        super().__init__(listing, name, masks, labels, options, boxes)
        value = f"{rate:g} a second" if fps else "all"
        grounds = "stated" if options.fps else "assumed"
        self.reading += (Decision(about="frames", value=value, grounds=grounds, field="fps"),)

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        side = input_side if self._options.reduce else None
        found: list[Sample | Unreadable] = []
        for number, own in groupby(rows, lambda row: self._frames[row][0]):
            names = {row: name_of(self._images[row]) for row in own}
            if isinstance(video := self._videos[number], InputError):
                passing = isinstance(video, PassingFault)
                found += (Unreadable(name, str(video), passing) for name in names.values())
                continue
            with closing(Decoder(video)) as decoder:
                for row, name in names.items():
                    found.append(or_unreadable(name, partial(self._frame, row, decoder, side)))
        return found

    def _named_frames(self) -> Iterator[tuple[PurePath, tuple[int, Frame]]]:
        """A video that cannot be read keeps one row, so that every check counts it."""
        stems = unique_stems(self._files.images)
        for number, (video, stem) in enumerate(zip(self._videos, stems, strict=True)):
            if isinstance(video, InputError):
                yield self._files.images[number], (number, Frame(0, 0, 0))
                continue
            for frame in video.frames:
                yield PurePath(stem, f"frame_{frame.number:06}"), (number, frame)

    def _labelling(self, labels: Any, listing: Listing) -> Labelling:
        """Each frame has its video's label."""
        found, notes = labels_of_files(labels, self._files, self._options)
        return [found[number] for number, _ in self._frames], notes

    def _frame(self, row: int, decoder: Decoder, input_side: int | None) -> Sample:
        number, frame = self._frames[row]
        name = name_of(self._images[row])
        sample = read_image(decoder.pixels(frame), name, input_side, self._options.value_range)
        minutes, seconds = divmod(round(frame.seconds, 2), 60)
        video = name_of(self._files.images[number])
        note = f"This is the frame at {minutes:.0f}:{seconds:05.2f} of {video}."
        return self._completed(replace(sample, notes=(note, *sample.notes)), row, None)

    def _content(self, row: int) -> object:
        number, frame = self._frames[row]
        file = self._root / self._files.images[number]
        state = file.stat()
        return _digest(file, state.st_size, state.st_mtime_ns, state.st_ctime_ns), frame


def _indexed(file: Path, fps: Fraction | None) -> Video | InputError:
    try:
        return Video.index(file, fps)
    except InputError as error:
        return error


@lru_cache(maxsize=4096)
def _digest(file: Path, *state: int) -> str:
    """Every block of frames asks, and a video may have gigabytes."""
    return digest_path(file)
