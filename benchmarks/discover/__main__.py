"""Runs what is missing of the benchmark of `gapsight discover`, and prints its tables.

PYTHONPATH=benchmarks python -m discover REFERENCE_DATA [STEP ...]
"""

import argparse
import json
from pathlib import Path

from discover import cases, cost, examining, peers, real, tables

STEPS = "discover", "shuffled", "real", "scan", "cleanlab"
RESULTS = Path(__file__).with_name("results.jsonl")


def run(root, steps, chosen, file, out):
    """Each result is a line of `file`, and is not computed again."""

    def record(step, name, compute):
        if step in steps and (step, name) not in tables.read(file):
            found = {"step": step, "case": name} | compute()
            with file.open("a", encoding="utf-8") as stream:
                print(json.dumps(found, ensure_ascii=False), file=stream)

    for case in chosen:
        folder, name = out / case.name, case.name

        def models(case=case, folder=folder):
            return examining.models_of(root, case, folder)

        jobs = {
            "discover": lambda c=case, f=folder: examining.examine(root, c, models(), f),
            "scan": lambda c=case, f=folder: {
                role: peers.scanned(root, c, model, f) for role, model in models().items()
            },
            "cleanlab": lambda c=case: {"found": peers.correlated(root, c)},
        }
        if case.model == "frozen" and not case.unseen:
            jobs["shuffled"] = lambda c=case, f=folder: {
                "shortcuts": examining.shuffled(root, c, models()["planted"], f)
            }
        for step in STEPS:
            if step in jobs:
                record(step, name, jobs[step])
    for name in real.RUNS:
        record("real", name, lambda name=name: real.examine(root, name, out / name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of reference data.")
    parser.add_argument("steps", nargs="*", help=f"Of {', '.join(STEPS)}; or cost, or tables.")
    parser.add_argument("--tuning", action="store_true", help="The cases that were tuned on.")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/discover"))
    given = parser.parse_args()
    if given.steps == ["cost"]:
        return cost.main(given.data, given.out)
    given.out.mkdir(parents=True, exist_ok=True)
    chosen = cases.TUNING if given.tuning else cases.REPORTED
    file = given.out / "tuning.jsonl" if given.tuning else RESULTS
    examining.remember_the_witness()
    run(given.data, given.steps or STEPS, chosen, file, given.out)
    return print(tables.text(tables.read(file), chosen))


if __name__ == "__main__":
    main()
