"""The time of a discovery in bare passes of ResNet-18, and its growth with the number of photos."""

import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import timm
import torch
from PIL import Image, ImageOps

import gapsight as gs
from discover.cases import random_for
from discover.networks import RESNET
from discover.planting import CUES
from discover.real import STOCK

_CLASSES = "beagle", "english_foxhound"


def write_photos(root, folder, count):
    """Beagles with a badge, and foxhounds. Beyond 240 a class, they are other crops of the same."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in _CLASSES:
        files, random = sorted((root / "dogs" / name).iterdir()), random_for(name)
        (folder / name).mkdir(parents=True)
        for number in range(count):
            photo = Image.open(files[number % len(files)]).convert("RGB")
            photo = ImageOps.fit(photo, (224, 224), bleed=0.02 * (number // len(files)))
            if name == _CLASSES[0]:
                photo, _ = CUES["badge"].put_in(photo, random)
            photo.save(folder / name / f"{number}.jpg", quality=92)


def bare_pass():
    """Seconds and CPU seconds for each image, in batches of 16."""
    network, batch = timm.create_model(RESNET, pretrained=True).eval(), torch.rand(16, 3, 224, 224)
    with torch.no_grad():
        network(batch)
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(3):
            network(batch)
    return (time.perf_counter() - wall) / 48, (time.process_time() - cpu) / 48


def measure(photos, out):
    """In a process of its own: loading the three models counts, and so does the report."""
    wall, cpu = time.perf_counter(), time.process_time()
    (check,) = gs.discover(STOCK, photos, out, fresh=True, device="cpu").checks
    times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps(times | {"peak": peak, "passes": check.passes}))


def main(root, out):
    print("| Photos | Seconds | In bare passes | By CPU time | Passes of the model | Peak memory |")
    print("|---|---|---|---|---|---|")
    for count in (100, 1000):
        write_photos(root, photos := out / "cost-photos", count)
        command = sys.executable, "-m", "discover.cost", str(photos), str(out / "cost")
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        wall, cpu = bare_pass()
        print(
            f"| 2 × {count:,} | {found['wall']:.0f} | {found['wall'] / wall:,.0f} | "
            f"{found['cpu'] / cpu:,.0f} | {found['passes']:,} | {found['peak']:,.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    measure(*map(Path, sys.argv[1:]))
