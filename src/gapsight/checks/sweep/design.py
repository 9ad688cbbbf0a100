"""Which pictures a sweep makes, and from what."""

from dataclasses import replace

from gapsight.checks.sweep import corruptions
from gapsight.checks.sweep.scoring import LeftOut
from gapsight.checks.sweep.series import Series, Source
from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Sample
from gapsight.core.spec import Spec
from gapsight.models import Model
from gapsight.regions.base import MissingRegion, Region


class Design(Spec):
    """All that decides a sweep's pictures."""

    series: dict[str, Series]
    levels: int
    draws: int
    region: Region | None
    seed: int

    @property
    def shares(self) -> list[float]:
        return [level / self.levels for level in range(1, self.levels + 1)]

    @property
    def corrupts(self) -> bool:
        return any(isinstance(one, corruptions.Corruption) for one in self.series.values())

    def model_for(self, model: Model) -> Model:
        """The model that takes the pictures."""
        return corruptions.taking_views(model) if self._of_views(model) else model

    def source(self, model: Model, sample: Sample) -> Source:
        sample = replace(sample, image=round_to_levels(sample.image, sample.levels))
        if self._of_views(model):
            sample = corruptions.view_of(model, sample)
        if self.corrupts and (reason := corruptions.unfit(sample)):
            raise LeftOut(reason)
        try:
            mask = self.region.mask(sample) if self.region else None
        except MissingRegion as missing:
            raise LeftOut(str(missing)) from None
        if mask is not None and not mask.any():
            raise LeftOut("The region is empty.")
        return Source(sample, mask, self.seed)

    def _of_views(self, model: Model) -> bool:
        return self.corrupts and corruptions.corrupts_the_view(model)
