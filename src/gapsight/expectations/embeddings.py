"""Expectations of a model that gives an embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from gapsight.core.answer import Answer, ClassScore
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import Share
from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Sample
from gapsight.core.streams import stream
from gapsight.data import Data, DataField, DataSpec
from gapsight.data.annotations.yolo_metadata import is_yaml
from gapsight.data.listing import some_of
from gapsight.data.stock import stock_photos
from gapsight.expectations.base import Expectation, Unchanged
from gapsight.expectations.gallery import Gallery, embedded, label_key
from gapsight.models import Model

_TOP = 5
_SAME = 1 - 1e-5
"""The cosine similarity of two copies of an image."""
_TIE = 1e-9
_NUDGE = 1e-4
_NEVER = -2.0


def _direction(output: Tensor) -> Tensor:
    if not (output.any() and output.isfinite().all()):
        raise InputError("The embedding of the unchanged image is zero, or is not finite.")
    return F.normalize(output, dim=0)


@dataclass(frozen=True, kw_only=True)
class _Near(Claim):
    least: float


class StaysSimilar(Expectation):
    """The embedding keeps its cosine similarity to that of the unchanged image."""

    kind: Literal["stays_similar"] = "stays_similar"
    min_similarity: Annotated[Share, Field(lt=1)] | None = None
    """By default, halfway from 1 to the image's similarity to unrelated photos."""

    tasks: ClassVar[tuple[str, ...]] = ("embedding",)
    score_name: ClassVar[str] = "cosine similarity"

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        reference, least = _direction(unchanged.output), self.min_similarity
        if least is None:
            # Unrelated photos are near 0 for one model and near 0.8 for another.
            unrelated = float((_unrelated(model, unchanged.sample) @ reference).median())
            least = min(round((1 + unrelated) / 2, 2), 0.99)
        text = f"keeps a cosine similarity of {least:g} or more to that of the unchanged image"
        return [_Near(text, reference, least=least)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        references = torch.stack([claim.reference for claim in claims])
        least = outputs.new_tensor([claim.least for claim in claims if isinstance(claim, _Near)])
        directions = F.normalize(outputs, dim=1)
        similarity = (directions.detach() * references).sum(1).clamp(-1, 1)
        # The cosine has no slope at the unchanged image, where every search starts. The distance
        # to a point just beside it has.
        nudge = F.normalize(torch.randn(outputs.shape[1], generator=stream("nudge")), dim=0)
        distance = (directions - references + _NUDGE * nudge.to(outputs)).norm(dim=1)
        return Assessment(similarity - least, -distance, similarity)

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        return Answer(text=f"similarity {float(F.normalize(output, dim=0) @ claim.reference):.3f}")


def _unrelated(model: Model, like: Sample) -> Tensor:
    """The embeddings of a few photos that no data set decides, in the shape of a sample."""

    def shaped(photo: Tensor) -> Sample:
        image = F.interpolate(photo[None], size, mode="area")[0]
        image = image if len(like.image) == 3 else image.mean(0, keepdim=True)
        return Sample("", round_to_levels(image, 255), "")

    # A model that resizes sees much the same at any size, so one serves all its samples.
    side = model.preprocessing.input_side
    size = (side, side) if side and model.preprocessing.resize else like.size
    if (key := ("unrelated photos", len(like.image), size)) not in model.memo:
        model.memo[key] = embedded(map(shaped, stock_photos()), model)
    vectors: Tensor = model.memo[key]
    return vectors


@dataclass(frozen=True, kw_only=True)
class _Among(Claim):
    """`reference` holds the gallery's vectors."""

    gallery: Gallery
    accepted: Tensor
    """Bool (G,)."""
    itself: Tensor
    """Bool (G,): copies of the sample, which are left out."""


class KeepsNeighbour(Expectation):
    """The nearest image of a gallery, by cosine similarity, keeps its label or stays the same."""

    kind: Literal["keeps_neighbour"] = "keeps_neighbour"
    gallery: DataField
    """The reference images, written as a suite's `data` is."""
    by: Literal["label", "image"] | None = None
    """What must stay. By default the label, if the gallery has labels."""
    top: int = Field(default=1, ge=1)
    """It is enough that one of this many nearest images is right."""

    tasks: ClassVar[tuple[str, ...]] = ("embedding",)
    score_name: ClassVar[str] = "similarity to the nearest right image"

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("gallery"):
            stated = self.gallery
            if isinstance(stated, DataSpec) and (
                is_yaml(stated.images) or type(stated.split) is str
            ):
                # A change to the files that it leads to would go unseen.
                raise InputError("Name the gallery's own folder, and the file of any `split`.")
            gallery = Gallery.of(stated, model)
            if len(gallery.ids) <= self.top:
                raise InputError(
                    f"It needs over {self.top} images, or nothing could fail. Add some."
                )
        if not self._by_label(gallery):
            return
        if len(gallery.rows) < 2:
            raise InputError(
                "The gallery needs two labels or more, from its sub-folders or its `labels`. Or "
                "state `by: image`."
            )
        labels = list(map(str, data.distinct_labels()))
        if labels and not any(label_key(label) in gallery.rows for label in labels):
            raise InputError(
                f"The gallery has none of the data's labels: {some_of(labels)}. Label both alike, "
                "or state `by: image`."
            )

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        gallery = Gallery.of(self.gallery, model)
        similarities = gallery.vectors @ _direction(unchanged.output)
        nearest, itself = (
            int(similarities.argmax()),
            torch.zeros_like(similarities, dtype=torch.bool),
        )
        if self._by_label(gallery):
            label = unchanged.sample.label
            label = gallery.labels[nearest] if label is None else label
            if label is None:
                raise InputError(
                    f"Neither it nor the gallery's {gallery.ids[nearest]} has a label."
                )
            if label_key(label) not in gallery.rows:
                raise InputError(f"The gallery has no image of '{label}'.")
            accepted, wanted = itself.clone(), f"a gallery image of {label}"
            accepted[gallery.rows[label_key(label)]] = True
            # Finding itself proves little, unless it is the only image of its label.
            if (accepted & (similarities < _SAME)).any():
                itself = accepted & (similarities >= _SAME)
        else:
            accepted = gallery.vectors @ gallery.vectors[nearest] >= _SAME
            wanted = f"the gallery's {gallery.ids[nearest]}"
        if (~accepted).sum() < self.top:
            raise InputError(
                "Too few images of the gallery are wrong for it, so nothing could fail."
            )
        text = f"keeps {wanted} among its {self.top} nearest"
        text = f"stays nearest to {wanted}" if self.top == 1 else text
        return [_Among(text, gallery.vectors, gallery=gallery, accepted=accepted, itself=itself)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        own = [claim for claim in claims if isinstance(claim, _Among)]
        accepted = torch.stack([claim.accepted for claim in own])
        itself = torch.stack([claim.itself for claim in own])
        similarities = F.normalize(outputs, dim=1) @ own[0].reference.T
        right = similarities.masked_fill(~accepted | itself, _NEVER).amax(1)
        rival = similarities.masked_fill(accepted, _NEVER).topk(self.top).values[:, -1]
        return Assessment((right - rival).detach() - _TIE, right - rival, right.detach())

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert isinstance(claim, _Among)
        gallery, similarities = claim.gallery, claim.reference @ F.normalize(output, dim=0)
        count = min(max(_TOP, self.top), int((~claim.itself).sum()))
        values, rows = (
            x.tolist() for x in similarities.masked_fill(claim.itself, _NEVER).topk(count)
        )
        top = tuple(
            ClassScore(
                label=gallery.ids[row],
                probability=round(value, 6),
                expected=bool(claim.accepted[row]),
            )
            for row, value in zip(rows, values, strict=True)
        )
        label = gallery.labels[rows[0]] if self._by_label(gallery) else None
        name = top[0].label
        if label and label not in name:
            name = f"{label}: {name}"
        return Answer(
            text=f"nearest {name} ({values[0]:.2f})", label=label or top[0].label, top=top
        )

    def _by_label(self, gallery: Gallery) -> bool:
        return self.by == "label" or (self.by is None and bool(gallery.rows))
