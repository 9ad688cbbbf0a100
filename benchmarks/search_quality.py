"""The default search beside plain random draws, at equal queries, over fixed seeds.

python benchmarks/search_quality.py REFERENCE_DATA [--seeds 3] [--samples 100] [--steps 64]

It tests LeNet-5 on MNIST. `--model` and `--images` name any other pair.
"""

import argparse
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from scipy.stats import binomtest, wilcoxon

import gapsight as gs
from gapsight.changes import Change, Scene
from gapsight.data import Data
from gapsight.models import Model

CHANGES: dict[str, Any] = {
    "rotation": "rotation",
    "shift": "shift",
    "lighting": "lighting",
    "shadow": "shadow",
    "patch": "patch",
    "camera": ["rotation", "shift", "scale", "shear", "blur"],
    "wrap": "wrap",
    "pixels": {"kind": "pixels", "epsilon": 0.1},
}


def margins(
    model: Model, data: Data, change: Any, search: dict[str, Any], seeds: int
) -> tuple[list[float], str]:
    """The worst margin of each sample that could be searched, for each seed in turn."""
    check = gs.Invariance(name="search", change=change, search=search, evidence=False)
    searched = []
    for seed in range(seeds):
        with TemporaryDirectory() as out:
            results = gs.run(gs.Suite(model=model, data=data, checks=[check], seed=seed), out)
        searched += [f for f in results["search"].findings if f.verdict != "already_wrong"]
    return [(f.after or f.before).margin for f in searched], searched[0].search["kind"]


def compared(ours: list[float], random: list[float]) -> list[str]:
    """Gaps and mean margins, each with the two-sided p of a paired test."""
    only_ours = sum(a < 0 <= b for a, b in zip(ours, random, strict=True))
    only_random = sum(b < 0 <= a for a, b in zip(ours, random, strict=True))
    differing = only_ours + only_random
    return [
        f"{sum(m < 0 for m in ours)} : {sum(m < 0 for m in random)} of {len(ours)}",
        f"{binomtest(only_ours, differing).pvalue if differing else 1:.1g}",
        f"{mean(ours):.3f} : {mean(random):.3f}",
        f"{wilcoxon(ours, random).pvalue if ours != random else 1:.1g}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--model")
    parser.add_argument("--images")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--steps", type=int, default=64)
    parser.add_argument("--only", nargs="+", default=list(CHANGES))
    options = parser.parse_args()
    if options.model:
        model = gs.load_model(options.model)
        data = gs.load_data(options.images, limit=options.samples)
    else:
        builder = f"{Path(__file__).with_name('lenets.py')}:lenet5"
        model = gs.load_model(builder, weights=options.reference / "lenet/lenet5.safetensors")
        images, labels = (
            options.reference / f"mnist/t10k-{part}-ubyte.gz"
            for part in ("images-idx3", "labels-idx1")
        )
        data = gs.load_data(images, labels=labels, limit=options.samples)
    black_box = Model(
        model.network,
        name=model.name,
        preprocessing=model.preprocessing,
        labels=model.known_labels,
        gives=(),
    )

    print("| Change | Parameters | Search | Gaps, default : random | p | Mean margin | p |")
    print("|---" * 7 + "|")
    for name in options.only:
        change, budget = CHANGES[name], {"steps": options.steps}
        size = Change.parse(change).space(Scene.of(data.read(range(1)), [0])).free_size
        random, _ = margins(model, data, change, {"kind": "random", **budget}, options.seeds)
        for tested in (model, black_box):
            ours, kind = margins(tested, data, change, budget, options.seeds)
            print(f"| {' | '.join([name, str(size), kind, *compared(ours, random)])} |", flush=True)


if __name__ == "__main__":
    main()
