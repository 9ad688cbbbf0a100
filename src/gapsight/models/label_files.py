"""The `labels` of a model: a list of names in the model's order, or a file of them."""

import json
from pathlib import Path

from gapsight.core.errors import InputError
from gapsight.core.text import read_text
from gapsight.models.coco import coco_labels
from gapsight.models.imagenet import imagenet_labels, labels_named
from gapsight.models.labels import Labels

BUILT_IN = ("imagenet", "coco", "coco91")


def read_labels(stated: str | Path | tuple[str, ...]) -> Labels:
    if isinstance(stated, str):
        return imagenet_labels() if stated == "imagenet" else coco_labels(gaps=stated == "coco91")
    if isinstance(stated, tuple):
        return labels_named(list(stated))
    text = read_text(stated)
    if stated.suffix.lower() == ".json":
        return labels_named(_from_json(text, stated))
    return labels_named([line.strip() for line in text.splitlines() if line.strip()])


def _from_json(text: str, file: Path) -> list[str]:
    try:
        names = json.loads(text)
        if isinstance(names, dict):
            names = [names[str(index)] for index in range(len(names))]
        return [str(name) for name in names]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{file} is no list of labels. Write a JSON list of names, or map 0, 1, ... to names."
        ) from None
