"""Compare the region `foreground` with known masks: python benchmarks/foreground.py

It needs GAPSIGHT_REFERENCE_DATA.
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import torch

import gapsight as gs
from gapsight.regions import Foreground, Mask, MissingRegion, Objects
from gapsight.workflows.demo import lay_out


def compare(name, data, known, wanted=lambda mask: True):
    scores, seconds, total = [], [], 0
    for row in range(len(data)):
        (sample,) = data.read([row])
        try:
            if not wanted(theirs := known.mask(sample) > 0.5):
                continue
        except MissingRegion:
            continue
        total, start = total + 1, time.process_time()
        try:
            ours = Foreground().mask(sample) > 0
        except MissingRegion:
            continue
        seconds.append(time.process_time() - start)
        both = float((ours & theirs).sum())
        scores.append((both / float((ours | theirs).sum()), both / float(theirs.sum())))
    overlap, covered = map(mean, zip(*scores, strict=True))
    print(
        f"{name}: found in {len(scores)} of {total}, IoU {overlap:.2f}, covers {covered:.0%}, "
        f"{median(seconds):.2f} s of CPU a photo"
    )


def main(reference, demo):
    torch.set_num_threads(1)
    lay_out(demo)
    for name, photos, masks in (
        ("demo", demo / "photos", demo / "masks/subject"),
        ("cars' paint", reference / "cars/photos", reference / "cars/paint"),
    ):
        compare(name, gs.load_data(photos, masks={"known": masks}), Mask(name="known"))
    coco = gs.load_data(reference / "coco/images", coco=reference / "coco/instances.json")
    compare("COCO, large objects", coco, Objects(), lambda mask: mask.float().mean() >= 0.15)
    compare("COCO, small objects", coco, Objects(), lambda mask: mask.float().mean() < 0.15)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(os.environ["GAPSIGHT_REFERENCE_DATA"]), Path(scratch))
