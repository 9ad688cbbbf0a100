"""Regions: the part of an image that may change."""

from gapsight.regions.algebra import Intersection, Outside, Union
from gapsight.regions.annotated import Mask
from gapsight.regions.base import MissingRegion, Region
from gapsight.regions.colour import Colour
from gapsight.regions.edges import Grow, Shrink, Soft
from gapsight.regions.foreground import Foreground
from gapsight.regions.objects import Objects
from gapsight.regions.part import Part
from gapsight.regions.shapes import Box, Polygon

__all__ = [
    "Box",
    "Colour",
    "Foreground",
    "Grow",
    "Intersection",
    "Mask",
    "MissingRegion",
    "Objects",
    "Outside",
    "Part",
    "Polygon",
    "Region",
    "Shrink",
    "Soft",
    "Union",
]
