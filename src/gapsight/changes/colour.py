"""Colour arithmetic that changes share. Images are (N, C, H, W); hues are in degrees."""

import torch
from torch import Tensor

_LUMA = (0.299, 0.587, 0.114)
_HUE_NAMES = {
    15: "red",
    45: "orange",
    70: "yellow",
    160: "green",
    200: "turquoise",
    255: "blue",
    290: "purple",
    340: "pink",
    361: "red",
}


def per_image(values: Tensor) -> Tensor:
    """(N,) values as (N, 1, 1, 1)."""
    return values.view(-1, 1, 1, 1)


def luma(images: Tensor) -> Tensor:
    """Perceived brightness, (N, 1, H, W)."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    return torch.add(red * _LUMA[0], green, alpha=_LUMA[1]).add(blue, alpha=_LUMA[2])


def like(colours: Tensor, images: Tensor) -> Tensor:
    """RGB `colours`, made grey if `images` are."""
    return luma(colours) if images.shape[1] == 1 else colours


def extremes(images: Tensor) -> tuple[Tensor, Tensor]:
    """The least and the greatest channel of each pixel."""
    return images.amin(1, keepdim=True), images.amax(1, keepdim=True)


def hue_of(images: Tensor) -> Tensor:
    """The hue of RGB images, (N, 1, H, W) from -60 to 300."""
    red, green, blue = images.split(1, dim=1)
    least, greatest = extremes(images)
    chroma = (greatest - least).clamp(min=1e-6)
    sixths = torch.where(green == greatest, blue - red + 2 * chroma, red - green + 4 * chroma)
    return torch.where(red == greatest, green - blue, sixths) / chroma * 60


def pure_colour(hue: Tensor) -> Tensor:
    """The fully saturated RGB colour of (N, 1, H, W) hues."""
    turns = hue / 360 - hue.new_tensor([0, 1 / 3, 2 / 3]).view(3, 1, 1)
    return (2 - 6 * (turns - turns.detach().round()).abs()).clamp(0, 1)


def from_hsl(hue: Tensor, saturation: Tensor, lightness: Tensor) -> Tensor:
    chroma = saturation * (1 - (2 * lightness - 1).abs())
    return torch.addcmul(lightness, chroma, pure_colour(hue) - 0.5)


def mean_colour(images: Tensor, weights: Tensor) -> Tensor:
    """(N, C, 1, 1): the mean of each image under (N, 1, H, W) weights."""
    total = images.flatten(2) @ weights.flatten(2).mT
    return total[..., None] / weights.sum((2, 3), keepdim=True).clamp(min=1e-6)


def colour_name(hue: float, saturation: float, lightness: float) -> str:
    """An everyday name, such as `dark blue`."""
    shade = "dark " if lightness < 0.33 else "light " if lightness > 0.62 else ""
    if saturation < 0.1 or not 0.06 < lightness < 0.94:
        return "black" if lightness < 0.15 else "white" if lightness > 0.85 else f"{shade}grey"
    name = next(name for below, name in _HUE_NAMES.items() if hue % 360 < below)
    if shade == "dark " and name in ("orange", "yellow"):
        return "brown" if name == "orange" else "olive"
    return f"{shade}{'greyish ' if saturation < 0.25 else ''}{name}"
