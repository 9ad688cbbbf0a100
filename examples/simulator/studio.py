"""A mug on a table, rendered on the CPU by Mitsuba (pip install mitsuba).

Run this file once to make the sample: the render at the unchanged values.
"""

import math
from pathlib import Path

import mitsuba as mi
import numpy as np
from PIL import Image

mi.set_variant("scalar_rgb")
Transform = mi.ScalarTransform4f

SIZE = 168, 224
FINISHES = {"glossy": 0.05, "matt": 0.5}
HANDLE_BEADS = 40


def towards(azimuth, elevation):
    """A unit vector, for angles in degrees."""
    around, up = math.radians(azimuth), math.radians(elevation)
    return np.array(
        [math.sin(around) * math.cos(up), -math.cos(around) * math.cos(up), math.sin(up)]
    )


def rgb(*values):
    return {"type": "rgb", "value": list(values)}


def mug(finish):
    glaze = {
        "type": "roughplastic",
        "alpha": FINISHES[finish],
        "diffuse_reflectance": rgb(0.08, 0.2, 0.6),
    }
    shapes = {
        "outside": {"type": "cylinder", "p1": [0, 0, 1.15], "radius": 0.5},
        "coffee": {
            "type": "disk",
            "to_world": Transform().translate([0, 0, 0.9]).scale(0.49),
            "bsdf": {"type": "plastic", "diffuse_reflectance": rgb(0.04, 0.015, 0.005)},
        },
        "inside": {
            "type": "cylinder",
            "p1": [0, 0, 1.15],
            "radius": 0.495,
            "flip_normals": True,
            "bsdf": {"type": "plastic", "diffuse_reflectance": rgb(0.85, 0.85, 0.8)},
        },
    }
    for bead, angle in enumerate(np.linspace(-math.pi / 2, math.pi / 2, HANDLE_BEADS)):
        centre = [0.52 + 0.36 * math.cos(angle), 0, 0.6 + 0.34 * math.sin(angle)]
        shapes[f"handle{bead}"] = {"type": "sphere", "center": centre, "radius": 0.07}
    loaded = mi.load_dict(glaze)
    return {name: {"bsdf": loaded, **shape} for name, shape in shapes.items()}


def render(image, azimuth=0, elevation=25, light_azimuth=-40, light=2.5, lamps=1, finish="glossy"):
    """The scene as uint8 (H, W, 3). Of `image`, it needs only the size."""
    height, width = image.shape[-2:]
    target = np.array([0, 0, 0.55])
    camera = Transform().look_at(
        list(target + 4 * towards(azimuth, elevation)), list(target), [0, 0, 1]
    )
    scene = {
        "type": "scene",
        "integrator": {"type": "direct"},
        "sensor": {
            "type": "perspective",
            "fov": 36,
            "to_world": camera,
            "film": {"type": "hdrfilm", "width": width, "height": height},
            "sampler": {"type": "ldsampler", "sample_count": 16},
        },
        "sky": {"type": "constant", "radiance": rgb(0.4, 0.4, 0.4)},
        "table": {
            "type": "disk",
            "to_world": Transform().scale(30),
            "bsdf": {"type": "diffuse", "reflectance": rgb(0.55, 0.42, 0.3)},
        },
        **mug(finish),
    }
    for lamp in range(lamps):
        scene[f"lamp{lamp}"] = {
            "type": "directional",
            "direction": list(-towards(light_azimuth + 360 * lamp / lamps, 45)),
            "irradiance": rgb(*[light / lamps] * 3),
        }
    rendered = mi.render(mi.load_dict(scene, optimize=False), seed=0)
    return np.array(mi.util.convert_to_bitmap(rendered))


if __name__ == "__main__":
    (folder := Path(__file__).parent / "renders").mkdir(exist_ok=True)
    Image.fromarray(render(np.empty(SIZE))).save(folder / "mug.png")
