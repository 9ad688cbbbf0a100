"""Repairs the models that the benchmark of `discover` has examined, and prints the figures.

PYTHONPATH=benchmarks python -m repair_shortcuts REFERENCE_DATA [STEP ...]

Run that benchmark first, but for the step `cost`. What is done already is not done again.
"""

import argparse
import json
from pathlib import Path

from discover import cases, examining, precision
from discover import tables as discoveries
from repair_shortcuts import cost, measuring, tables, wolves

STEPS = "last-layer", "wolves", "default"
GRID = Path(__file__).parents[1] / "results/repair_shortcuts.csv"

_BY_DEFAULT = "badge in beagle", "warm cast in beagle", "ruler in beagle"
"""The trial trains every weight, so it runs on only the first case of each family."""


def run(root, steps, chosen, found, discovered, file):
    """Each result is a line of `file`."""

    def record(step, name, about, compute, *arguments):
        if step in steps and (step, name) not in discoveries.read(file):
            result = {"step": step, "case": name} | about | compute(root, *arguments)
            with file.open("a", encoding="utf-8") as stream:
                print(json.dumps(result, ensure_ascii=False), file=stream)

    for case in chosen:
        discovery = discovered.get(("discover", case.name))
        if discovery is None or not discoveries.is_strong(discovery):
            continue
        planted, folder = discovery["planted"], found / case.name
        has_cue = any(cue["is"] for cue in discoveries.shortcuts(planted))
        about = {"family": case.family, "effect": max(planted["true"].values()), "found": has_cue}
        record("last-layer", case.name, about, measuring.last_layer, case, folder, has_cue)
        if has_cue and case.name in _BY_DEFAULT:
            record("default", case.name, about, measuring.by_default, case, folder)
    if ("real", "wolves") in discovered:
        record("wolves", "wolves", {}, wolves.measure, found / "wolves")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of reference data.")
    parser.add_argument("steps", nargs="*", help=f"Of {', '.join(STEPS)}; or cost, or tables.")
    parser.add_argument("--tuning", action="store_true", help="The cases that were tuned on.")
    parser.add_argument("--found", type=Path, default=Path("benchmarks/out/discover"))
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/repair"))
    parser.add_argument("--bfloat16", action="store_true", help="Run the networks in it.")
    parser.add_argument("--draw", type=int, default=2, help="Of the photos. 0 and 1 were tuned on.")
    given = parser.parse_args()
    cases.use_draw(given.draw)
    if given.steps == ["cost"]:
        return cost.main(given.data, given.out.absolute() / "cost")
    if given.bfloat16:
        precision.use_bfloat16()
    given.out.mkdir(parents=True, exist_ok=True)
    name, chosen = ("tuning", cases.TUNING) if given.tuning else ("results", cases.REPORTED)
    discovered, file = discoveries.read(given.found / f"{name}.jsonl"), given.out / f"{name}.jsonl"
    if not discovered:
        parser.error(f"{given.found} has no {name}.jsonl. Run `python -m discover` first.")
    with examining.sharing_helper_features(given.out / "features"):
        run(given.data, given.steps or STEPS, chosen, given.found, discovered, file)
    if not given.tuning:
        tables.write_grid(discoveries.read(file), GRID)
    return print(tables.text(discoveries.read(file)))


if __name__ == "__main__":
    main()
