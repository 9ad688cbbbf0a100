"""How a run grows with its samples, and how it shrinks with workers. Each run is a new process.

cd benchmarks && python -m speed.scaling [--samples 10000]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from speed.timing import print_row

LENET = f"{Path(__file__).parents[1] / 'lenets.py'}:lenet5"

# A process inherits the peak memory of the one that started it, so a small one goes between.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(
    count: int, check: dict[str, object], *flags: str, threads: int | None = None
) -> tuple[float, float]:
    """The seconds and the peak megabytes of `gapsight run` on `count` images of 28 × 28 noise."""
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(
            folder / "images.npy",
            np.random.default_rng(0).integers(256, size=(count, 28, 28), dtype=np.uint8),
        )
        suite = {
            "model": LENET,
            "data": "images.npy",
            "checks": [{"kind": "invariance", "name": "a", "evidence": False, **check}],
        }
        (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
        command = [sys.executable, "-m", "gapsight", "run", "suite.yaml", *flags]
        start = time.perf_counter()
        told = subprocess.check_output(
            [sys.executable, "-c", LAUNCHER, *command], cwd=folder, env=environment
        )
        seconds = time.perf_counter() - start
    status, kilobytes = map(int, told.split())
    if status not in (0, 1):
        raise RuntimeError(f"gapsight run ended with status {status}.")
    return seconds, kilobytes / 1024


def growth(count: int) -> None:
    check = {"change": {"kind": "pixels", "epsilon": 0.1}, "search": "fgsm"}
    (few_seconds, few_peak), (seconds, peak) = run(count, check), run(10 * count, check)
    print(f"FGSM on {count:,} and on {10 * count:,} small images")
    print_row("Time", f"{few_seconds:.0f} s", f"{seconds:.0f} s", f"{seconds / few_seconds:.1f}×")
    print_row("Peak memory", f"{few_peak:.0f} MB", f"{peak:.0f} MB", f"{peak / few_peak:.2f}×")


def workers(count: int) -> None:
    check = {"change": "shift", "search": {"kind": "random", "steps": 256}}
    one, two = (run(count, check, "--workers", number, threads=1)[0] for number in "12")
    print(f"256 random shifts of {count:,} small images, a thread for each worker")
    print_row("Time, with one worker and two", f"{one:.0f} s", f"{two:.0f} s", f"{one / two:.2f}×")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--worker-samples", type=int, default=4_096)
    options = parser.parse_args(arguments)
    if options.samples:
        growth(options.samples)
    if options.worker_samples:
        workers(options.worker_samples)


if __name__ == "__main__":
    main()
