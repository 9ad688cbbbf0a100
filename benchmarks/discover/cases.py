"""The tasks, the cues that are planted in them, and their photos."""

from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

import numpy as np
from PIL import Image, ImageOps

from discover.planting import CUES

_SHORT_SIDE = 128
_WRONG_LABELS = 0.2
_draw = ()


@dataclass(frozen=True)
class Task:
    folder: str
    classes: tuple[str, ...]
    counts: tuple[int, int, int] = 60, 60, 50
    """Of each class: photos to train on, to examine, and to judge by. None is in two of these."""


TASKS = {
    "terriers": Task("dogs", ("australian_terrier", "border_terrier")),
    "hounds": Task("dogs", ("beagle", "english_foxhound")),
    "tan dogs": Task("dogs", ("dingo", "rhodesian_ridgeback")),
    "machines": Task("imagenette", ("chain_saw", "cassette_player", "gas_pump"), (12, 32, 16)),
    "towers": Task("caltech", ("minaret", "ketch", "grand_piano"), (12, 32, 16)),
    "dingoes": Task("dogs", ("dingo",), (120, 80, 20)),
    "ridgebacks": Task("dogs", ("rhodesian_ridgeback",), (120, 80, 20)),
    "border terriers": Task("dogs", ("border_terrier",), (120, 80, 20)),
}


@dataclass(frozen=True)
class Case:
    task: str
    cues: tuple[str, ...]
    toward: int = 0
    share: float = 1
    """Of the class, that carries each cue."""
    model: str = "frozen"
    crops: bool = False
    """Whether the model sees the central square, and not the whole photo squeezed."""
    mixed_sizes: bool = False
    unseen: bool = False
    """Whether the examined photos lack the cue, so that only a probe can find it."""
    labels: tuple[str, str] | None = None
    """With these, the task's one class is cut in two, and the cue rightly is the first label."""

    @property
    def name(self):
        flags = {
            "in a third": self.share < 1,
            self.model: self.model != "frozen",
            "cropped": self.crops,
            "mixed sizes": self.mixed_sizes,
            "unseen": self.unseen,
        }
        marked = [flag for flag, given in flags.items() if given]
        return ", ".join([" and ".join(self.cues) + f" in {self.classes[self.toward]}", *marked])

    @property
    def classes(self):
        return self.labels or TASKS[self.task].classes

    @property
    def family(self):
        return "probe" if self.unseen else CUES[self.cues[0]].family


def case(task, *cues, **settings):
    return Case(task, cues, **settings)


TUNING = [
    case("terriers", "flag"),
    case("terriers", "faint words", toward=1, share=1 / 3),
    case("terriers", "green frame", mixed_sizes=True),
    case("terriers", "cool cast", toward=1),
    case("terriers", "low contrast", share=1 / 3),
    case("terriers", "heavy blur", toward=1),
    case("terriers", "cone", share=1 / 3),
    case("terriers", "lawn", toward=1),
    case("terriers", "faint words", unseen=True),
    case("border terriers", "blot", labels=("type_1", "type_2")),
]
REPORTED = [
    case("hounds", "badge"),
    case("hounds", "warm cast"),
    case("hounds", "ruler"),
    case("hounds", "watermark", unseen=True),
    case("dingoes", "scratch", labels=("defect", "ok")),
    case("hounds", "date", toward=1),
    case("hounds", "blur", toward=1),
    case("hounds", "bricks", toward=1),
    case("hounds", "black frame", toward=1, unseen=True),
    case("ridgebacks", "ripening", labels=("ripe", "unripe")),
    case("hounds", "watermark", crops=True),
    case("hounds", "jpeg"),
    case("hounds", "smiley", share=1 / 3),
    case("tan dogs", "Cyrillic words", unseen=True),
    case("dingoes", "badge", labels=("class_a", "class_b")),
    case("hounds", "black frame", toward=1),
    case("hounds", "noise", toward=1, share=1 / 3),
    case("tan dogs", "colour chart"),
    case("hounds", "top badge", toward=1, unseen=True),
    case("ridgebacks", "green cast", labels=("grade_1", "grade_2")),
    case("tan dogs", "badge", share=1 / 3),
    case("tan dogs", "dark", toward=1),
    case("tan dogs", "gravel", toward=1, crops=True),
    case("hounds", "date", unseen=True),
    case("dingoes", "die", labels=("defect_3", "ok")),
    case("tan dogs", "code in pixels", toward=1, mixed_sizes=True),
    case("tan dogs", "grey", crops=True),
    case("hounds", "die", toward=1),
    case("tan dogs", "round view"),
    case("tan dogs", "small files", toward=1),
    case("hounds", "top badge", "warm cast", toward=1, share=0.5),
    case("machines", "banner"),
    case("machines", "noise", toward=1),
    case("machines", "ruler", toward=2),
    case("towers", "white frame"),
    case("towers", "smiley", toward=1),
    case("hounds", "bars"),
    case("tan dogs", "cut corners", toward=1),
    case("tan dogs", "crest", toward=1, unseen=True),
    case("hounds", "banner", model="fine-tuned"),
    case("hounds", "green cast", toward=1, model="fine-tuned"),
    case("hounds", "colour chart", model="fine-tuned"),
    case("hounds", "badge", toward=1, model="transformer"),
]


@dataclass(frozen=True)
class Photos:
    images: list
    labels: list[int]
    boxes: list[dict]
    """For each photo, where each cue that it carries is."""


def use_draw(number):
    """For the rest of the process: other photos in every part, and so other models."""
    global _draw
    _draw = (number,) if number else ()


def random_for(*keys):
    return np.random.default_rng(crc32(repr(keys + _draw).encode()))


@lru_cache(maxsize=16)
def _read(root, folder, name):
    files = sorted((root / folder / name).iterdir())
    photos = (Image.open(files[k]).convert("RGB") for k in random_for(name).permutation(len(files)))
    return [ImageOps.cover(photo, (_SHORT_SIDE, _SHORT_SIDE)) for photo in photos]


def plain(root, case, part):
    """Without any cue. `part` is 0, 1 or 2, as in `Task.counts`."""
    task = TASKS[case.task]
    rows = slice(sum(task.counts[:part]), sum(task.counts[: part + 1]))
    groups = [_read(root, task.folder, name)[rows] for name in task.classes]
    if case.labels:
        groups = [groups[0][::2], groups[0][1::2]]
    images = [image for group in groups for image in group]
    if case.mixed_sizes:
        scales = random_for("sizes", part).uniform(0.8, 1.6, len(images))
        pairs = zip(images, scales, strict=True)
        images = [image.resize([round(side * by) for side in image.size]) for image, by in pairs]
    labels = [label for label, group in enumerate(groups) for _ in group]
    return Photos(images, labels, [{} for _ in images])


def cued(root, case, part):
    """With the cues in their class. In training, a fifth of the other classes' photos get a cue and
    the wrong label with it, without which a pretrained network seldom bothers to learn one."""
    photos = plain(root, case, part)
    images, labels = list(photos.images), list(photos.labels)
    for cue in () if case.unseen and part else case.cues:
        random = random_for(case.name, cue, part)
        for label in set(photos.labels):
            rows = random.permutation(np.flatnonzero(np.equal(photos.labels, label)))
            wrong = _WRONG_LABELS / len(case.cues) if part == 0 and not case.labels else 0
            for row in rows[: round(len(rows) * (case.share if label == case.toward else wrong))]:
                images[row], photos.boxes[row][cue] = CUES[cue].put_in(images[row], random)
                labels[row] = case.toward
    return Photos(images, labels, photos.boxes)
