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
    return _labels(_synsets(1000), GROUPS)


@cache
def imagenet_of(count: int) -> Labels | None:
    """The ImageNet that has this many classes, if there is one."""
    if count == 1000:
        return imagenet_labels()
    # The groups list only the 1,000 classes. Here they would lack members, and give false gaps.
    return _labels(synsets, {}) if (synsets := _synsets(count)) else None


def labels_named(names: list[str]) -> Labels:
    """Labels with these names, and with ImageNet's ids, synonyms and groups if they are its."""
    if len(names) < 1000:
        return with_groups(names)
    # TensorFlow's models have a class for the background first.
    skipped = int(len(names) == 1001)
    known = imagenet_of(len(names) - skipped)
    if known is None:
        return with_groups(names)
    # Publishers spell a few classes in their own ways.
    alike = sum(index in known.candidates(name) for index, name in enumerate(names[skipped:]))
    if alike <= 0.95 * len(known):
        return with_groups(names)
    if len(names) == 1000:
        return known
    groups = {name: [k + skipped for k in members] for name, members in known.groups.items()}
    return Labels(names, [()] * skipped + list(known.aliases), groups)


def _synsets(count: int) -> list[tuple[str, str]]:
    """The WordNet id and the synonyms of each class."""
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    if (subset := infer_imagenet_subset({"num_classes": count})) is None:
        return []
    info = ImageNetInfo(subset)
    return [(info.index_to_label_name(k), info.index_to_description(k)) for k in range(count)]


def _labels(synsets: list[tuple[str, str]], groups: dict[str, list[int]]) -> Labels:
    names = [text.split(",")[0] for _, text in synsets]
    return Labels(names, [[wordnet, text, *text.split(",")] for wordnet, text in synsets], groups)
