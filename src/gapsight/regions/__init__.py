"""Regions: the part of an image that may change."""

from gapsight.regions.algebra import Outside
from gapsight.regions.annotated import Mask
from gapsight.regions.base import Region

__all__ = ["Mask", "Outside", "Region"]
