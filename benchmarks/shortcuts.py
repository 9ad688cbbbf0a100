"""Do default settings find each planted shortcut, and spare its clean twin?

python benchmarks/shortcuts.py [--seeds 3] [--samples 40]
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import nn

import gapsight as gs
import planted
from gapsight.data import Data


def grades(
    network: nn.Module, shortcut: str, data: Data, seed: int, *, gradients: bool
) -> Counter[str]:
    """How many samples got each grade, or else each verdict."""
    with TemporaryDirectory() as scratch:
        check = gs.Invariance(
            name=shortcut, **planted.statement(shortcut, Path(scratch, "textures"))
        )
        model = gs.load_model(network if gradients else network.forward)
        results = gs.run(
            gs.Suite(model=model, data=data, checks=[check], seed=seed), Path(scratch, "out")
        )
        return Counter(finding.grade or finding.verdict for finding in results[shortcut].findings)


def held_out(shortcut: str, count: int, seed: int) -> Data:
    drawing = planted.draw(count * 4, shortcut, 1000 + seed)
    # The narrow shortcut turns discs into crosses, and has nothing to say about crosses.
    chosen = drawing.labels == 0 if shortcut == planted.NARROW else drawing.labels >= 0
    parts = (part[chosen][:count] for part in (drawing.images, drawing.labels, drawing.masks))
    return planted.Drawing(*parts).data()


def found(counts: Counter[str]) -> tuple[int, int]:
    """Gaps that are not borderline, and the samples that the model first got right."""
    gaps = counts["common"] + counts["sturdy"] + counts["fragile"]
    return gaps, counts.total() - counts["already_wrong"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--only", nargs="+", default=[*planted.SHORTCUTS, planted.NARROW])
    options = parser.parse_args()
    print(
        "| Shortcut | Network | Gradients | Gaps, by seed | Share | Grades |\n" + "|---" * 6 + "|"
    )
    for shortcut in options.only:
        rows: dict[tuple[str, bool], list[Counter[str]]] = {}
        for seed in range(options.seeds):
            data = held_out(shortcut, options.samples, seed)
            networks = {
                "planted": planted.shortcut_model(shortcut, seed),
                "twin": planted.twin(seed, shortcut),
            }
            for name, network in networks.items():
                for gradients in (True, False):
                    counts = grades(network, shortcut, data, seed, gradients=gradients)
                    rows.setdefault((name, gradients), []).append(counts)
        for (name, gradients), seeds in rows.items():
            total = sum(seeds, Counter[str]())
            gaps, tested = found(total)
            by_seed = ", ".join("{}/{}".format(*found(counts)) for counts in seeds)
            kinds = ("common", "sturdy", "fragile", "borderline", "inconclusive")
            split = ", ".join(f"{total[kind]} {kind}" for kind in kinds if total[kind])
            cells = (
                shortcut,
                name,
                "yes" if gradients else "no",
                by_seed,
                f"{gaps / tested:.1%}",
                split,
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
