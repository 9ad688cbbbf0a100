"""Changes that must not matter."""

from gapsight.changes.base import Change
from gapsight.changes.hue import Hue
from gapsight.changes.pixels import Pixels
from gapsight.changes.repaint import Repaint
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

__all__ = ["Change", "Hue", "Params", "Pixels", "Range", "Repaint", "Scene", "Space"]
