"""Coverage-guided search beside random search, and rankings beside chance: LeNet-5 on MNIST.

python benchmarks/guidance.py REFERENCE_DATA [--seeds 3] [--samples 200] [--steps 64]
"""

import argparse
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

import gapsight as gs
from gapsight.coverage import KMNC, NBC, NC, SNAC, TKNC, CoverageState, Profile, Recorder
from gapsight.data import Data
from gapsight.engine.guidance import Guide
from gapsight.engine.prediction import Oracle
from gapsight.engine.screening import screen
from gapsight.expectations import KeepsLabel
from gapsight.models import Model
from gapsight.results import Selection
from gapsight.runner.execute import prepare
from gapsight.workflows.select.ordering import apfd

CAMERA = ["rotation", "shift", "scale", "shear", "lighting"]
CRITERIA = (KMNC(k=1000), NBC())


def mnist(folder: Path, part: str, limit: int | None = None) -> Data:
    images, labels = (
        folder / f"mnist/{part}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1")
    )
    return gs.load_data(images, labels=labels, limit=limit)


def explore(model: Model, data: Data, profile: Profile, search: dict, seed: int) -> list[float]:
    """Each criterion's coverage by the data and every image tried, then the samples with a gap."""
    check = gs.Invariance(name="camera", change=CAMERA, search=search, evidence=False)
    test = check.fitted(prepare(gs.Suite(model=model, data=data, checks=[check]), Path()))
    recorder, samples = Recorder(model, profile.layout), data.read(range(len(data)))
    unchanged, plan = recorder.read(samples), test.plans[0]
    if search["kind"] == "guided":
        baseline = CoverageState(profile.layout, [search["criterion"]], profile).update(unchanged)
        plan = plan.model_copy(update={"guide": Guide(profile, baseline)})
    oracle = Oracle(model, test.expect, 256)
    cases = [entry.case for entry in screen(samples, None, oracle, None, seed) if not entry.verdict]
    with recorder.listening() as heard:
        searched = plan.explore(plan.evaluator(cases, oracle), until=None)
    reached = CoverageState(profile.layout, CRITERIA, profile).update(unchanged)
    for activations in heard:
        reached.update(activations)
    return [
        *(100 * value for value in reached.values),
        sum(one.history.worst.broken for one in searched),
    ]


def searches(model: Model, data: Data, profile: Profile, steps: int, seeds: int) -> None:
    names = " | ".join(criterion.describe() for criterion in CRITERIA)
    print(f"| Search | {names} | Gaps in {len(data)} |\n" + "|---" * (2 + len(CRITERIA)) + "|")
    contenders = {"random": {"kind": "random"}, "the default (gradient)": {"kind": "auto"}}
    contenders |= {
        f"guided by {c.describe()}": {"kind": "guided", "criterion": c} for c in CRITERIA
    }
    for name, search in contenders.items():
        runs = [
            explore(model, data, profile, {**search, "steps": steps}, seed) for seed in range(seeds)
        ]
        cells = [
            ", ".join(f"{value:.1f}".removesuffix(".0") for value in column)
            for column in zip(*runs, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def rankings(model: Model, data: Data, profile: Path) -> None:
    print("\n| Order | APFD | Subset with the same coverage |\n|---|---|---|")

    def selected(criterion: object, by: str) -> Selection:
        check = gs.Coverage(name="reach", profile=profile, criteria=[criterion])
        with TemporaryDirectory() as out:
            return gs.select(gs.Suite(model=model, data=data, checks=[check]), out, by=by)

    print(f"| DeepGini | {selected(NC(), 'deepgini').apfd:.3f} | |")
    for criterion in (*CRITERIA, SNAC(), TKNC(k=1), NC()):
        found = selected(criterion, "coverage")
        print(
            f"| added {criterion.describe()} | {found.apfd:.3f} | {len(found.subset):,} |",
            flush=True,
        )
    samples = data.read(range(len(data)))
    answers = Oracle(model, KeepsLabel(), 256).outputs(
        [s.image for s in samples], [255] * len(samples)
    )
    wrong = np.array(
        [int(out.argmax()) != int(s.label) for out, s in zip(answers, samples, strict=True)]
    )
    shuffles = [apfd(np.random.default_rng(seed).permutation(wrong)) for seed in range(100)]
    spread = f"{min(shuffles):.3f} to {max(shuffles):.3f}"
    print(f"| random, 100 orders | {mean(shuffles):.3f} ({spread}) | |")
    print(f"\n{wrong.sum()} of {len(wrong):,} answers are wrong.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--steps", type=int, default=64)
    options = parser.parse_args()
    builder = f"{Path(__file__).with_name('lenets.py')}:lenet5"
    model = gs.load_model(builder, weights=options.reference / "lenet/lenet5.safetensors")
    training = mnist(options.reference, "train")
    recorder = Recorder.of(model, training.read(range(1))[0].image)
    profile = Profile(recorder.layout)
    for first in range(0, len(training), 500):
        profile.update(recorder.read(training.read(range(first, first + 500))))
    searches(
        model,
        mnist(options.reference, "t10k", options.samples),
        profile,
        options.steps,
        options.seeds,
    )
    with TemporaryDirectory() as folder:
        profile.save(Path(folder, "profile.safetensors"))
        rankings(model, mnist(options.reference, "t10k"), Path(folder, "profile.safetensors"))


if __name__ == "__main__":
    main()
