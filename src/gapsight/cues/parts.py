"""Find parts that move about, such as snow or a ruler, by clustering DINOv2's patches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes import Inpaint, Transplant
from gapsight.changes.planes import resized, scaled
from gapsight.core.fields import SuitePath
from gapsight.cues.association import Split, best_split
from gapsight.cues.base import Candidate, Edit, Photo, write_cut_out
from gapsight.cues.meaning import names_a_thing
from gapsight.cues.witness import Role, testify
from gapsight.regions.part import Clusters, Part, tokens_of

_CLUSTERS = 32
_DIMENSIONS = 64
_MOST_P = 0.003
_ALIKE = 0.35
"""The cosine above which two clusters are one part: snow above the animal, and snow below."""
_MOST_PARTS = 4
_DONORS = 8
_DONOR_SIDE = 256
_COMPACT = 0.2
_TRIED_ON = 6


class FoundPart(Candidate):
    """Patches that look alike, wherever in the photo they are."""

    family: Literal["part"] = "part"
    clusters: SuitePath
    control: Edit
    role: Role
    reason: str

    adding_control: ClassVar[str] = "the same shapes cut from other photos"
    removing_control: ClassVar[str] = "its replacement by the same from another photo"

    def score(self, photo: Photo) -> float:
        clusters = Clusters.load(self.clusters)
        return _share(clusters, photo.image)

    def footprint(self, photo: Photo) -> Tensor:
        return Part(file=self.clusters).mask(photo.sample)

    def control_of_adding(self, photo: Photo) -> Tensor:
        return self.control.of(photo)

    def control_of_removing(self, photo: Photo) -> Tensor:
        return self.adding.of(photo, self.take_out(photo))


def find_parts(
    own: Sequence[Photo],
    others: Sequence[Photo],
    class_name: str,
    known: Sequence[Candidate],
    known_of_others: Sequence[Candidate],
    folder: Path,
) -> list[FoundPart]:
    """The parts that go with the `own` photos, less those that are a `known` cue over again."""
    photos = sorted([*own, *others], key=lambda photo: photo.sample.id)
    everything = _clustered(torch.stack([tokens_of(photo.image) for photo in photos]))
    inside, outside = (_areas(everything, group) for group in (own, others))
    found = []
    for members in _merged(everything, inside, outside):
        areas = inside[:, members].sum(1), outside[:, members].sum(1)
        if split := best_split(*areas, _MOST_P):
            found.append((split, replace(everything, in_part=members)))
    parts: list[FoundPart] = []
    for split, clusters in sorted(found, key=lambda pair: pair[0].p_value):
        carriers = [p for p in own if _share(clusters, p.image) > split.threshold]
        if len(parts) < _MOST_PARTS and not (
            any(_shown(clusters, split, cue, others) > 0.6 for cue in known)
            or any(_shown(clusters, split, cue, carriers) < 0.2 for cue in known_of_others)
        ):
            place = folder / str(len(parts) + 1)
            parts.append(_described(clusters, split, carriers, photos, class_name, place))
    return parts


def _clustered(tokens: Tensor) -> Clusters:
    from sklearn.cluster import KMeans

    mean = tokens.mean((0, 1, 2))
    units = F.normalize(tokens - mean, dim=-1).flatten(0, 2)
    reduced = units @ torch.linalg.eigh(units.T @ units).eigenvectors[:, -_DIMENSIONS:]
    means = KMeans(_CLUSTERS, n_init=2, max_iter=30, random_state=0)
    groups = torch.from_numpy(means.fit_predict(F.normalize(reduced, dim=1).numpy())).long()
    members = F.one_hot(groups, _CLUSTERS).float()
    # An object seldom touches the top or the sides of its photo. It often stands on the bottom.
    rim = torch.ones(tokens.shape[:3])
    rim[:, 1:, 1:-1] = 0
    at_rim = rim.flatten() @ members / members.sum(0).clamp(min=1)
    none = torch.zeros(_CLUSTERS, dtype=torch.bool)
    return Clusters(mean, F.normalize(members.T @ units, dim=1), none, at_rim < 0.6 * rim.mean())


def _areas(clusters: Clusters, photos: Sequence[Photo]) -> Tensor:
    """(N, K): the share of each photo that each cluster has."""
    tokens = torch.stack([tokens_of(photo.image) for photo in photos]).flatten(1, 2)
    nearest = ((tokens - clusters.mean) @ clusters.centres.T).argmax(2)
    return F.one_hot(nearest, _CLUSTERS).float().mean(1)


def _share(clusters: Clusters, image: Tensor) -> float:
    return float((clusters.lead(image, clusters.in_part) > 0).float().mean())


def _merged(clusters: Clusters, inside: Tensor, outside: Tensor) -> list[Tensor]:
    """(K,) masks: the clusters that are mostly in the class, joined where they look alike."""
    from scipy.cluster.hierarchy import fcluster, linkage

    chosen = (inside.mean(0) > 3 * outside.mean(0)).nonzero()[:, 0]
    groups = np.ones(len(chosen))
    if len(chosen) > 1:
        tree = linkage(clusters.centres[chosen].numpy(), "average", "cosine")
        groups = fcluster(tree, 1 - _ALIKE, "distance")
    # Background and object stay apart however alike they are: white fur is no snow.
    groups = 2 * groups + clusters.in_object[chosen].numpy()
    every = torch.arange(_CLUSTERS)
    return [torch.isin(every, chosen[groups == group]) for group in np.unique(groups)]


def _shown(clusters: Clusters, split: Split, cue: Candidate, photos: Sequence[Photo]) -> float:
    """The share of photos that show the part once `cue` is put in."""
    shares = [_share(clusters, cue.put_in(photo)) for photo in photos[:_TRIED_ON]]
    return float(np.mean(np.greater(shares, split.threshold))) / max(split.inside, 0.5)


def _described(
    clusters: Clusters,
    split: Split,
    carriers: Sequence[Photo],
    photos: Sequence[Photo],
    class_name: str,
    folder: Path,
) -> FoundPart:
    file = folder / "part.safetensors"
    clusters.save(file)
    # Clear and large, so that a donor holds the part and little else.
    donors = sorted(
        carriers, key=lambda p: -float(clusters.lead(p.image, clusters.in_part).clamp(min=0).sum())
    )[:_DONORS]
    masks = [clusters.mask(photo.image, clusters.in_part) for photo in donors]
    without = [photo for photo in photos if _share(clusters, photo.image) <= split.threshold]
    for number, (photo, mask) in enumerate(zip(donors, masks, strict=True)):
        size = scaled(photo.sample.size, min(1, _DONOR_SIDE / min(photo.sample.size)))
        shape = resized(mask[None, None], size)[0, 0]
        rivals = without[number::_DONORS] or without
        for name, source in (("donors", photo), ("controls", _emptiest(clusters, rivals, shape))):
            colours = resized(source.image[None], size)[0]
            write_cut_out(folder / name / f"{number + 1}.png", colours, shape)
    images = [photo.image for photo in donors[:4]]
    said = testify(images, masks[:4], class_name, names_a_thing(class_name))
    compact = float(np.median([mask.mean() for mask in masks])) < _COMPACT

    def pasting(name: str) -> Edit:
        change = Transplant(
            donors=folder / name, place="original", relative_to="image", keep_off=compact
        )
        return Edit(change=change, region=Part(file=file, where="off the object"))

    return FoundPart(
        slug=said.name.removeprefix("a ").removeprefix("an "),
        subject=said.name[0].upper() + said.name[1:],
        adding=pasting("donors"),
        control=pasting("controls"),
        removing=Edit(change=Inpaint(), region=Part(file=file)),
        threshold=split.threshold,
        clusters=file,
        role=said.role,
        reason=said.reason,
    )


def _emptiest(clusters: Clusters, photos: Sequence[Photo], shape: Tensor) -> Photo:
    """The photo that has the least of its object within `shape`."""

    def hidden(photo: Photo) -> float:
        objects = clusters.lead(photo.image, clusters.in_object) > 0
        return float(resized(shape[None, None], (len(objects), len(objects)))[0, 0][objects].sum())

    return min(photos, key=hidden)
