"""A training set in which every class has each cue as often."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gapsight.core.errors import InputError, suggest
from gapsight.core.hashing import digest
from gapsight.core.sample import Sample, Unreadable
from gapsight.cues.versions import StatedCue, Version, Versions
from gapsight.data import load_data
from gapsight.data.listing import some_of
from gapsight.data.png import write_png
from gapsight.models.modes import plain_autograd
from gapsight.report.exports.carriers import Carrier
from gapsight.runner import Suite
from gapsight.runner.context import RunContext
from gapsight.runner.execute import prepare
from gapsight.runner.suite_cues import marked_invalid, stated_cues, without_rightly_used
from gapsight.workflows.export.classes import classes_named, folders_for
from gapsight.workflows.export.manifest import BalancedImage


@dataclass(frozen=True)
class BalancedSet:
    model: str
    data: str
    images: Sequence[BalancedImage]
    carriers: Sequence[Carrier]
    notes: Sequence[str]


def balanced_set(suite: Suite, checks: Sequence[str], data: Any, folder: Path) -> BalancedSet:
    """Draws the images into `folder`, with some more that the balance leaves out.

    `data` takes the place of the suite's, and `checks` keeps it to the cues that they are about.
    """
    stated, notes = without_rightly_used(suite)
    ids = {check.name: check.cue.id for check in stated if check.cue}
    if not ids:
        raise InputError(
            "No check of the suite states a `cue`. To export gaps, name the folder of a run."
        )
    for name in checks:
        if name not in ids:
            raise InputError(f"The suite has no check '{name}' of a cue. {suggest(name, ids)}")
    wanted = {ids[name] for name in checks or ids}
    given = suite if data is None else suite.model_copy(update={"data": load_data(data)})
    context = prepare(given, folder)
    invalid = marked_invalid(suite) if data is None else {}
    chosen = [check for check in stated if ids.get(check.name) in wanted]
    cues, model = stated_cues(suite, chosen, context, invalid), context.model
    labels = dict.fromkeys(str(one) for one in context.data.row_labels() if one is not None)
    folders = folders_for(list(labels), model.labels)
    drawn, carriers, photos = [], [], Counter[str]()
    with plain_autograd():
        for sample in _labelled(context, notes):
            label, versions = str(sample.label), Versions(cues, sample, model, suite.seed, "export")
            numbers = classes_named(label, model.labels)
            photos[label] += 1
            carriers += [
                Carrier(cue, sample.id, label, context.data.name)
                for cue in _shown(cues, versions.original)
            ]
            for version in _versions(cues, versions):
                file = f"{folders[label]}/{_folder_of(version)}/{sample.stem}.png"
                write_png(folder / file, version.image, sample.levels)
                drawn.append(
                    BalancedImage(
                        file=file,
                        sample=sample.id,
                        label=label,
                        class_number=numbers[0] if len(numbers) == 1 else None,
                        cues=_shown(cues, version),
                        edited=version.edited,
                    )
                )
    if not drawn:
        raise InputError(f"{context.data.name} has no labelled photo to balance. Give labels.")
    images = _evened(drawn, photos)
    if len(images) < len(drawn):
        notes.append(
            f"Left out, to keep the balance: {len(drawn) - len(images):,}. Some photos cannot be "
            "had both with and without a cue; blur, for one, cannot be undone."
        )
    if any(cue.candidate.family == "part" for cue in cues):
        notes.append("The outlines of parts are model-labelled.")
    return BalancedSet(model.name, context.data.name, images, carriers, notes)


def _labelled(context: RunContext, notes: list[str]) -> Iterator[Sample]:
    left_out = defaultdict(list)
    for row in range(len(context.data)):
        (entry,) = context.data.read(range(row, row + 1), context.model.preprocessing.input_side)
        if isinstance(entry, Unreadable):
            left_out["unreadable"].append(entry.sample)
        elif entry.label is None:
            left_out["unlabelled"].append(entry.id)
        else:
            yield context.model.adapt(entry)
    notes += [f"Left out, as {why}: {some_of(samples)}." for why, samples in left_out.items()]


def _versions(cues: Sequence[StatedCue], versions: Versions) -> list[Version]:
    """With all cues, and with none; and, where some cannot be taken out, with only those."""
    lasting = tuple(not cue.removing for cue in cues)
    wishes = dict.fromkeys([(True,) * len(cues), (False,) * len(cues), lasting])
    made = ((wish, versions.having(dict(enumerate(wish)))) for wish in wishes)
    return [version for wish, version in made if version.has == wish]


def _shown(cues: Sequence[StatedCue], version: Version) -> tuple[str, ...]:
    return tuple(cue.id for cue, has in zip(cues, version.has, strict=True) if has)


def _folder_of(version: Version) -> str:
    return "with" if all(version.has) else "with-some" if any(version.has) else "without"


def _evened(images: Sequence[BalancedImage], photos: Counter[str]) -> list[BalancedImage]:
    """For each set of cues, the same share of every class's photos."""
    groups = defaultdict(list)
    for image in sorted(images, key=lambda one: digest(one.sample)):
        groups[image.cues, image.label].append(image)
    kept = []
    for (shown, label), members in groups.items():
        share = min(len(groups.get((shown, other), ())) / count for other, count in photos.items())
        kept += members[: round(share * photos[label])]
    return sorted(kept, key=lambda image: image.file)
