"""Make a mask for each image of a folder."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import torch
from PIL import Image

from gapsight.core.errors import InputError
from gapsight.core.hashing import digest, digest_path
from gapsight.core.output_folder import guard_output
from gapsight.core.sample import Sample
from gapsight.data.images import read_image
from gapsight.data.listing import Listing, folded, list_images, name_of
from gapsight.data.masks import read_mask
from gapsight.data.pairing import pair_masks
from gapsight.models.features import DINO
from gapsight.runner.progress import Progress
from gapsight.workflows.masks.files import recipe_of, write_mask, write_preview
from gapsight.workflows.masks.labellers import FINDER, OUTLINER, Labellers
from gapsight.workflows.masks.prompts import Request

PREVIEWS = "previews"
_INPUT_SIDE = 512  # Large photos are then reduced to the 1024 pixels that SAM takes.


@dataclass
class Outcome:
    """The images, by what became of each."""

    made: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


class MaskMaker:
    def __init__(self, images: Path, out: Path, request: Request, overwrite: bool = False) -> None:
        self._listing = listing = list_images(images, leave_out=[out])
        # Any file of the folder may be replaced. Edited masks are told apart one by one.
        guard_output(out, ["."], is_ours=Path.is_dir, inputs=[listing.root])
        self._out, self._request, self._overwrite = out, request, overwrite
        self._uses = Counter(folded(image.with_suffix("").as_posix()) for image in listing.images)
        self._there = _existing_masks(listing, out)

    def make(self, labellers: Labellers, progress: Progress, limit: int | None = None) -> Outcome:
        if self._request.classes:
            labellers.require_known(self._request.classes)
        outcome = Outcome(skipped=list(map(name_of, self._listing.skipped)))
        images = self._listing.images[:limit]
        progress.start("Outlining", len(images))
        for image, there in zip(images, self._there, strict=False):
            self._make_one(image, there, labellers, outcome)
            progress.advance(1)
        return outcome

    def _make_one(
        self, image: PurePath, there: Path | None, labellers: Labellers, outcome: Outcome
    ) -> None:
        name, source, request = name_of(image), self._listing.root / image, self._request
        mask, preview = self._files_of(image)
        try:
            sample = read_image(source, name, _INPUT_SIDE)
            full_size = sample.full_size or sample.size
            prompts = request.marked(full_size, sample.size)
        except InputError as error:
            outcome.failed[name] = str(error)
            return
        picture = _picture(sample)
        recipe = digest(digest_path(source), request, FINDER, OUTLINER)
        present = {file: recipe_of(file) for file in (there, mask) if file and file.exists()}
        there = next((file for file in present if present[file] is None), there)
        if there and not self._overwrite and (earlier := present.get(there, "")) in (None, recipe):
            (outcome.current if earlier else outcome.edited).append(name)
            if not earlier or not preview.exists():
                with suppress(InputError):  # A run says what is wrong with the mask.
                    inside = read_mask(there, full_size, sample.size).numpy() > 0.5
                    write_preview(
                        preview, picture, inside, (), "model-labelled" if earlier else "edited"
                    )
            return
        if request.classes:
            prompts = labellers.find(picture, request.classes, request.score)
        if request.foreground:
            likelihood, maker = labellers.foreground(picture), DINO
        else:
            likelihood = labellers.outline(picture, prompts) if prompts else None
            maker = f"{FINDER} and {OUTLINER}" if request.classes else OUTLINER
        if likelihood is None or not (inside := likelihood > 0.5).any():
            for stale in (mask, preview):  # They would answer another request.
                stale.unlink(missing_ok=True)
            outcome.empty.append(name)
            return
        write_preview(preview, picture, inside, prompts, "model-labelled")
        write_mask(mask, likelihood, full_size, recipe, maker)
        outcome.made.append(name)

    def _files_of(self, image: PurePath) -> tuple[Path, Path]:
        stem = image.with_suffix("")
        stem = stem if self._uses[folded(stem.as_posix())] == 1 else image
        return self._out / f"{stem}.png", self._out / PREVIEWS / f"{stem}.preview.jpg"


def _existing_masks(listing: Listing, out: Path) -> list[Path | None]:
    """The masks that a suite would read from `out`."""
    try:
        return pair_masks(listing, out)
    except InputError:
        return [None] * len(listing.images)


def _picture(sample: Sample) -> Image.Image:
    """Deep images are stretched to their own range, as they may use little of the 16 bits."""
    image = sample.image
    if sample.levels > 255 and image.max() > image.min():
        image = (image - image.min()) / (image.max() - image.min())
    pixels = (image * 255).round().to(torch.uint8).expand(3, -1, -1).permute(1, 2, 0)
    return Image.fromarray(pixels.contiguous().numpy())
