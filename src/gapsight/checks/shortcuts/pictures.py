"""The pictures of a cue's card. They take no pass through the model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from gapsight.changes.planes import resized, scaled
from gapsight.checks.base import Context, Workspace
from gapsight.checks.shortcuts.effects import PairedLogits, pulls, taken_for
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.jobs import PhotoJob
from gapsight.checks.shortcuts.predictor import ADDING, REMOVING
from gapsight.checks.shortcuts.results import Example, Triple
from gapsight.cues.base import Candidate, Photo, box_of, write_cut_out
from gapsight.cues.marks import Mark, Probe
from gapsight.cues.parts import FoundPart
from gapsight.data.png import write_png

_EXAMPLES, _PUT_IN, _TAKEN_OUT = 4, 3, 2
_SIDE = 256
_OUTLINE = 1.0, 0.85, 0.0
_FILE = "pictures.json"


@dataclass(frozen=True)
class _Illustrate(PhotoJob):
    candidate: Candidate
    place: str
    examples: tuple[int, ...]
    hosts: tuple[int, ...]
    carriers: tuple[int, ...]

    def __call__(self, work: Workspace) -> None:
        self.candidate.refresh()
        drawn = {row: self._drawn(row, photo, work) for row, photo in self.photos(work).items()}
        (work.folder / _FILE).write_text(json.dumps(drawn))

    def _drawn(self, row: int, photo: Photo, work: Workspace) -> dict[str, Any]:
        def save(name: str, image: Tensor) -> str:
            path = f"{self.place}/{row}-{name}.png"
            write_png(work.folder / path, _small(photo.in_view(image)))
            return path

        candidate = self.candidate
        drawn: dict[str, Any] = {"sample": photo.sample.id}
        if row in self.examples:
            where = candidate.footprint(photo)
            drawn["image"] = save("where", _outlined(photo.image, where))
            seen = None if where is None else photo.in_view(where)
            # A few stray patches would stretch a part's box over the whole photo.
            if seen is not None and isinstance(candidate, FoundPart):
                seen = _largest_piece(seen)
            drawn["box"] = None if seen is None else box_of(seen)
        if row in self.hosts or row in self.carriers:
            after, control = ADDING if row in self.hosts else REMOVING
            drawn["before"] = save("before", photo.image)
            drawn["after"] = save("after", getattr(candidate, after)(photo))
            drawn["control"] = save("control", getattr(candidate, control)(photo))
        if (alone := self._alone(row, photo)) is not None:
            drawn["alone"] = f"{self.place}/{row}-alone.png"
            alone = _small(photo.in_view(alone))
            write_cut_out(work.folder / drawn["alone"], alone[:-1], alone[-1])
        return drawn

    def _alone(self, row: int, photo: Photo) -> Tensor | None:
        """Colours, and then opacity."""
        candidate = self.candidate
        if isinstance(candidate, FoundPart) and row in self.examples:
            return torch.cat([photo.image, candidate.footprint(photo)[None]])
        if isinstance(candidate, Mark | Probe) and row == (self.examples or self.hosts)[0]:
            opacity = candidate.footprint(photo)[None]
            on_black = candidate.adding.of(photo, torch.zeros_like(photo.image))
            return torch.cat([on_black / opacity.clamp(min=0.01), opacity])
        return None


def pictures_of(
    hypothesis: Hypothesis, context: Context, place: str, seed: int, brief: bool
) -> dict[str, Any]:
    """The fields of a `Cue` that name pictures. A `brief` card shows each edit once."""
    examples = tuple(hypothesis.clearest[:_EXAMPLES])
    hosts = _most_moved(hypothesis.adding, hypothesis.target.indices, 1)[: 1 if brief else _PUT_IN]
    carriers = _most_moved(hypothesis.removing, hypothesis.target.indices, -1)[
        : 1 if brief else _TAKEN_OUT
    ]
    title = f"{hypothesis.candidate.slug}: pictures"
    job = _Illustrate(title, seed, hypothesis.candidate, place, examples, hosts, carriers)
    rows = list(dict.fromkeys([*examples, *hosts, *carriers]))
    drawn = {
        int(row): one
        for unit in job.units(context, rows)
        for row, one in json.loads((unit / _FILE).read_bytes()).items()
    }

    def triples(paired: PairedLogits | None, chosen: Sequence[int]) -> tuple[Triple, ...]:
        return tuple(
            Triple(**drawn[row], answers=_answers(paired, row, hypothesis, context))
            for row in chosen
            if paired and row in drawn
        )

    return {
        "examples": tuple(Example(**drawn[row]) for row in examples if row in drawn),
        "alone": tuple(one["alone"] for one in drawn.values() if "alone" in one),
        "put_in_pictures": triples(hypothesis.adding, hosts),
        "taken_out_pictures": triples(hypothesis.removing, carriers),
    }


def _most_moved(paired: PairedLogits | None, classes: Sequence[int], sign: int) -> tuple[int, ...]:
    """First the photos that turned while their control did not."""
    if paired is None:
        return ()
    before, after, control = (
        taken_for(logits, classes, top=1)
        for logits in (paired.before, paired.after, paired.control)
    )
    turned = (after == (sign > 0)) & (before != after) & (control == before)
    keys = zip(
        turned.tolist(), (sign * pulls(paired.before, paired.after, classes)).tolist(), strict=True
    )
    return tuple(row for _, row in sorted(zip(keys, paired.rows, strict=True), reverse=True))


def _answers(
    paired: PairedLogits, row: int, hypothesis: Hypothesis, context: Context
) -> tuple[str, str, str]:
    def answer(logits: Tensor) -> str:
        shares = logits[list(paired.rows).index(row)].softmax(0)
        first, share = int(shares.argmax()), float(shares[list(hypothesis.target.indices)].sum())
        text = f"{context.model.labels.name(first)} ({float(shares[first]):.2f})"
        if first in hypothesis.target.indices or len(shares) == 2:
            return text
        return f"{text}, {hypothesis.target.name} ({share:.2g})"

    return answer(paired.before), answer(paired.after), answer(paired.control)


def _largest_piece(mask: Tensor) -> Tensor:
    pieces = torch.from_numpy(ndimage.label(mask.numpy())[0]).long()
    return mask * (pieces == pieces.flatten().bincount(mask.flatten()).argmax())


def _small(planes: Tensor) -> Tensor:
    size = planes.shape[1], planes.shape[2]
    return resized(planes[None], scaled(size, min(1, _SIDE / min(size))))[0]


def _outlined(image: Tensor, where: Tensor | None) -> Tensor:
    if where is None:
        return image
    reach = max(1, min(where.shape) // 70)
    near = F.max_pool2d((where > 0).float()[None], 2 * reach + 1, 1, reach)
    line = F.max_pool2d(near, 2 * reach + 1, 1, reach) > near
    return torch.where(line, torch.tensor(_OUTLINE).view(3, 1, 1), image)
