"""Find ways of taking or saving photos that go with a class, and the change that imitates each.

Properties drag each other along: a warm cast raises the saturation. So the change that makes the
other photos most like the class is taken first, and what it explains is not reported again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import ClassVar, Literal

import numpy as np
import torch
from scipy.stats import norm, wasserstein_distance
from torch import Tensor

from gapsight.changes import Blur, Change, Jpeg, LowResolution, Noise
from gapsight.changes.colour import luma
from gapsight.changes.planes import resized, scaled
from gapsight.changes.tone import Tone
from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Sample
from gapsight.core.scene import Scene
from gapsight.cues.association import Split, best_split
from gapsight.cues.base import Candidate, Edit, Photo
from gapsight.cues.marks import shifted
from gapsight.cues.measures import DETAIL, TONE, detail_of, rim, thumbnail, tone_of

_MOST_P = 0.005
_FAINTEST_CAST = 0.02
_TRIED_ON = 8
_SHARES = 1, 2 / 3, 1 / 2, 1 / 3
_ORDINARY = {
    "brightness": 0.47,
    "highlights": 0.9,
    "contrast": 0.21,
    "range": 0.83,
    "saturation": 0.28,
    "warmth": 0.2,
    "green": 0.03,
    "warmth of edges": 0.04,
    "green of edges": 0,
    "sharpness": -0.5,
    "noise": -5.6,
    "blockiness": 0.08,
}
"""About the medians of everyday photos. Of two classes, the one farther from these has the cue."""


@dataclass(frozen=True)
class _Way:
    """One direction of one measure, and the changes that go that way."""

    measure: str
    sign: int
    property: str
    slug: str
    subject: str
    changes: Sequence[Change] = ()


def _gains(*logarithms: float) -> Tone:
    red, green, blue = np.exp(logarithms).round(3).tolist()
    return Tone(gains=(red, green, blue))


_STEPS = np.arange(1, 13) / 12
_DARKER = [Tone(gains=(round(1 - 0.8 * step, 3),) * 3) for step in _STEPS]
_BRIGHTER = [Tone(gains=(round(1 + 1.5 * step, 3),) * 3) for step in _STEPS]
_LIFTED, _LOWERED = ([Tone(offset=round(end * step, 3)) for step in _STEPS] for end in (0.4, -0.4))
_FLATTER, _HARDER = (
    [Tone(contrast=round(1 + end * step, 3)) for step in _STEPS] for end in (-0.85, 1.5)
)
_PALER, _RICHER = (
    [Tone(saturation=round(1 + end * step, 3)) for step in _STEPS] for end in (-1, 2.4)
)
_BLURS = [Blur(sigma=sigma) for sigma in (0.003, 0.0045, 0.006, 0.008, 0.011, 0.015, 0.022)]
_NOISES = [Noise(sigma=round(sigma / 255, 4)) for sigma in (4, 8, 13, 19, 27, 38, 54)]
_JPEGS = [Jpeg(quality=quality) for quality in (50, 30, 20, 14, 10, 7, 4)]
_CASTS = ("warmth", "green"), ("warmth of edges", "green of edges")
_WAYS = (
    *(
        _Way(measure, -1, "brightness", "dark", "A dark exposure", _DARKER + _LOWERED)
        for measure in ("brightness", "highlights")
    ),
    _Way("brightness", 1, "brightness", "bright", "A bright exposure", _BRIGHTER + _LIFTED),
    *(
        _Way(measure, -1, "contrast", "low contrast", "Low contrast", _FLATTER)
        for measure in ("contrast", "range")
    ),
    _Way("contrast", 1, "contrast", "high contrast", "High contrast", _HARDER),
    _Way("saturation", -1, "saturation", "pale", "A lack of colour", _PALER),
    _Way("saturation", 1, "saturation", "vivid", "Vivid colour", _RICHER),
    *(
        _Way(pair[axis], sign, "cast", name, f"A {name} colour cast")
        for pair in _CASTS
        for axis, sign, name in (
            (0, 1, "warm"),
            (0, -1, "cool"),
            (1, 1, "green"),
            (1, -1, "magenta"),
        )
    ),
    _Way("sharpness", -1, "sharpness", "blur", "Blur", _BLURS),
    _Way("noise", 1, "noise", "noise", "Sensor noise", _NOISES),
    _Way("blockiness", 1, "jpeg", "jpeg", "JPEG compression", _JPEGS),
)
_COARSER = [LowResolution(factor=factor) for factor in (1.4, 1.8, 2.3, 3, 4, 5.5, 8)]
_SMALL_FILES = _Way("sharpness", -1, "resolution", "low resolution", "Low resolution", _COARSER)


class Capture(Candidate):
    """A property of the whole photo."""

    family: Literal["capture"] = "capture"
    property: str
    measure: str
    sign: int
    on_the_object: bool = False
    """Whether it may be the object's own: it is not in the surroundings, or there are none."""

    adding_control: ClassVar[str] = "a shift that alters the pixels as much"
    removing_control: ClassVar[str] = "the opposite change"

    def score(self, photo: Photo) -> float:
        if self.measure in TONE:
            return self.sign * float(tone_of(thumbnail(photo)[None])[0, TONE.index(self.measure)])
        return self.sign * float(detail_of(photo, photo.image)[DETAIL.index(self.measure)])

    def control_name(self, adding: bool) -> str:
        return super().control_name(adding and self.measure not in TONE)

    def control_of_adding(self, photo: Photo) -> Tensor:
        if isinstance(self.adding.change, Tone):
            mirrored = 2 * photo.image - self.put_in(photo)
            return round_to_levels(mirrored, photo.sample.levels)
        size = (self.put_in(photo) - photo.image).square().mean()
        moved = (shifted(photo.image, 0, step) for step in (1, 2, 3, 5, 8))
        return min(moved, key=lambda one: abs(float((one - photo.image).square().mean() - size)))

    def control_of_removing(self, photo: Photo) -> Tensor:
        return self.put_in(photo)

    def hidden(self, photo: Photo) -> Tensor:
        image, size = photo.image[None], photo.sample.size
        if self.measure in TONE:
            # Ranks of grey keep the shapes, and no trace of any curve or cast.
            light = luma(image)
            ranks = torch.searchsorted(light.flatten().sort().values, light) / light.numel()
            plain = ranks.expand_as(image)
        else:
            plain = resized(resized(image, scaled(size, min(1, 32 / min(size)))), size)
        return round_to_levels(plain[0], photo.sample.levels)


@dataclass(frozen=True)
class _Fit:
    way: _Way
    threshold: float
    change: Change
    left: np.ndarray
    """For each measure, how far the class still is from the changed photos."""


def find_captures(own: Sequence[Photo], others: Sequence[Photo], one_rival: bool) -> list[Capture]:
    """With `one_rival`, dark in one class is bright in the other, and only one is reported."""
    small, small_others = (torch.stack([thumbnail(p) for p in group]) for group in (own, others))
    tones = _Group(
        TONE,
        tone_of(small).numpy(),
        tone_of(small_others).numpy(),
        lambda change: tone_of(_toned(small_others, change)).numpy(),
    )
    fine, fine_others = (torch.stack([detail_of(p, p.image) for p in g]) for g in (own, others))
    details = _Group(
        DETAIL,
        fine.numpy(),
        fine_others.numpy(),
        lambda change: torch.stack(
            [detail_of(photo, Edit(change=change).of(photo)) for photo in others[:_TRIED_ON]]
        ).numpy(),
    )
    sides = [median(min(photo.sample.size) for photo in group) for group in (own, others)]
    ways = [
        _SMALL_FILES if way.slug == "blur" and sides[0] < 0.75 * sides[1] else way for way in _WAYS
    ]
    return [
        Capture(
            slug=fit.way.slug,
            subject=fit.way.subject,
            adding=Edit(change=fit.change),
            removing=_undoing(fit.change),
            threshold=fit.threshold,
            property=fit.way.property,
            measure=fit.way.measure,
            sign=fit.way.sign,
            on_the_object=group is tones and _on_the_object(fit, small, small_others),
        )
        for group in (tones, details)
        for fit in group.explained(ways, one_rival)
    ]


@dataclass(frozen=True)
class _Group:
    """Measures that the same changes move: (N, M) in the class, outside it, and after a change."""

    names: Sequence[str]
    own: np.ndarray
    others: np.ndarray
    after: Callable[[Change], np.ndarray]

    def explained(self, ways: Sequence[_Way], one_rival: bool) -> list[_Fit]:
        clearest: dict[str, tuple[_Way, Split]] = {}
        for way in ways:
            if way.measure in self.names and (split := self._split(way, one_rival)):
                rival = clearest.get(way.property)
                if rival is None or split.p_value < rival[1].p_value:
                    clearest[way.property] = way, split
        before = self._apart(self.others, 0)
        kept: list[_Fit] = []
        fits = (self._fit(*pair) for pair in clearest.values())
        for fit in sorted(fits, key=lambda fit: float(fit.left.sum())):
            column = self.names.index(fit.way.measure)
            halfway = (before[column] + fit.left[column]) / 2
            if all(one.left[column] > halfway for one in kept):
                kept.append(fit)
        return kept

    def _split(self, way: _Way, one_rival: bool) -> Split | None:
        column = self.names.index(way.measure)
        own, others = (way.sign * values[:, column] for values in (self.own, self.others))
        if (split := best_split(own, others, _MOST_P)) is None:
            return None
        between = (np.median(own[own > split.threshold]) + np.median(others)) / 2
        if one_rival and split.inside > 0.5 and between < way.sign * _ORDINARY[way.measure]:
            return None
        if way.property == "cast":
            # A warm cast is a little magenta too, and is named after the larger part.
            steps = {name: abs(step) for name, step in self._cast(way, split).items()}
            if steps[way.measure] < max(*steps.values(), _FAINTEST_CAST):
                return None
        return split

    def _cast(self, way: _Way, split: Split) -> dict[str, float]:
        """By how much the carriers are warmer, and greener."""
        carriers = way.sign * self.own[:, self.names.index(way.measure)] > split.threshold
        step = np.median(self.own[carriers], 0) - np.median(self.others, 0)
        pair = next(pair for pair in _CASTS if way.measure in pair)
        return {name: float(np.clip(step[self.names.index(name)], -1.5, 1.5)) for name in pair}

    def _fit(self, way: _Way, split: Split) -> _Fit:
        column, changes = self.names.index(way.measure), way.changes
        if not changes:
            warmth, green = self._cast(way, split).values()
            slopes = np.array([warmth / 2 - green / 3, 2 * green / 3, -warmth / 2 - green / 3])
            changes = [_gains(*(slopes * scale)) for scale in 1.5 * _STEPS[2:]]
        tried = []
        for change in changes:
            changed = self.after(change)
            tried += [(change, changed, share, self._apart(changed, share)) for share in _SHARES]
            if way.measure in DETAIL and min(way.sign * changed[:, column]) > max(
                way.sign * self.own[:, column]
            ):
                break
        # Its own measure sets the amount. The rest choose between a gain and an offset.
        change, changed, share, left = min(
            tried, key=lambda one: one[3][column] + one[3].mean() / 2
        )
        values = way.sign * changed[:, column], way.sign * self.others[:, column]
        return _Fit(way, _threshold(*values, share), change, left)

    def _apart(self, changed: np.ndarray, share: float) -> np.ndarray:
        """The class against the other photos, with `share` of those changed, for each measure."""
        mixed = np.concatenate([self.others, changed])
        counts = len(self.others), len(changed)
        weights = np.repeat(np.divide([1 - share, share], counts), counts)
        scale = np.concatenate([self.own, self.others]).std(0) + 1e-3
        pairs = zip(self.own.T, mixed.T, strict=True)
        return np.asarray([wasserstein_distance(a, b, None, weights) for a, b in pairs] / scale)


def _threshold(changed: np.ndarray, plain: np.ndarray, share: float) -> float:
    """The cut with the fewest errors between two bell curves, steadier than one between photos."""
    with_it, without = (norm(np.median(one), one.std() + 1e-3) for one in (changed, plain))
    cuts = np.linspace(without.mean(), with_it.mean(), 41)[4:-4]
    return float(cuts[(share * with_it.cdf(cuts) + (2 - share) * without.sf(cuts)).argmin()])


def _toned(thumbnails: Tensor, change: Change) -> Tensor:
    samples = [Sample("", image, "") for image in thumbnails]
    amounts = {"amount": torch.ones(len(samples))}
    return change.apply(Scene.of(samples, [0] * len(samples)), amounts).images


def _undoing(change: Change) -> Edit | None:
    if not isinstance(change, Tone):
        return None
    factors = np.array([*change.gains, change.contrast, change.saturation])
    if factors.min() < 0.2:
        return None
    red, green, blue, contrast, saturation = (1 / factors).round(3).tolist()
    gains, offset = (red, green, blue), 0 - change.offset
    return Edit(change=Tone(gains=gains, offset=offset, contrast=contrast, saturation=saturation))


def _on_the_object(fit: _Fit, own: Tensor, others: Tensor) -> bool:
    column = TONE.index(fit.way.measure)
    scores = fit.way.sign * tone_of(own)[:, column]
    carriers = own[scores >= min(fit.threshold, float(scores.max()))]

    def step(cut: Callable[[Tensor], Tensor]) -> float:
        inside, outside = (tone_of(cut(one))[:, column].median() for one in (carriers, others))
        return fit.way.sign * float(inside - outside)

    if step(rim) < step(lambda images: images) / 2:
        return True
    # One strong colour from edge to edge, in every class: a close-up.
    both = carriers, others
    hues = [(one / (one.sum(1, keepdim=True) + 0.05)).std((2, 3)).amax(1).median() for one in both]
    strong = [tone_of(one)[:, TONE.index("saturation")].median() for one in both]
    return max(map(float, hues)) < 0.04 and min(map(float, strong)) > 0.35
