"""The paint of three cars, from the most plausible change to the least, with all the evidence.

python benchmarks/car_ladder.py REFERENCE_DATA [--out DIR]
"""

import argparse
from pathlib import Path

import gapsight as gs

VEHICLE = {"kind": "stays_in", "classes": "vehicle"}
CHECKS = {
    "repaint": {"change": "repaint"},
    "wrap": {"change": "wrap"},
    "fine wrap, robust search": {
        "change": {"kind": "wrap", "cells": [12, 20]},
        "search": {"robust": True, "steps": 32},
    },
    "red pixels, to street sign": {
        "change": {"kind": "pixels", "channels": "r"},
        "search": {"kind": "gradient", "steps": 15, "target": "street sign", "until": 0.99},
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--out", default=Path(__file__).with_name("out") / "cars")
    options = parser.parse_args()
    cars = options.reference / "cars"
    suite = gs.Suite(
        model="timm:resnet18.a1_in1k",
        data=gs.load_data(cars / "photos", masks={"paint": cars / "paint"}),
        checks=[
            gs.Invariance(name=name, region="paint", expect=VEHICLE, **check)
            for name, check in CHECKS.items()
        ],
    )
    print("| Change | Car | Steps | Worst answer | P(vehicle) | Result | Survives | Control |")
    print("|---" * 8 + "|")
    for check in gs.run(suite, options.out).checks:
        for finding in check.findings:
            evidence = finding.evidence
            cells = [
                check.name,
                finding.sample,
                finding.queries,
                finding.after.answer.text,
                f"{finding.after.score:.3f}",
                finding.grade or finding.verdict,
                f"{evidence.survival.broken} of {evidence.survival.total}" if evidence else "",
                evidence.control.words.split(".")[0] if evidence else "",
            ]
            print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
