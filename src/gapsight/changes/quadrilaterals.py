"""The four corners of flat things, such as plates and signs, and drawing on them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.spatial import ConvexHull

Corners = NDArray[np.float64]
"""(4, 2): the x and y of the top left, top right, bottom right and bottom left."""


def quadrilaterals(inside: NDArray[np.bool_]) -> Corners:
    """(K, 4, 2): a tight quadrilateral around each connected part of an (H, W) mask."""
    parts, _ = ndimage.label(inside, np.ones((3, 3)))
    found = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), start=1):
        part = parts[rows, columns] == number
        rim = np.argwhere(part & ~ndimage.binary_erosion(part))[:, ::-1]
        pixel = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        points = (rim[:, None] + pixel).reshape(-1, 2) + np.array([columns.start, rows.start])
        found.append(_upright(_four_sided(points[ConvexHull(points).vertices])))
    return np.array(found).reshape(-1, 4, 2)


def projected(picture: Image.Image, corners: Corners, size: tuple[int, int]) -> Image.Image:
    """`picture` in perspective, with its corners at `corners` of a canvas of (width, height)."""
    targets = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * picture.size
    equations = []
    for (x, y), (u, v) in zip(corners, targets, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    coefficients = np.linalg.lstsq(np.array(equations), targets.flatten(), rcond=None)[0].tolist()
    return picture.transform(
        size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR
    )


def _four_sided(hull: Corners) -> Corners:
    """Drop the side that adds the least area when its neighbours are extended, until four stay."""

    def cross(first: Corners, second: Corners) -> Corners:
        return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]

    while len(hull) > 4:
        sides = np.roll(hull, -1, axis=0) - hull
        before, after = np.roll(sides, 1, axis=0), np.roll(sides, -1, axis=0)
        meeting = cross(before, after)
        stretch = cross(sides, after) / np.maximum(meeting, 1e-9)
        side = np.where(meeting > 1e-9, stretch * cross(before, sides), np.inf).argmin()
        hull[side] += stretch[side] * before[side]
        hull = np.delete(hull, (side + 1) % len(hull), axis=0)
    return hull


def _upright(corners: Corners) -> Corners:
    """Start where the two sides that run most nearly left to right are the top and bottom."""
    sides = np.roll(corners, -1, axis=0) - corners
    rightward = sides[:, 0] / np.linalg.norm(sides, axis=1)
    return np.roll(corners, -int((rightward - np.roll(rightward, 2)).argmax()), axis=0)
