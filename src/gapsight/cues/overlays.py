"""Find marks that stand still, and estimate their colours and opacity (after Dekel et al. 2017).

Photos that share a mark agree on the direction of its edges. The place where they agree most seeds
a template, which is then fitted in turns with the set of photos that match it. So a mark in a third
of a class is found, which a median over the class would lose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

import numpy as np
import torch
from safetensors.torch import save_file
from scipy import ndimage
from torch import Tensor

from gapsight.changes import Inpaint, Overlay
from gapsight.changes.filling import filled
from gapsight.changes.planes import resized
from gapsight.changes.words import place
from gapsight.cues.base import Edit, Photo, box_of, write_cut_out
from gapsight.cues.marks import Anchor, Mark, aligned, edges_of, local_mean, shifted

_COARSE_SIDE, _SEARCH_SIDE, _PICTURE_SIDE = 56, 96, 256
_CORNERS = "top left", "top right", "bottom left", "bottom right"
_MOST_MARKS = 3
_FEWEST_CARRIERS = 4
_LEAST_LIKENESS = 0.2
_EXACT = 0.5
"""Photos match a stamped mark better than this, and an object that is merely centred worse."""
_MIRRORED = 0.7
_TURNS = 2
_ESTIMATED_FROM = 20
_LEAST_AGREEMENT = 0.012
_FAINTEST = 0.12


@dataclass(frozen=True)
class _Found:
    anchor: Anchor
    template: Tensor
    carriers: list[int]
    """The clearest first."""
    steps: Tensor
    """How far the mark is from its usual place in each."""
    threshold: float
    likeness: float
    strength: float


def find_marks(own: Sequence[Photo], others: Sequence[Photo], folder: Path) -> list[Mark]:
    """The marks that go with the `own` photos. Each one's files go to a folder in `folder`."""
    photos = [*own, *others]
    short = median_low(min(photo.sample.size) for photo in photos)
    side = min(_SEARCH_SIDE, short)
    found: list[_Found] = []
    for anchor in _anchors(photos):
        edges = edges_of(torch.stack([anchor.canvas(photo, (side, side)) for photo in photos]))
        found += _search(anchor, edges[: len(own)], edges[len(own) :])
    marks: list[Mark] = []
    for one in sorted(found, key=lambda one: -one.strength):
        if len(marks) < _MOST_MARKS and not any(_covers(mark, one, own) for mark in marks):
            carriers = [own[row] for row in one.carriers]
            if mark := _estimated(one, carriers, others, folder / str(len(marks) + 1)):
                marks.append(_named_apart(mark, marks))
    return marks


def _named_apart(mark: Mark, stronger: Sequence[Mark]) -> Mark:
    """A second mark in one corner goes by its centre, in tenths of the view."""
    if all(one.slug != mark.slug for one in stronger):
        return mark
    left, top, right, bottom = mark.box
    slug = f"{mark.slug} x{int(5 * (left + right))} y{int(5 * (top + bottom))}"
    return mark.model_copy(update={"slug": slug})


def coarse_edges(photo: Photo) -> Tensor:
    """Flat, and small enough to take of every class."""
    canvas = Anchor(relative_to="view").canvas(photo, (_COARSE_SIDE, _COARSE_SIDE))
    return edges_of(canvas[None]).flatten()


def most_agreement(coarse: Tensor) -> Tensor:
    """How strongly the `coarse_edges` of some photos hint at a mark."""
    return _agreement(coarse.view(len(coarse), -1, _COARSE_SIDE, _COARSE_SIDE)).max()


def _agreement(edges: Tensor) -> Tensor:
    """(H, W): how alike the edges of any two of the photos are around each pixel, on average."""
    count, window = len(edges), max(3, edges.shape[-1] // 18 * 2 + 1)
    pairs = (edges.sum(0).square() - edges.square().sum(0)).sum(0) / max(1, count * (count - 1))
    return local_mean(pairs[None], window)[0]


def _anchors(photos: Sequence[Photo]) -> list[Anchor]:
    anchors = [Anchor(relative_to="image")]
    sizes = {photo.sample.full_size or photo.sample.size for photo in photos}
    if len({round(height / width, 2) for height, width in sizes}) > 1:
        if any(photo.in_view(photo.image).shape != photo.image.shape for photo in photos):
            anchors.insert(0, Anchor(relative_to="view"))
        else:
            anchors.append(Anchor(relative_to="image", corner="centre"))
        anchors += [Anchor(relative_to="image", corner=corner) for corner in _CORNERS]
    if len({min(size) for size in sizes}) > 1:
        side = min(median_low(min(size) for size in sizes), 4 * _PICTURE_SIDE)
        anchors += [Anchor(relative_to="pixels", corner=one, pixels=side) for one in _CORNERS]
    return anchors


def _search(anchor: Anchor, own: Tensor, others: Tensor) -> Iterator[_Found]:
    side = own.shape[-1]
    free = torch.ones(1, 1, side, side)
    if anchor.corner in _CORNERS:
        # The far sides of a corner's square meet the photo's border in some shapes only.
        near = slice(0, side * 7 // 8), slice(side // 8, side)
        free = torch.zeros_like(free)
        free[..., near["bottom" in anchor.corner], near["right" in anchor.corner]] = 1
    shared = others.mean(0)
    excess = _agreement(own) - 2 * _agreement(others).clamp(min=0)
    for _ in range(_MOST_MARKS):
        row, column = divmod(int((excess * free[0, 0]).argmax()), side)
        if excess[row, column] < _LEAST_AGREEMENT:
            return
        seed = torch.zeros(side, side, dtype=torch.bool)
        seed[row, column] = True
        seed = _grown(seed, max(2, side // 12))
        found = _fitted(anchor, own, others, (own.mean(0) - shared) * free[0], seed, free[0, 0] > 0)
        if found is None:
            return
        yield found
        free = free * ~_grown((found.template != 0).any(0) | seed, side // 12)


def _fitted(
    anchor: Anchor, own: Tensor, others: Tensor, excess: Tensor, seed: Tensor, free: Tensor
) -> _Found | None:
    template, shared = excess * (seed & free), others.mean(0)
    # At first each photo is matched against the rest alone, or noise would match itself.
    mine = own[:, :, seed & free].flatten(1)
    scores = torch.cosine_similarity(mine, template[:, seed & free].flatten() - mine / len(own))
    steps = torch.zeros(len(own), 2, dtype=torch.long)
    for turn in range(_TURNS + 1):
        if not template.any():
            return None
        chance = aligned(others, template, *([] if turn else [0]))[0]
        if turn:
            scores, steps = aligned(own, template)
        usual, clear = chance.median(), scores.topk(_FEWEST_CARRIERS).values[-1]
        threshold = float(max(usual + 4 * (chance - usual).abs().median(), (clear + 2 * usual) / 3))
        members = scores > threshold
        if members.sum() < _FEWEST_CARRIERS:
            return None
        if turn < _TURNS:
            pairs = zip(own[members], steps[members].tolist(), strict=True)
            edges = torch.stack([shifted(one, *step) for one, step in pairs])
            mean = edges.mean(0)
            noise = ((edges - mean).square().sum((0, 1)) / len(edges) / (len(edges) - 1)).sqrt()
            size = (mean - shared).square().sum(0).minimum(mean.square().sum(0)).sqrt()
            steady = (size > (2.2 * noise).clamp(min=0.25)) & free
            template = mean * _with_mirror_images(_near(steady, seed), steady, mean)
    typical = float(scores[members].median())
    if typical < _LEAST_LIKENESS:
        return None
    # A few photos agree on something by chance, and a mark gains with every photo that has it.
    strength = float((template - shared * (template != 0)).square().sum() * members.sum())
    order = scores.argsort(descending=True)[: int(members.sum())].tolist()
    return _Found(anchor, template, order, steps[order], threshold, typical, strength)


def _grown(mask: Tensor, reach: int) -> Tensor:
    return torch.from_numpy(ndimage.maximum_filter(mask.numpy(), 2 * reach + 1))


def _near(steady: Tensor, seed: Tensor) -> Tensor:
    """The pixels that hang together with the seed, over gaps as wide as those between words."""
    pieces, _ = ndimage.label(steady.numpy(), np.ones((3, 3)))
    large = np.bincount(pieces.ravel()) >= max(2, len(steady) // 20)
    steady = steady & torch.from_numpy(large[pieces])
    groups, _ = ndimage.label(_grown(steady, max(1, len(steady) // 16)).numpy())
    return steady & torch.from_numpy(np.isin(groups, groups[(seed & steady).numpy()]))


def _with_mirror_images(held: Tensor, steady: Tensor, edges: Tensor) -> Tensor:
    """Black corners, or bars on both sides, are one mark, however far apart they lie."""
    whole = held
    for axes in (-2,), (-1,), (-2, -1):
        signs = torch.tensor([-1.0 if axis in axes else 1.0 for axis in (-2, -1)])
        mirrored = (edges * held).flip(axes) * signs.repeat_interleave(3)[:, None, None]
        if held.any() and aligned(edges[None], mirrored)[0] > _MIRRORED:
            whole = whole | _near(steady, _grown(held.flip(axes), 2))
    return whole


def _covers(mark: Mark, found: _Found, own: Sequence[Photo]) -> bool:
    """Whether `found` is that mark again, seen from another anchor."""
    held, shares = (found.template != 0).any(0), []
    for photo in (own[row] for row in found.carriers[:5]):
        ink = found.anchor.cut(photo, mark.footprint(photo)[None])
        near = _grown(resized(ink[None], (len(held), len(held)))[0, 0] > 0, len(held) // 12)
        shares.append(float(near[held].float().mean()))
    return max(shares) > 0.5


def _estimated(
    found: _Found, carriers: Sequence[Photo], others: Sequence[Photo], folder: Path
) -> Mark | None:
    anchor = found.anchor
    height, width = anchor.cut(carriers[0], carriers[0].image).shape[1:]
    shrink = min(1, _PICTURE_SIDE / min(height, width))
    size = round(height * shrink), round(width * shrink)
    steps = (found.steps * torch.tensor(size) / found.template.shape[1]).round().long().tolist()
    # Photos that match poorly are those that this anchor fits least, and would blur the estimate.
    count = max(
        min(len(carriers), _ESTIMATED_FROM // 2), min(len(carriers) * 2 // 3, _ESTIMATED_FROM)
    )
    pairs = zip(carriers[:count], steps, strict=False)
    centre, spread = _centre_and_spread(
        [shifted(anchor.canvas(p, size), *step) for p, step in pairs]
    )
    _, usual = _centre_and_spread([anchor.canvas(photo, size) for photo in others[:count]])
    outline = resized(_grown((found.template != 0).any(0), 1).float()[None, None], size)[0, 0] > 0.3
    area = _area(outline, (spread + 0.01) / (usual + 0.01))
    colours, opacity = _unblended(centre, spread, area)
    if not opacity.any():
        return None
    picture = torch.cat([colours, opacity[None]])
    if anchor.pixels:
        picture = resized(picture[None], (anchor.pixels, anchor.pixels))[0]
    image, template = folder / "mark.png", folder / "edges.safetensors"
    write_cut_out(image, picture[:3], picture[3])
    save_file({"edges": found.template.contiguous()}, template)
    mark = Mark(
        slug="",
        subject="",
        adding=Edit(change=Overlay(image=image, **anchor.placement())),
        removing=Edit(change=Inpaint(image=image, **anchor.placement())),
        threshold=found.threshold,
        anchor=anchor,
        template=template,
        box=(0, 0, 1, 1),
    )
    mark.refresh()
    return _described(mark, carriers[0], found.likeness)


def _centre_and_spread(canvases: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Of each pixel over the photos, trimmed so that a few without the mark do no harm."""
    stack, cut = torch.stack(list(canvases), dim=-1).numpy(), len(canvases) // 6
    centre = np.sort(stack)[..., cut : len(canvases) - cut].mean(-1)
    apart = np.sort(np.abs(stack - centre[..., None]).mean(0))[..., : len(canvases) - cut]
    return torch.from_numpy(centre), torch.from_numpy(apart.mean(-1))


def _area(outline: Tensor, kept: Tensor) -> Tensor:
    """The outline, with what it encloses or borders where the photos have `kept` little spread."""
    area, ratio = outline.numpy().copy(), kept.numpy()
    cells, count = ndimage.label(~area)
    for number in range(1, count + 1):
        cell = cells == number
        if cell.mean() < 0.02 or (cell.mean() < 0.35 and np.median(ratio[cell]) < 0.75):
            area |= cell
    solid = ndimage.binary_propagation(area, mask=area | (ratio < 0.3))
    return torch.from_numpy(ndimage.binary_dilation(solid if solid.mean() < 0.6 else area))


def _unblended(centre: Tensor, spread: Tensor, area: Tensor) -> tuple[Tensor, Tensor]:
    """Colours and opacity. A mark takes from the photos' spread as much as it is opaque."""
    planes = filled(torch.cat([centre, spread[None]])[None], area[None, None])[0]
    behind, usual = planes[:3], planes[3]
    by_spread = 1 - (spread + 0.003) / (usual + 0.003)
    step = centre - behind
    least = torch.where(step > 0, step / (1.001 - behind), -step / (behind + 0.001)).amax(0)
    opacity = by_spread.maximum(least).clamp(0, 1) * area
    opacity = torch.where(opacity > 0.85, 1, opacity * (opacity > _FAINTEST))
    return (behind + step / opacity.clamp(min=_FAINTEST)).clamp(0, 1), opacity


def _described(mark: Mark, clearest: Photo, typical_likeness: float) -> Mark:
    whole = mark.footprint(clearest)
    ink = clearest.in_view(whole)
    seen = bool(ink.any())
    ink = ink if seen else whole
    left, top, right, bottom = box = box_of(ink >= ink.max() / 3) or mark.box
    rows, columns = (slice(side // 5, side - side // 5) for side in ink.shape)
    central = float(ink[rows, columns].sum() / ink.sum().clamp(min=1e-6)) > 0.4
    where = place((left + right) / 2, (top + bottom) / 2)
    slug, subject = where, f"A mark at the {where}"
    if where == "centre" and not central:
        slug, subject = "border", "A mark along the border"
    if not seen:
        subject += ", outside the model's view,"
    solid = float((ink > 0.85).sum() / (ink > 0).sum().clamp(min=1)) > 0.3
    like_an_object = central and (solid or typical_likeness < _EXACT)
    update = {"slug": slug, "subject": subject, "box": box}
    return mark.model_copy(update=update | {"central": central, "like_an_object": like_an_object})
