"""Set the rankings by surprise beside DeepGini, on real photos. See docs/selection.md.

    python benchmarks/surprise.py REFERENCE_DATA [--cache DIR] [--out FILE]

ResNet-18 sees the photos of `dogs` and `imagenette`: two thirds as training images, and the rest as
tests, unchanged and blurred. It answers among their 16 classes, so that the training images show
every class. In the last column it answers among all 1,000, of which they show few.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import softmax
from torchvision.transforms.v2.functional import gaussian_blur

import gapsight as gs
from gapsight.core.rounding import round_to_levels
from gapsight.coverage import DSA, LSA, MDSA, Activations, Profile, Recorder
from gapsight.workflows.select.ordering import apfd, deep_gini

MODEL = "timm:resnet18.a1_in1k"
# What the default rule traces, the pooled features, and the logits.
DEFAULT, POOLED, LOGITS = "layer4.1.bn2", "global_pool", "fc"
BLUR = 2.0
RESAMPLES = 1000


def recorded(root: Path, cache: Path) -> dict[str, tuple[Activations, np.ndarray]]:
    """The activations and true classes of each set."""
    model = gs.load_model(MODEL)
    folders = [gs.load_data(root / name) for name in ("dogs", "imagenette")]
    places = [(data, row) for data in folders for row in range(len(data))]
    recorder = Recorder.of(model, folders[0].read(range(1))[0].image, [DEFAULT, POOLED, LOGITS])
    training = [place for number, place in enumerate(places) if number % 3]
    sets = {}
    for name, own in {
        "training": training,
        "unchanged": places[::3],
        "blurred": places[::3],
    }.items():
        if not (file := cache / f"{name}.npz").exists():
            parts, truth = [], []
            for first in range(0, len(own), 16):
                samples = [data.read(range(row, row + 1))[0] for data, row in own[first:][:16]]
                samples = [model.adapt(sample) for sample in samples]
                parts.append(
                    recorder.read([*map(blurred, samples)] if name == "blurred" else samples)
                )
                truth += [model.labels.find_one(sample.label) for sample in samples]
            cache.mkdir(parents=True, exist_ok=True)
            np.savez(file, truth=truth, **Activations.join(parts).arrays())
        arrays = dict(np.load(file))
        truth = arrays.pop("truth")
        sets[name] = Activations(recorder.layout, **arrays), truth
    return sets


def blurred(sample):
    return replace(sample, image=round_to_levels(gaussian_blur(sample.image, 13, BLUR), 255))


def rankings(training: Activations, tests: Activations, classes: np.ndarray):
    """Each ranking's scores, and the answers, for a model that answers among `classes`."""
    training, tests = (
        replace(one, predicted=classes[one.of_layer(LOGITS)[:, classes].argmax(1)])
        for one in (training, tests)
    )
    profile = Profile(training.layout, traces=[DEFAULT, POOLED]).update(training)
    scores = {("DeepGini", ""): deep_gini(softmax(tests.of_layer(LOGITS)[:, classes], axis=1))}
    for layer in (DEFAULT, POOLED):
        criteria = {"DSA": DSA(layer=layer)}
        for kind in (LSA, MDSA):
            criteria[kind.__name__] = kind(layer=layer)
            criteria[f"{kind.__name__} by class"] = kind(layer=layer, by_class=True)
        scores |= {(name, layer): one.surprise(profile, tests) for name, one in criteria.items()}
    return scores, tests.answers


def with_interval(scores: np.ndarray, wrong: np.ndarray) -> str:
    """The APFD, and its 95% bootstrap interval over the tests."""
    draws = np.random.default_rng(0).integers(len(wrong), size=(RESAMPLES, len(wrong)))
    # Shuffled, so that ties do not follow the folders' order.
    whole, *others = (
        apfd(wrong[rows][np.argsort(-scores[rows], kind="stable")])
        for rows in [np.random.default_rng(1).permutation(len(wrong)), *draws]
    )
    low, high = np.percentile(others, [2.5, 97.5])
    return f"{whole:.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    parser.add_argument("--cache", type=Path, default=Path("benchmarks/out/surprise"))
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/surprise.md"))
    given = parser.parse_args()
    sets = recorded(given.reference, given.cache)
    training, own = sets["training"][0], np.unique(sets["training"][1])
    cases = {
        "Unchanged": ("unchanged", own),
        f"Blurred, σ = {BLUR:g} px": ("blurred", own),
        "Unchanged, 1,000 classes": ("unchanged", np.arange(1000)),
    }
    rows: dict[tuple[str, str], list[str]] = {}
    for name, classes in cases.values():
        tests, truth = sets[name]
        scores, answers = rankings(training, tests, classes)
        wrong = answers != truth
        rows.setdefault(("Wrong answers", ""), []).append(f"{wrong.sum()} of {len(wrong)}")
        for key, found in scores.items():
            rows.setdefault(key, []).append(with_interval(found, wrong))
    lines = [
        "# Rankings by surprise",
        "",
        f"Written by `benchmarks/surprise.py`: `{MODEL}`, {len(training):,} training photos.",
        "APFD, with its 95% bootstrap interval. Chance gives 0.5.",
        "",
        f"| Order | Layer | {' | '.join(cases)} |",
        "|---" * (2 + len(cases)) + "|",
        *(f"| {' | '.join([*key, *cells])} |" for key, cells in rows.items()),
    ]
    given.out.parent.mkdir(parents=True, exist_ok=True)
    given.out.write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
