"""Every speed measurement, each beside its floor and its peers. Run it on an idle machine.

    cd benchmarks && python -m speed REFERENCE_DATA [PART ...] [--rounds N] [--quick]

The parts are scan, objects, search, sweep, coverage, surprise, stability and scaling. Each also
runs alone, as `python -m speed.PART`, with options for its sizes. A peer takes part if it is
installed: adversarial-robustness-toolbox, captum, foolbox, dnn-tip, nrtk and quantus.
"""

import argparse
import time

import torch

from speed import coverage, objects, scaling, scan, search, stability, surprise, sweep

_QUICK = {
    "scan": ["--budget", "2500"],
    "coverage": ["--share", "0.5"],
    "scaling": ["--samples", "1000", "--worker-samples", "512"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", help="the folder of reference data")
    parser.add_argument("parts", nargs="*", help="by default, all")
    parser.add_argument("--rounds", default="5", help="for the parts that have contenders")
    parser.add_argument("--quick", action="store_true", help="smaller scans, batches and runs")
    options = parser.parse_args()
    rounds = ["--rounds", options.rounds]
    parts = {
        "scan": (scan.main, [options.reference]),
        "objects": (lambda _: objects.main(), []),
        "search": (search.main, [options.reference, *rounds]),
        "sweep": (sweep.main, [options.reference, *rounds]),
        "coverage": (coverage.main, rounds),
        "surprise": (surprise.main, rounds),
        "stability": (stability.main, rounds),
        "scaling": (scaling.main, []),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"There is no part {min(unknown)}. Choose from: {', '.join(parts)}.")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for name in options.parts or parts:
        (part, arguments), start = parts[name], time.perf_counter()
        part(arguments + (_QUICK.get(name, []) if options.quick else []))
        print(f"({name} took {time.perf_counter() - start:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
