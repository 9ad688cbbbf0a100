"""A classifier's gaps, each in the folder of its class."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from gapsight.checks.invariance.results import Finding
from gapsight.core.errors import InputError
from gapsight.core.hashing import digest
from gapsight.data.listing import folded
from gapsight.models.imagenet import labels_named
from gapsight.models.labels import Labels
from gapsight.workflows.export.choosing import Chosen
from gapsight.workflows.export.manifest import MANIFEST_FILE, Gap

# What some file system refuses or alters, and what a listing of images passes over.
_UNSAFE = re.compile(
    r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$|^$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)'
    rf"|^(__macosx|@eadir|thumbs\.db|desktop\.ini|cues\.csv|{re.escape(MANIFEST_FILE)})$",
    re.IGNORECASE,
)
_LONGEST_NAME = 200


def in_class_folders(chosen: Sequence[Chosen], names: Sequence[str]) -> tuple[list[Gap], list[str]]:
    """The gaps with their labels, and notes. `names` are those of the model's classes."""
    labels = labels_named(list(names))
    numbers = [_class_of(one.finding, labels) for one in chosen]
    texts = [
        labels.spelling(number) if one.finding.label is None else one.finding.label
        for one, number in zip(chosen, numbers, strict=True)
    ]
    folders = folders_for(list(dict.fromkeys(texts)), labels)
    gaps = [
        Gap(
            file=f"{folders[text]}/{one.name}",
            labelling="model-labelled" if one.finding.label is None else "data",
            label=text,
            class_number=number,
            **one.provenance(),
        )
        for one, text, number in zip(chosen, texts, numbers, strict=True)
    ]
    notes = [
        f"The label '{label}' cannot name a folder, so its images are in '{folder}'."
        for label, folder in folders.items()
        if label != folder
    ]
    if bare := sum(one.finding.label is None for one in chosen):
        notes.append(
            f"Without a label in the data, and so model-labelled by the answer on the unchanged "
            f"image: {bare:,}."
        )
    return gaps, notes


def _class_of(finding: Finding, labels: Labels) -> int:
    """The label's class; else the expected class that the unchanged image made likeliest."""
    named = classes_named(finding.label, labels)
    if len(named) == 1:
        return named[0]
    among = named or list(finding.classes or range(len(labels)))
    top = finding.before.answer.top if finding.before else ()
    return next((k for entry in top for k in among if labels.name(k) == entry.label), among[0])


def classes_named(label: str | None, labels: Labels) -> list[int]:
    with suppress(InputError):
        return [] if label is None else labels.find(label)
    return []


def folders_for(texts: Sequence[str], labels: Labels) -> Mapping[str, str]:
    spellings = Counter(map(folded, texts))
    folders = {}
    for text in texts:
        short = len(text.encode(errors="replace")) <= _LONGEST_NAME
        named = classes_named(text, labels)
        if short and not _UNSAFE.search(text) and spellings[folded(text)] == 1:
            folders[text] = text
        elif len(named) == 1 and classes_named(str(named[0]), labels) == named:
            folders[text] = str(named[0])  # Which `load_data` reads as the same class.
        else:
            plain = re.sub(r"[^\w-]+", "_", text)[:40]
            folders[text] = f"{plain}-{digest(text)[:8]}"
    return folders
