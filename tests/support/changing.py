"""Render one change at stated values."""

import torch
from skimage import data

from gapsight.changes import Change, Scene
from support.small import samples_of


def photo():
    """A real (3, 75, 113) image."""
    return torch.from_numpy(data.chelsea()[::4, ::4]).permute(2, 0, 1) / 255


def as_array(image):
    return (image * 255).round().byte().permute(1, 2, 0).numpy()


def changed(change, image, region=None, *, seed=0, fields=None, frame=None, **values):
    """The scene after `change`. Parameters that are not given stay at "no change"."""
    change = Change.parse(change)
    samples = samples_of(image[None], **fields or {})
    scene = Scene.of(samples, [seed], None if region is None else [region], frame=frame)
    space = change.space(scene)
    params = space.unpack(space.bounds(1, image.device).unchanged)
    assert values.keys() <= params.keys()
    given = {name: torch.as_tensor(value).float()[None] for name, value in values.items()}
    return change.apply(scene, params | given)


def image_after(*arguments, **values):
    return changed(*arguments, **values).images[0]


def words_for(change, **values):
    return Change.parse(change).describe({k: torch.tensor(float(v)) for k, v in values.items()})


def box_mask(size, left, top, right, bottom):
    mask = torch.zeros(size)
    mask[top:bottom, left:right] = 1
    return mask
