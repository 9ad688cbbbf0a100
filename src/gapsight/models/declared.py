"""What a model file's declared input shape says about how to feed it."""

from collections.abc import Sequence

from gapsight.core.errors import InputError
from gapsight.models.preprocessing import Preprocessing

_CHANNEL_COUNTS = (1, 3)


def read_shape(name: str, shape: Sequence[object]) -> tuple[Preprocessing, int | None]:
    """The preprocessing that fits `shape`, and its batch size if that is fixed."""
    sides = [side if isinstance(side, int) and side > 0 else None for side in shape]
    shown = " × ".join(str(side or "any") for side in sides)
    if len(sides) != 4:
        raise InputError(
            f"{name} takes an input of {shown}, which is no batch of images. Export it with four "
            "axes, or wrap it in a Python function."
        )
    batch, *image = sides
    last = image[0] not in _CHANNEL_COUNTS and image[2] in _CHANNEL_COUNTS
    channels, height, width = (image[2], *image[:2]) if last else image
    if channels not in (*_CHANNEL_COUNTS, None):
        raise InputError(
            f"{name} takes an input of {shown}, and images have one channel or three. Wrap it in "
            "a Python function that adds the others."
        )
    size = (height, width) if height and width else None
    return Preprocessing(resize=size, channels=channels, channels_last=last, guessed=True), batch
