"""Changes that must not matter."""

from gapsight.changes.background import Background
from gapsight.changes.base import Change
from gapsight.changes.compose import Compose
from gapsight.changes.geometry import Rotation, Scale, Shear, Shift
from gapsight.changes.hue import Hue
from gapsight.changes.inpaint import Inpaint
from gapsight.changes.lens import Dirt, Drops, Glare
from gapsight.changes.lighting import Lighting, Night, Shadow
from gapsight.changes.optics import Blur, LowResolution, MotionBlur
from gapsight.changes.overlay import Overlay, Transplant
from gapsight.changes.patch import Patch
from gapsight.changes.pixels import Pixels
from gapsight.changes.repaint import Repaint
from gapsight.changes.sensor import Jpeg, Noise
from gapsight.changes.simulator import Simulator
from gapsight.changes.text import Text
from gapsight.changes.tone import Tone
from gapsight.changes.warp import Warp
from gapsight.changes.weather import Fog, Rain, Snow
from gapsight.changes.wrap import Texture, Wrap
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

__all__ = [
    "Background",
    "Blur",
    "Change",
    "Compose",
    "Dirt",
    "Drops",
    "Fog",
    "Glare",
    "Hue",
    "Inpaint",
    "Jpeg",
    "Lighting",
    "LowResolution",
    "MotionBlur",
    "Night",
    "Noise",
    "Overlay",
    "Params",
    "Patch",
    "Pixels",
    "Rain",
    "Range",
    "Repaint",
    "Rotation",
    "Scale",
    "Scene",
    "Shadow",
    "Shear",
    "Shift",
    "Simulator",
    "Snow",
    "Space",
    "Text",
    "Texture",
    "Tone",
    "Transplant",
    "Warp",
    "Wrap",
]
