"""Score a segmenter's map against masks and outlines, or against its map of the unchanged image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.checks.sweep.outcomes import Counted
from gapsight.checks.sweep.scoring import Count, LeftOut, Score, Scored, Scorer, Seen
from gapsight.core.sample import Box, Sample
from gapsight.expectations import Unchanged
from gapsight.expectations.places import cell_centres, contains, moved_points
from gapsight.expectations.truth import NONE, class_of
from gapsight.models import Model

_VOID = -2
"""A pixel that counts for nothing. One that is `NONE` is of none of the scored classes."""
_HELD_FROM = 0.5


class Segments(Scorer):
    """Pixels are counted across the model's input, each for the area that it has in the photo."""

    classes: tuple[int, ...] | None
    """Those that are scored; None for all."""
    masks: dict[str, int] = {}
    """The class of each of the data's masks that stands for one."""
    outlines: bool = False
    """Whether the annotated objects count."""
    background: int = NONE
    """The class of all that is not annotated."""

    @property
    def counted(self) -> Counted:
        return "pixels"

    def for_image(self, model: Model, unchanged: Unchanged) -> Score:
        sample = unchanged.sample
        size = torch.Size(model.preprocessing.input_size(sample.size))
        frame = model.preprocessing.frame(sample.size)
        photo: Box = (0, 0, sample.size[1], sample.size[0])
        corner, extent = torch.tensor(frame[:2]), torch.tensor(frame[2:]) - torch.tensor(frame[:2])
        points = corner + cell_centres(size, corner.device) * extent
        cell_area = float(extent.prod()) / size.numel()
        if self.labelled:
            truth, span = self._painted(model, sample), photo
        else:
            truth, span = _winners(unchanged.output, size), frame

        def expected(sources: Tensor) -> Tensor:
            real = contains(torch.tensor(photo), points) & contains(torch.tensor(photo), sources)
            return _looked_up(truth, span, sources).where(real, _VOID)

        still = expected(points)

        def score(output: Tensor, motion: Tensor | None) -> Scored:
            there = still
            if motion is not None:
                there = expected(moved_points(points, torch.linalg.inv(motion.cpu())))
            known = there != _VOID
            return self._scored(model, there[known], _winners(output, size)[known], cell_area)

        return score

    def _painted(self, model: Model, sample: Sample) -> Tensor:
        """(H, W): the class of each pixel. Smaller objects lie on larger ones."""
        if self.outlines and not sample.annotated:
            raise LeftOut("There are no usable annotations.")
        truth = torch.full(sample.size, self.background)
        for name, number in self.masks.items():
            if name not in sample.masks:
                raise LeftOut(f"There is no usable mask '{name}'.")
            truth[sample.masks[name] >= 0.5] = number
        objects = sample.objects if self.outlines else ()
        for one in sorted(objects, key=lambda o: (o.box[0] - o.box[2]) * (o.box[3] - o.box[1])):
            number, mask = class_of(model.labels, one.label), one.mask
            if mask is not None and one.ignore != "dont_care":
                truth[mask >= 0.5] = number
            else:  # Within a bare box, nothing is known of any pixel.
                left, top, right, bottom = one.box
                truth[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = _VOID
        return truth

    def _scored(self, model: Model, truth: Tensor, winners: Tensor, cell_area: float) -> Scored:
        length = len(model.labels)
        columns = (truth[truth == winners], truth[truth >= 0], winners)
        table = torch.stack([one.bincount(minlength=length) for one in columns], 1).double()
        counts, seen = [], {}
        for number in table.any(1).nonzero()[:, 0].tolist():
            if self.classes is None or number in self.classes:
                right, total, said = (table[number] * cell_area).tolist()
                counts.append(Count(model.labels.spelling(number), right, total, said))
                name, overlap = model.labels.name(number), right / (total + said - right)
                if total and number != self.background:
                    text = f"{name} (IoU {overlap:.2f})"
                    seen[number] = Seen(name, overlap >= _HELD_FROM, text, overlap)
        return Scored(counts, seen)


def _winners(logits: Tensor, size: torch.Size) -> Tensor:
    if logits.shape[1:] != size:
        logits = F.interpolate(logits[None], size, mode="bilinear")[0]
    return logits.max(0).indices.cpu()


def _looked_up(classes: Tensor, span: Box, points: Tensor) -> Tensor:
    """The values at (h, w, 2) points, of a map that covers `span`. Beyond it, they are void."""
    window, (height, width) = torch.tensor(span), classes.shape
    shares = (points - window[:2]) / (window[2:] - window[:2])
    rows = (shares[..., 1] * height).long().clamp(0, height - 1)
    columns = (shares[..., 0] * width).long().clamp(0, width - 1)
    return classes[rows, columns].where(contains(window, points), _VOID)
