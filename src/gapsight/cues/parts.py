"""Find parts that move about, such as snow or a ruler, by clustering DINOv2's patches."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes import Inpaint, Transplant
from gapsight.changes.filling import filled
from gapsight.changes.planes import resized, scaled
from gapsight.core.fields import SuitePath
from gapsight.cues.association import Split, best_split
from gapsight.cues.base import Candidate, Edit, Photo, write_cut_out
from gapsight.cues.witness import Role, Testimony, Witness
from gapsight.regions.part import LEAST_LIKENESS, Clusters, Part, tokens_of

_CLUSTERS, _RARE_CLUSTERS = 24, 6
_ONE_PECULIAR_IN = 16
_DIMENSIONS = 64
_MOST_P = 0.003
_LEAST_PECULIARITY = 0.1
_ALIKE = 0.3
"""The cosine above which two clusters are one part: snow above the animal, and snow below."""
_MOST_PARTS = 4
_DONORS, _LAYERS = 6, 3
_DONOR_SIDE = 256
_SMALLEST, _COMPACT = 0.02, 0.2
_TRIED_ON = 4


class FoundPart(Candidate):
    """Patches that look alike, wherever in the photo they are."""

    family: Literal["part"] = "part"
    clusters: SuitePath
    control: Edit
    role: Role
    reason: str

    adding_control: ClassVar[str] = "the same shapes cut from other photos"
    removing_control: ClassVar[str] = "another photo's put in its place"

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
    tokens = [torch.stack([tokens_of(photo.image) for photo in group]) for group in (own, others)]
    everything, peculiarity = _clustered(*tokens)
    inside, outside = (
        _members(F.normalize(one - everything.mean, dim=-1), everything.centres).mean((1, 2))
        for one in tokens
    )
    found = []
    for members in _merged(everything, peculiarity, inside.mean(0) > 3 * outside.mean(0)):
        clusters = replace(everything, in_part=members)
        if split := best_split(inside[:, members].sum(1), outside[:, members].sum(1), _MOST_P):
            found.append((split, clusters))
    if not found:
        return []
    witness = Witness([photo.image for photo in own], class_name)
    named: dict[str, tuple[Split, Clusters, Testimony]] = {}
    for split, clusters in _in_turns(found)[:_MOST_PARTS]:
        carriers = _carriers(clusters, split, own)
        if _too_small(clusters, carriers) or (
            any(_shown(clusters, split, cue, others) > 0.6 for cue in known)
            or any(_shown(clusters, split, cue, carriers) < 0.2 for cue in known_of_others)
        ):
            continue
        images = [photo.image for photo in carriers[:4]]
        masks = [clusters.mask(image, clusters.in_part) for image in images]
        said = witness.testify(images, masks, _in_the_middle(clusters))
        # Snow in sun and snow in shade are one cue, and the object needs only one card.
        key = "" if said.role == "object" else said.name
        if key in named:
            members = clusters.in_part | named[key][1].in_part
            if both := best_split(inside[:, members].sum(1), outside[:, members].sum(1), _MOST_P):
                said = said if said.role == "unknown" else named[key][2]
                named[key] = both, replace(clusters, in_part=members), said
        else:
            named[key] = split, clusters, said
    return [
        _described(*one, own, others, folder / str(number))
        for number, one in enumerate(named.values(), 1)
    ]


def _carriers(clusters: Clusters, split: Split, photos: Sequence[Photo]) -> list[Photo]:
    """The clearest and largest first, so that a donor holds the part and little else."""
    having = [photo for photo in photos if _share(clusters, photo.image) > split.threshold]
    return sorted(
        having, key=lambda p: -float(clusters.lead(p.image, clusters.in_part).relu().sum())
    )


def _in_turns(pairs: Sequence[tuple[Split, Clusters]]) -> list[tuple[Split, Clusters]]:
    """Those around the middle and those in it, lest an object's parts crowd out the rest."""
    sides = ([pair for pair in pairs if _in_the_middle(pair[1]) == so] for so in (False, True))
    return [pair for turn in zip_longest(*sides) for pair in turn if pair]


def _in_the_middle(clusters: Clusters) -> bool:
    return bool(clusters.in_object[clusters.in_part].all())


def _clustered(own: Tensor, others: Tensor) -> tuple[Clusters, Tensor]:
    """From the (N, 12, 12, 384) tokens of a class and of the others, and how peculiar each is."""
    tokens = torch.cat([own, others])
    mean = tokens.mean((0, 1, 2))
    units = F.normalize(tokens - mean, dim=-1).flatten(0, 2)
    axes = torch.linalg.eigh(units.T @ units).eigenvectors[:, -_DIMENSIONS:]
    reduced = F.normalize(units @ axes, dim=1)
    # A small thing in a few photos would get no cluster of its own among all patches.
    peculiar = _peculiarity(reduced.view(len(tokens), -1, _DIMENSIONS), len(own))
    rare = peculiar.topk(len(peculiar) // _ONE_PECULIAR_IN).indices
    centres = torch.cat(
        [_centres(units, reduced, _CLUSTERS), _centres(units[rare], reduced[rare], _RARE_CLUSTERS)]
    )
    members = _members(units, centres)
    # An object seldom touches the top or the sides of its photo. It often stands on the bottom.
    rim = torch.ones(tokens.shape[:3])
    rim[:, 1:, 1:-1] = 0
    at_rim = rim.flatten() @ members / members.sum(0).clamp(min=1)
    none = torch.zeros(len(centres), dtype=torch.bool)
    mine = members[: len(peculiar)]
    clusters = Clusters(mean, centres, none, at_rim < 0.6 * rim.mean())
    return clusters, peculiar @ mine / mine.sum(0).clamp(min=1)


def _peculiarity(patches: Tensor, own: int) -> Tensor:
    """How much better each patch of the first `own` photos is matched in them than in the rest."""
    found = []
    for row, photo in enumerate(patches[:own]):
        best = (patches @ photo.T).amax(1)
        best[row] = -1
        inside, outside = (one.topk(min(3, len(one)), 0).values for one in (best[:own], best[own:]))
        found.append(inside.mean(0) - outside.mean(0))
    return torch.cat(found)


def _centres(units: Tensor, reduced: Tensor, count: int) -> Tensor:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Plain photos.
        groups = KMeans(count, n_init=1, max_iter=25, random_state=0).fit_predict(reduced.numpy())
    return F.normalize(F.one_hot(torch.from_numpy(groups).long(), count).float().T @ units, dim=1)


def _members(units: Tensor, centres: Tensor) -> Tensor:
    """(..., K): 1 for the cluster of each patch, if it has one."""
    nearest = (units @ centres.T).max(-1)
    return (
        F.one_hot(nearest.indices, len(centres))
        * (nearest.values > LEAST_LIKENESS)[..., None].float()
    )


def _share(clusters: Clusters, image: Tensor) -> float:
    return float((clusters.lead(image, clusters.in_part) > 0).float().mean())


def _merged(clusters: Clusters, peculiarity: Tensor, typical: Tensor) -> Iterator[Tensor]:
    """(K,) masks of the `typical` clusters, joined where alike. The most peculiar come first."""
    left = typical & (peculiarity > _LEAST_PECULIARITY)
    while left.any():
        seed = int(peculiarity.masked_fill(~left, -1).argmax())
        # Object and background join only if they are very alike: white fur is no snow.
        least = _ALIKE * (1 + (clusters.in_object != clusters.in_object[seed]) / 2)
        alike = left & (clusters.centres @ clusters.centres[seed] > least)
        alike[seed] = True
        # A loose cluster that merely took the part's patches in would bring all else along.
        yield alike & (peculiarity > peculiarity[seed] / 2)
        left = left & ~alike


def _too_small(clusters: Clusters, carriers: Sequence[Photo]) -> bool:
    return not carriers or np.median([_share(clusters, p.image) for p in carriers]) < _SMALLEST


def _shown(clusters: Clusters, split: Split, cue: Candidate, photos: Sequence[Photo]) -> float:
    """The share of photos that show the part once `cue` is put in."""
    shares = [_share(clusters, cue.put_in(photo)) for photo in photos[:_TRIED_ON]]
    return float(np.mean(np.greater(shares, split.threshold))) / max(split.inside, 0.5)


def _described(
    split: Split,
    clusters: Clusters,
    said: Testimony,
    own: Sequence[Photo],
    others: Sequence[Photo],
    folder: Path,
) -> FoundPart:
    file = folder / "part.safetensors"
    clusters.save(file)
    carriers = _carriers(clusters, split, own)
    compact = np.median([_share(clusters, p.image) for p in carriers[:_DONORS]]) < _COMPACT
    without = [p for p in (*own, *others) if _share(clusters, p.image) <= split.threshold]
    # A background has a hole where its photo's object was. Those of other photos fill most of it.
    layers = 1 if compact or said.role == "object" else _LAYERS
    for number, photo in enumerate(carriers[:_DONORS]):
        size = scaled(photo.sample.size, min(1, _DONOR_SIDE / min(photo.sample.size)))
        colours, shape = _layered(clusters, (carriers * layers)[number : number + layers], size)
        write_cut_out(folder / f"donors/{number + 1}.png", colours, shape)
        plain = _emptiest(clusters, without[number::_DONORS] or without, shape).image
        objects = clusters.mask(plain, clusters.in_object)
        plain = resized(filled(plain[None], objects[None, None]), size)[0]
        write_cut_out(folder / f"controls/{number + 1}.png", plain, shape)

    def pasting(name: str) -> Edit:
        change = Transplant(
            donors=folder / name, place="original", relative_to="image", keep_off=bool(compact)
        )
        where = "off the object's middle" if compact else "off the object"
        return Edit(change=change, region=Part.model_validate({"file": file, "where": where}))

    return FoundPart(
        slug="itself" if said.role == "object" else re.sub("^an? ", "", said.name),
        subject=said.name[0].upper() + said.name[1:],
        adding=pasting("donors"),
        control=pasting("controls"),
        removing=Edit(change=Inpaint(), region=Part(file=file)),
        threshold=split.threshold,
        clusters=file,
        role=said.role,
        reason=said.reason,
    )


def _layered(
    clusters: Clusters, photos: Sequence[Photo], size: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """The colours and opacity of the photos' parts, the first on top."""
    colours, shape = torch.zeros(3, *size), torch.zeros(size)
    for photo in reversed(photos):
        least = 0.3 if len(photos) == 1 else 0.7  # A background must not bring the object's rim.
        mask = clusters.mask(photo.image, clusters.in_part, least)
        mask = resized(mask[None, None], size)[0, 0]
        colours = colours.lerp(resized(photo.image[None], size)[0].expand(3, -1, -1), mask)
        shape = shape.lerp(torch.ones(size), mask)
    colours = colours / shape.clamp(min=0.01)
    shape[size[0] // 2, size[1] // 2] *= shape.min() < 1  # `transplant` wants a cut-out.
    return colours, shape


def _emptiest(clusters: Clusters, photos: Sequence[Photo], shape: Tensor) -> Photo:
    """The photo that has the least of its object within `shape`."""

    def hidden(photo: Photo) -> float:
        objects = clusters.lead(photo.image, clusters.in_object) > 0
        return float(resized(shape[None, None], (len(objects), len(objects)))[0, 0][objects].sum())

    return min(photos, key=hidden)
