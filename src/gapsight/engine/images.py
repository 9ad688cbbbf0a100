"""The image files of a check's findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.sample import Sample
from gapsight.core.threads import in_threads
from gapsight.data.png import read_png, write_png

_STRIP_SIDE = 160


@dataclass(frozen=True)
class ImageWriter:
    """Worst images go to `images/<check>/`, and all else to `details/<check>/<subfolder>/`."""

    folder: Path
    check: str
    saved: dict[str, list[str]] = field(default_factory=dict)
    """The paths written so far, by stem."""

    def path(self, subfolder: str, stem: str) -> str:
        """Relative to the run's folder."""
        place = f"details/{self.check}/{subfolder}" if subfolder else f"images/{self.check}"
        return f"{place}/{stem}.png"

    def save(self, subfolder: str, stem: str, image: Tensor, levels: int = 255) -> str:
        """Write a (C, H, W) image, and give its path."""
        path = self.path(subfolder, stem)
        if path not in self.saved.setdefault(stem, []):  # A region serves all its objects.
            write_png(self.folder / path, image.detach().cpu(), levels)
            self.saved[stem].append(path)
        return path

    def save_originals(self, samples: Iterable[Sample]) -> None:
        distinct = list({sample.stem: sample for sample in samples}.values())
        values = max((sample.image.numel() for sample in distinct), default=0)
        in_threads(lambda s: self.save("original", s.stem, s.image, s.levels), distinct, values)

    def hand_over(self, stem: str, folder: Path) -> None:
        """Move the files of `stem` to the same paths below `folder`."""
        for path in self.saved.pop(stem, []):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).replace(folder / path)

    def save_strip(self, stem: str, images: Sequence[Tensor]) -> str:
        batch = torch.stack([image.cpu() for image in images])
        if (shrink := _STRIP_SIDE / max(batch.shape[2:])) < 1:
            size = [max(1, round(side * shrink)) for side in batch.shape[2:]]
            batch = F.interpolate(batch, size, mode="bilinear", antialias=True)
        return self.save("steps", stem, torch.cat(list(batch), dim=2))

    def read(self, path: str) -> Tensor:
        return read_png(self.folder / path)
