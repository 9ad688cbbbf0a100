"""Measures what is missing of the study of explainers, and writes its tables.

PYTHONPATH=benchmarks python -m explainers REFERENCE_DATA
"""

import argparse
import json
from itertools import islice
from pathlib import Path

from explainers import measuring, tables, truth
from gapsight.core.streams import derive_seed


def read(file):
    """Each line holds all the rows of one photo."""
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return [row for line in lines for row in json.loads(line)]


def run(root, count, scored, file):
    done = {(row["model"], row["photo"]) for row in read(file)}
    for case in truth.CASES:
        if all((case.name, number) in done for number in range(count)):
            continue
        pair = truth.models(root, case)
        photos = list(islice(truth.photos(root, case, pair), count))
        size = (truth.networks.SIDE,) * 2
        built = {role: measuring.explainers_of(model, size) for role, model in pair.items()}
        for number, photo in enumerate(photos):
            if (case.name, number) not in done:
                seed = derive_seed(case.name, number)
                rows = measuring.measure(photo, pair, built, seed, scored=number < scored)
                line = json.dumps([{"model": case.name, "photo": number} | row for row in rows])
                with file.open("a", encoding="utf-8") as stream:
                    print(line, file=stream)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of reference data.")
    parser.add_argument("--photos", type=int, default=4, help="At most so many for each model.")
    parser.add_argument("--scored", type=int, default=2, help="Of those, for stability too.")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/explainers"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    file = given.out / "maps.jsonl"
    run(given.data, given.photos, given.scored, file)
    tables.write(read(file), Path(__file__).parents[1] / "results")


if __name__ == "__main__":
    main()
