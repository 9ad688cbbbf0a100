"""Every speed measurement, each beside its floor and its peers. Run it on an idle machine.

    cd benchmarks && python -m speed REFERENCE_DATA [search] [coverage] [stability] [scaling]

A peer takes part if it is installed: adversarial-robustness-toolbox, captum, foolbox, dnn-tip and
quantus.
"""

import argparse

import torch

from speed import coverage, scaling, search, stability


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", help="the folder of reference data")
    parser.add_argument("parts", nargs="*", help="by default, all")
    options = parser.parse_args()
    parts = {
        "search": lambda: search.main([options.reference]),
        "coverage": lambda: coverage.main([]),
        "stability": lambda: stability.main([]),
        "scaling": lambda: scaling.main([]),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"There is no part {min(unknown)}. Choose from: {', '.join(parts)}.")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
