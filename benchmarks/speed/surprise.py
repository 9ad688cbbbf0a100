"""Time LSA, MDSA and DSA beside dnn-tip's, fit included, and compare their scores.

    cd benchmarks && python -m speed.surprise

The traces are random, float64 and of full rank, with every class present, as dnn-tip needs them.
"""

import argparse
import gc
import io
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from warnings import catch_warnings

import numpy as np

from gapsight.coverage import DSA, LSA, MDSA
from speed.timing import compare, print_comparison, print_row

# Training inputs, tests, neurons and classes.
SIZES = {"LeNet-5's last hidden layer": (10_000, 500, 84, 10), "ResNet-18's": (2000, 200, 512, 10)}


def contest(
    criterion: LSA | MDSA | DSA, size: tuple[int, ...], rounds: int, clock: Callable[[], float]
) -> tuple[dict[str, list[float]], float]:
    """The seconds of each, and the greatest relative difference between their scores."""
    from dnn_tip import surprise as peer

    training, tests, neurons, classes = size
    random = np.random.default_rng(0)
    answers = random.integers(classes, size=training + tests)
    traces = random.normal(size=(classes, neurons))[answers] / 2
    traces = (traces + random.normal(size=traces.shape)) / 4
    fitted, scored = (
        (traces[:training], answers[:training]),
        (traces[training:], answers[training:]),
    )
    kind = getattr(peer, type(criterion).__name__)
    build = partial(kind, *(fitted if isinstance(criterion, DSA) else fitted[:1]))
    scores = {}
    gc.freeze()  # Its DSA collects garbage at each step, which our imports would make slow.

    def theirs() -> None:
        unseen = io.StringIO()
        with redirect_stdout(unseen), redirect_stderr(unseen), catch_warnings(action="ignore"):
            scores["theirs"] = build()(*scored)

    def ours() -> None:
        scores["ours"] = criterion.fit(*fitted)(*scored)

    seconds = compare({"dnn-tip": theirs, "gapsight": ours}, rounds, clock, warm_up=ours)
    return seconds, np.abs(scores["ours"] / scores["theirs"] - 1).max()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, on one thread")
    options = parser.parse_args(arguments)
    clock = time.process_time if options.cpu_time else time.perf_counter
    for name, size in SIZES.items():
        for criterion in (LSA(), MDSA(), DSA()):
            seconds, difference = contest(criterion, size, options.rounds, clock)
            shape = "{:,} training, {:,} tests, {} neurons".format(*size)
            print_comparison(f"{criterion.kind.upper()}, as in {name}: {shape}", seconds)
            print_row("greatest relative difference", f"{difference:.1e}")


if __name__ == "__main__":
    main()
