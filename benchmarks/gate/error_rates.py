"""How often `compare --strict` fails a model that is as good, and one that is 5 points worse.

    PYTHONPATH=benchmarks python -m gate.error_rates REFERENCE_DATA

The models are small heads on ResNet-18's features of six breeds of dog. Each trial draws two heads
and 500 photos, records their answers as a sweep and an invariance check would, and gives the two
runs to `gapsight.compare`. Equal models get photos drawn without replacement. For a loss, the
pool is the population on which that loss was measured, so they are drawn with replacement.
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np

import gapsight as gs
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.checks.sweep.outcomes import BOX_COLUMNS, Outcomes
from gapsight.checks.sweep.results import Curve, Measurement, Point, SweepResult
from gapsight.core.answer import Answer
from gapsight.engine import Outcome
from gapsight.runner.results import DataFacts, ModelFacts, Results
from gate.features import features
from gate.heads import BREEDS, answers

TABLE = Path(__file__).parents[1] / "results/gate_error_rates.csv"
IMAGES, HEADS = 500, 40
LOSS = 0.045, 0.055


def as_run(said, labels, rows, folder, seed):
    """A sweep of three changes at two levels, and an invariance check over the same pictures."""
    samples, classes = tuple(map(str, range(len(rows)))), tuple(map(str, range(BREEDS)))
    right = {name: (own == labels)[rows] for name, own in said.items()}
    changes = {"blur": "blur", "darkness": "darkness", "noise": "other noise" if seed else "noise"}

    def measured(name):
        counts = np.zeros((len(rows), 8))
        counts[:, 0], counts[:, 1], counts[:, 5] = range(len(rows)), labels[rows], 1
        counts[:, 4] = counts[:, 6] = right[name]
        Outcomes("labels", samples, classes, counts, np.zeros((0, BOX_COLUMNS))).save(folder / name)
        return {"scores": {"accuracy": right[name].mean()}, "file": name}

    def curve(change, pictures):
        points = [
            Point(level=k, amount=k, text=f"level {k}", **measured(f"{pictures} {k}"))
            for k in (1, 2)
        ]
        return Curve(change=change, unit="level", points=points)

    holds = np.all([right[f"{name} {k}"] for name in changes.values() for k in (1, 2)], 0)
    verdicts = np.where(right["clean"], np.where(holds, "no_gap_found", "gap"), "already_wrong")
    before = Outcome(answer=Answer(text=""), score=1, margin=1)
    findings = [
        Finding(sample=sample, label=classes[label], verdict=verdict, before=before, change={})
        for sample, label, verdict in zip(samples, labels[rows], verdicts.tolist(), strict=True)
    ]
    common = {"status": "measured", "summary": ""}
    clean, curves = Measurement(**measured("clean")), [curve(*one) for one in changes.items()]
    checks = (
        SweepResult(name="sweep", metric="accuracy", unchanged=clean, curves=curves, **common),
        InvarianceResult(name="any change", findings=findings, **common),
    )
    return Results(
        checks=checks,
        model=ModelFacts(name="head", task="classification", preprocessing="", fingerprint=None),
        data=DataFacts(name="dogs", samples=len(rows), fingerprint="dogs"),
        seed=seed,
        device="cpu",
        versions={},
        started="",
        seconds=0,
        folder=folder,
    )


def trials(pairs, labels, count, *, replace, seeds=(0, 0)):
    stream, exits, facts = np.random.default_rng(0), Counter(), []
    with tempfile.TemporaryDirectory() as a, tempfile.TemporaryDirectory() as b:
        for _ in range(count):
            pair = pairs[stream.integers(len(pairs))]
            rows = stream.choice(len(labels), IMAGES, replace=replace)
            runs = zip(pair, (a, b), seeds, strict=True)
            comparison = gs.compare(*(as_run(x, labels, rows, Path(at), s) for x, at, s in runs))
            exits[comparison.exit_status] += 1
            tests = (one for check in comparison.checks for one in check.differences)
            exits["clean"] += any(one.on == "clean" and one.verdict == "worse" for one in tests)
            first, second = (one["clean"] == labels for one in pair)
            facts.append((first.mean(), first.mean() - second.mean(), (first != second).mean()))
    accuracy, loss, discordance = (round(fmean(column), 4) for column in zip(*facts, strict=True))
    return {
        "pairs of heads": len(pairs),
        "accuracy of A": accuracy,
        "loss": loss,
        "right in one only": discordance,
        "trials": count,
        **{f"exit {status}": exits[status] for status in (0, 1, 3)},
        "worse on clean images alone": exits["clean"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--cache", type=Path, default=Path("gapsight-out/gate/features.safetensors")
    )
    parser.add_argument("--trials", type=int, default=200)
    given = parser.parse_args()
    found = features(given.data / "dogs", given.cache)
    labels = found["labels"].numpy()
    # The gate's limits for small differences were chosen on heads of other seeds than these.
    full, most = answers(found, [600] * HEADS, seed=0), answers(found, [480] * HEADS, seed=1)
    few = answers(found, range(60, 180, 4), seed=2)

    def loss(a, b):
        return (a["clean"] == labels).mean() - (b["clean"] == labels).mean()

    def equals(heads):
        return [(a, b) for a in heads for b in heads if a is not b]

    worse = [(a, b) for a in full for b in few if LOSS[0] <= loss(a, b) <= LOSS[1]]
    cases = {
        "other training seed": (equals(full), {"replace": False}),
        "other training seed and suite seed": (equals(full), {"replace": False, "seeds": (0, 1)}),
        "other seed and other 80% of the training photos": (equals(most), {"replace": False}),
        "fewer training photos, 5 points worse": (worse, {"replace": True}),
    }
    rows = []
    for name, (pairs, options) in cases.items():
        rows.append({"B": name} | trials(pairs, labels, given.trials, **options))
        print(rows[-1], flush=True)
    TABLE.parent.mkdir(exist_ok=True)
    with TABLE.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
