"""Runs what is missing of the benchmark of `gapsight discover`, and writes its tables.

PYTHONPATH=benchmarks python -m discover REFERENCE_DATA [STEP ...]
"""

import argparse
import json
from functools import partial
from pathlib import Path

from discover import cases, cost, examining, peers, precision, real, tables

OF_A_CASE = {
    "discover": examining.examine,
    "suite": examining.suite_results,
    "shuffled": examining.shuffled,
    "scan": peers.scanned,
    "cleanlab": peers.correlated,
}
STEPS = *OF_A_CASE, "real"
TABLES = Path(__file__).parents[1] / "results/discover.md"


def run(root, steps, chosen, file, out):
    """Each result is a line of `file`, and is not computed again."""

    def record(step, name, compute):
        if step in steps and (step, name) not in tables.read(file):
            found = {"step": step, "case": name} | compute(out / name)
            with file.open("a", encoding="utf-8") as stream:
                print(json.dumps(found, ensure_ascii=False), file=stream)

    for case in chosen:
        for step, compute in OF_A_CASE.items():
            record(step, case.name, partial(compute, root, case))
    for name in real.RUNS:
        record("real", name, partial(real.examine, root, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of reference data.")
    parser.add_argument("steps", nargs="*", help=f"Of {', '.join(STEPS)}; or cost, or tables.")
    parser.add_argument("--tuning", action="store_true", help="The cases that were tuned on.")
    parser.add_argument("--tasks", nargs="+", default=cases.TASKS, help="Only these, to share out.")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/discover"))
    parser.add_argument("--bfloat16", action="store_true", help="Run the networks in it.")
    parser.add_argument("--draw", type=int, default=2, help="Of the photos. 0 and 1 were tuned on.")
    given = parser.parse_args()
    cases.use_draw(given.draw)
    if given.steps == ["cost"]:
        return cost.main(given.data, given.out)
    if given.bfloat16:
        precision.use_bfloat16()
    given.out.mkdir(parents=True, exist_ok=True)
    every = cases.TUNING if given.tuning else cases.REPORTED
    file = given.out / ("tuning.jsonl" if given.tuning else "results.jsonl")
    with examining.sharing_helper_features(given.out / "features"):
        chosen = [case for case in every if case.task in given.tasks]
        run(given.data, given.steps or STEPS, chosen, file, given.out)
    text = tables.text(tables.read(file), every)
    if not given.tuning:
        TABLES.parent.mkdir(exist_ok=True)
        TABLES.write_text(text, encoding="utf-8")
    return print(text)


if __name__ == "__main__":
    main()
