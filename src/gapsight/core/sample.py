"""One image and what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

Label = str | int

Ignore = Literal["difficult", "excluded", "crowd", "dont_care"]
"""Why an annotation need not be found, and which detections are then neither right nor wrong.

difficult  Pascal VOC's flag: all of its class that overlap it enough, and more than any other.
excluded   Beyond KITTI's level of difficulty: one of its class that finds no other object.
crowd      COCO's `iscrowd`: all of its class that lie mostly inside it, and find no other object.
dont_care  KITTI's `DontCare`: as a crowd, but for every class. It marks an area, and no object.
"""


@dataclass(frozen=True, slots=True)
class Annotation:
    """An object in an image. `mask` is (H, W) in [0, 1], where its outline is known."""

    label: str
    box: Box
    mask: Tensor | None = None
    ignore: Ignore | None = None
    resembles: str | None = None
    """Another class that it may be taken for without penalty, as KITTI's vans for cars."""


@dataclass(frozen=True, slots=True)
class Sample:
    """An upright image, float32 (C, H, W) in [0, 1] with one or three channels.

    Masks are float32 (H, W) in [0, 1]. They and the boxes fit `image`, reduced or not.
    """

    id: str
    image: Tensor
    stem: str
    """A relative path without suffix, unique in its data set, to name files made from it."""
    label: Label | None = None
    masks: Mapping[str, Tensor] = field(default_factory=dict)
    objects: tuple[Annotation, ...] = ()
    levels: int = 255
    """The greatest pixel value when it is saved: 255 or 65535."""
    full_size: tuple[int, int] | None = None
    """The height and width of the file, where `image` is a reduced copy."""
    notes: tuple[str, ...] = ()
    negative: bool = False
    """Whether its annotations say that it holds no object."""
    least_height: float = 0
    """A lower detection is never a false one, as in KITTI. In the pixels of `image`."""

    @property
    def annotated(self) -> bool:
        """Whether `objects` is the truth. Without a usable annotation file, nothing is known."""
        return bool(self.objects) or self.negative

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[-2], self.image.shape[-1]


@dataclass(frozen=True, slots=True)
class Downscaled(Sample):
    """A small copy that a search works on, in place of an image of `source_size`."""

    source_size: tuple[int, int] = (0, 0)


def source_size(sample: Sample) -> tuple[int, int]:
    """The size of the image that a change is meant for."""
    return sample.source_size if isinstance(sample, Downscaled) else sample.size


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A sample that could not be read. It is named and counted, and the run goes on."""

    sample: str
    reason: str
    passing: bool = False
    """Whether the cause may be gone at the next try, as a lack of memory is. Never cache these."""
