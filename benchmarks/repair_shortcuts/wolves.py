"""Wolves on snow and huskies on grass, judged on real photos that are the other way round."""

from PIL import Image

from discover.cases import Photos
from discover.real import wolf_model
from repair_shortcuts.measuring import judge_of, refitted
from repair_shortcuts.models import augmented, on_groups

_CLASSES = "husky", "wolf"


def photos_in(folder):
    files = sorted(folder.glob("*/*"))
    images = [Image.open(file).convert("RGB") for file in files]
    return Photos(images, [_CLASSES.index(file.parent.name) for file in files], [])


def measure(root, found):
    """`plain` is the accuracy on `swapped` here. `test` supplies the other two groups."""
    folder = root / "wolves"
    train, test, swapped = (photos_in(folder / name) for name in ("train", "test", "swapped"))
    model = wolf_model(root)
    judge = judge_of([swapped.images, test.images], [swapped.labels, test.labels])
    repaired, rows, passes = refitted(found, {"planted": model}, folder / "train", held_out=0)
    answers = repaired | {
        "planted": model.answers,
        "true groups": on_groups(model, train.images, train.labels, train.labels, rows),
        "planted augmented": augmented(model, train.images, train.labels, passes),
    }
    return {name: judge(own) for name, own in answers.items()}
