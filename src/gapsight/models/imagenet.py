"""ImageNet's classes, and the everyday groups that it lacks."""

from functools import cache

from gapsight.models.coco import with_groups
from gapsight.models.labels import Labels

_CARS = [407, 436, 468, 511, 609, 627, 656, 661, 751, 817]
_TRUCKS = [555, 569, 675, 717, 734, 864, 867]
_BUSES = [654, 779, 874]
_MOTORCYCLES = [665, 670]
_OTHER_MOTOR_VEHICLES = [408, 561, 573, 575, 586, 595, 757, 802, 803, 847, 866]
# Vietz et al. accept these for a car: mirror, wheel, grille and "passenger car".
_TAKEN_FOR_CARS = [475, 479, 581, 705]

GROUPS = {
    "car": _CARS,
    "truck": _TRUCKS,
    "bus": _BUSES,
    "motorcycle": _MOTORCYCLES,
    "vehicle": [*_CARS, *_TRUCKS, *_BUSES, *_MOTORCYCLES, *_OTHER_MOTOR_VEHICLES, *_TAKEN_FOR_CARS],
    "bicycle": [444, 671],
    "dog": [*range(151, 269)],
    "cat": [*range(281, 286)],
    "bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
    "fish": [*range(7), *range(389, 398)],
    "snake": [*range(52, 69)],
    "insect": [*range(300, 327)],
    "animal": [*range(398)],
}


@cache
def imagenet_labels() -> Labels:
    """The 1,000 classes, each known by its WordNet id and all of its synonyms."""
    from timm.data.imagenet_info import ImageNetInfo

    info = ImageNetInfo("imagenet-1k")
    described = [info.index_to_description(index) for index in range(1000)]
    return Labels(
        names=[text.split(",")[0] for text in described],
        aliases=[
            [info.index_to_label_name(index), text, *text.split(",")]
            for index, text in enumerate(described)
        ],
        groups=GROUPS,
    )


def labels_named(names: list[str]) -> Labels:
    """Labels with these names; ImageNet's own, groups and all, if that is what they are."""
    if len(names) == 1000:
        known = imagenet_labels()
        # Publishers spell a few classes in their own ways.
        if sum(index in known.candidates(name) for index, name in enumerate(names)) > 950:
            return known
    return with_groups(names)
