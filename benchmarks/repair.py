"""Does retraining repair a model, and does it beat plain random augmentation?

python benchmarks/repair.py planted [--seed 0] [--only colour ...]
python benchmarks/repair.py resnet     (needs GAPSIGHT_REFERENCE_DATA)
"""

import argparse
import copy
import math
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from torch import nn

import gapsight as gs
import planted
from gapsight.core.intervals import Rate
from gapsight.core.scene import Scene
from gapsight.workflows.retrain.results import Retraining
from gapsight.workflows.retrain.terminal import print_retraining

IMAGES, HELD_OUT = 2_000, 0.15
FOR_ACCURACY = 10_000
"""Further images that no model has seen. One point of accuracy needs thousands to show."""
BATCH = 32
TRAINING_PASSES, QUERY_PASSES = 3, 1.5
"""In forward passes. Half of a search's queries also take a gradient for the image."""


def part_of(drawing: planted.Drawing, ids: tuple[str, ...]) -> planted.Drawing:
    rows = [int(one) for one in ids]
    return planted.Drawing(drawing.images[rows], drawing.labels[rows], drawing.masks[rows])


def augmented(
    original: nn.Module, check: gs.Invariance, drawing: planted.Drawing, like: Retraining
) -> nn.Module:
    """Fine-tuned on a new random draw of the change for every image, with the compute of `like`."""
    passes = 2 * TRAINING_PASSES * len(like.epochs) * len(drawing.labels)
    passes += QUERY_PASSES * like.queries
    steps = math.ceil(passes / TRAINING_PASSES / BATCH)
    network, change = copy.deepcopy(original).eval(), check.change
    samples = drawing.data().read(range(len(drawing.labels)))
    regions = check.region and [check.region.mask(sample) for sample in samples]
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, like.learning_rate, total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    generator = torch.Generator().manual_seed(like.seed)
    for step in range(steps):
        rows = torch.randint(len(samples), (BATCH,), generator=generator).tolist()
        seeds = range(step * BATCH, (step + 1) * BATCH)
        scene = Scene.of([samples[k] for k in rows], seeds, regions and [regions[k] for k in rows])
        space = change.space(scene)
        shares = torch.rand(BATCH, space.size, generator=generator)
        points = space.bounds(BATCH, scene.images.device).at(torch.arange(BATCH), shares)
        images = change.apply(scene, space.unpack(points)).images
        optimiser.zero_grad()
        F.cross_entropy(network(images), drawing.labels[rows]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    return network


def accuracy(network: nn.Module, drawing: planted.Drawing) -> str:
    with torch.no_grad():
        answers = torch.cat([network(batch).argmax(1) for batch in drawing.images.split(250)])
    return f"{(answers == drawing.labels).float().mean():.1%}"


def searched(
    network: nn.Module, check: gs.Invariance, drawing: planted.Drawing, seed: int, out: Path
) -> Rate:
    suite = gs.Suite(model=network, data=drawing.data(), checks=[check], seed=seed)
    return gs.run(suite, out)[check.name].gap_rate


def in_words(rate: Rate) -> str:
    return f"{rate.value:.1%} ({rate.count}/{rate.total})"


def repair_planted(shortcut: str, seed: int, scratch: Path) -> list[str]:
    original, twin = planted.shortcut_model(shortcut, seed), planted.twin(seed, shortcut)
    statement = planted.statement(shortcut, scratch / "textures")
    check = gs.Invariance(name=shortcut, evidence=False, **statement)
    drawing = planted.draw(IMAGES, shortcut, 1000 + seed)
    suite = gs.Suite(model=original, data=drawing.data(), checks=[check], seed=seed)
    report = gs.retrain(suite, scratch / "out", held_out=HELD_OUT, probes=False)
    repaired = gs.load_model("planted:network", weights=report.weights).module.eval()
    plain = augmented(original, check, part_of(drawing, report.trained_on), report)
    held, (result,) = part_of(drawing, report.held_out), report.statements
    others = [
        searched(one, check, held, report.search_seed, scratch / "run") for one in (plain, twin)
    ]
    unseen = planted.draw(FOR_ACCURACY, shortcut, 2000 + seed)
    return [
        shortcut,
        *map(in_words, (result.gap_rate.before, result.gap_rate.after, *others)),
        str(result.earlier_gaps.now_wrong),
        *(accuracy(one, unseen) for one in (original, repaired, plain, twin)),
        f"{report.learning_rate:g}",
    ]


def repair_resnet(seed: int, scratch: Path) -> Retraining:
    check = gs.Invariance(name="hue", change="hue", search={"steps": 12})
    photos = Path(os.environ["GAPSIGHT_REFERENCE_DATA"], "imagenet")
    suite = gs.Suite(model="timm:resnet18.a1_in1k", data=photos, checks=[check], seed=seed)
    return gs.retrain(suite, scratch, epochs=3, steps=4, held_out=1 / 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["planted", "resnet"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=planted.SHORTCUTS)
    options = parser.parse_args()
    if options.study == "resnet":
        with TemporaryDirectory() as scratch:
            print_retraining(repair_resnet(options.seed, Path(scratch)))
        return
    models = ("before", "retrained", "random", "twin")
    titles = ["Shortcut", *(f"Gaps: {one}" for one in models), "Now wrong"]
    titles += [*(f"Accuracy: {one}" for one in models), "Rate"]
    print(f"| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|")
    for shortcut in options.only:
        with TemporaryDirectory() as scratch:
            cells = repair_planted(shortcut, options.seed, Path(scratch))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
