"""Does a scan, given only the object masks, rank each planted shortcut first?

python benchmarks/scan_planted.py [--seeds N ...] [--images N] [--shortcuts NAME ...]
"""

import argparse
from tempfile import TemporaryDirectory

import gapsight as gs
import planted

# The checks that count as naming each shortcut. A change of the whole image's hue names none.
NAMED_BY = {
    "colour": {"object_hue", "object_repaint"},
    "background": {"around_object_hue", "around_object_plain"},
    "tag": {"around_object_hue", "around_object_plain", "around_object_blur"},
    "brightness": {"lighting", "shadow"},
    "texture": {"object_repaint", "object_wrap", "blur", "motion_blur", "low_resolution"},
    "position": {"shift"},
}


def scanned(shortcut, seed, images, **options):
    model = planted.shortcut_model(shortcut, seed)
    data = planted.draw(images, shortcut, 1000 + seed).data()
    with TemporaryDirectory() as folder:
        return gs.scan(model, data, folder, seed=seed, **options).checks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--shortcuts", nargs="+", default=list(NAMED_BY))
    given = parser.parse_args()
    print("| Shortcut | Seed | Rank | The scan's first three |\n|---|---|---|---|")
    for seed in given.seeds:
        first = 0
        for shortcut in given.shortcuts:
            checks = scanned(shortcut, seed, given.images)
            names = [check.name for check in checks]
            rank = 1 + min(names.index(name) for name in NAMED_BY[shortcut] & set(names))
            first += rank == 1
            top = (f"`{c.name}` {c.gap_rate.count}/{c.gap_rate.total}" for c in checks[:3])
            print(f"| {shortcut} | {seed} | {rank} | {', '.join(top)} |", flush=True)
        print(f"| all | {seed} | | first in {first} of {len(given.shortcuts)} |", flush=True)


if __name__ == "__main__":
    main()
