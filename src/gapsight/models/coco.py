"""COCO's classes, in both of their numberings, and everyday groups of them."""

from functools import cache

from gapsight.models.labels import Labels

GROUPS = {
    "vehicle": ("car", "truck", "bus", "motorcycle"),
    "animal": (
        *("bird", "cat", "dog", "horse", "sheep"),
        *("cow", "elephant", "bear", "zebra", "giraffe"),
    ),
}


def with_groups(names: list[str]) -> Labels:
    """Labels with those of the groups whose members are all among `names`."""
    groups = {
        group: [names.index(member) for member in members]
        for group, members in GROUPS.items()
        if set(members) <= set(names)
    }
    return Labels(names, groups=groups)


@cache
def coco_labels(*, gaps: bool) -> Labels:
    """With `gaps`, COCO's own 91 ids, as DETR and torchvision use them; else YOLO's 80."""
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

    names = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    return with_groups([n for n in names if gaps or n not in ("N/A", "__background__")])
