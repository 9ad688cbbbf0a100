"""Time searches on ResNet-18 beside the bare model passes, and beside ART, Captum and Foolbox.

    cd benchmarks && python -m speed.search REFERENCE_DATA [step] [large] [cars] [photos]

Everyone does the same test: change the photo's own pixels, save a PNG, and judge that file with
timm's transform. A peer takes one photo at a time, since it cannot batch different sizes. It gets
the best of several step sizes and, for free, the number of steps that each photo turns out to need.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torchvision.transforms.functional import center_crop, normalize, resize, to_tensor

import gapsight as gs
from gapsight.checks.base import Workspace
from gapsight.checks.invariance.job import InvarianceJob, read_findings
from gapsight.core.problem import Problem
from gapsight.data import Data
from gapsight.data.png import write_png
from gapsight.engine.prediction import Oracle
from gapsight.engine.screening import screen
from gapsight.engine.sharing import search_groups
from gapsight.models import Model
from gapsight.runner.execute import prepare
from speed.timing import compare, print_comparison

STREET_SIGN = 919
MOST_STEPS = 30


@dataclass(frozen=True)
class Task:
    """One photo for a peer: toward `target` until 0.99, or else away from its first answer."""

    image: Tensor
    mask: Tensor
    epsilon: float
    target: int | None
    label: int
    first: float
    """The label's probability on the unchanged photo."""


class OnPhotos(nn.Module):
    """The network behind a differentiable, antialiased copy of its preprocessing."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.steps = model.module, model.preprocessing
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        small = center_crop(
            resize(images, [self.steps.resize], Image.BICUBIC), list(self.steps.crop)
        )
        return self.network(normalize(small.clamp(0, 1), self.steps.mean, self.steps.std))


Attack = Callable[[OnPhotos, Task, Tensor, float, int], Tensor]
"""Takes `steps` steps of a size from an image."""


def art(network: OnPhotos, task: Task, start: Tensor, size: float, steps: int) -> Tensor:
    from art.attacks.evasion import ProjectedGradientDescentPyTorch
    from art.estimators.classification import PyTorchClassifier

    classifier = PyTorchClassifier(
        network, nn.CrossEntropyLoss(), start.shape[1:], 1000, clip_values=(0, 1), device_type="cpu"
    )
    attack = ProjectedGradientDescentPyTorch(
        classifier,
        eps=task.epsilon,
        eps_step=size,
        max_iter=steps,
        targeted=task.target is not None,
        verbose=False,
    )
    aim = F.one_hot(torch.tensor([task.label if task.target is None else task.target]), 1000)
    return torch.from_numpy(attack.generate(start.numpy(), aim.numpy(), mask=task.mask.numpy()))


def captum(network: OnPhotos, task: Task, start: Tensor, size: float, steps: int) -> Tensor:
    from captum.robust import PGD

    attack = PGD(lambda images: network(images).softmax(1), lower_bound=0, upper_bound=1)
    attack.fgsm.zero_thresh = 0  # By default it takes no step where the gradient is small.
    aim, targeted = task.label if task.target is None else task.target, task.target is not None
    return attack.perturb(
        start, task.epsilon, size, steps, aim, targeted=targeted, mask=task.mask
    ).detach()


def foolbox(network: OnPhotos, task: Task, start: Tensor, size: float, steps: int) -> Tensor:
    import foolbox as peer

    attack = peer.attacks.LinfPGD(abs_stepsize=size, steps=steps, random_start=False)
    criterion = peer.Misclassification(torch.tensor([task.label]))
    return attack.run(
        peer.PyTorchModel(network, (0, 1), "cpu"), start, criterion, epsilon=task.epsilon
    )


def succeeds(model: Model, task: Task, image: Tensor, first: float) -> bool:
    probabilities = model.judge((image * 255).round() / 255, 255)[0].softmax(0)
    if task.target is not None:
        return bool(probabilities[task.target] >= 0.99)
    return bool(probabilities.argmax() != task.label or probabilities[task.label] < first - 0.5)


def stepping(model: Model, task: Task, size: float) -> tuple[int | None, Tensor]:
    """Captum, checked after each step: the steps that it needed, and its image.

    All three peers take the same plain sign steps, so that count serves them all.
    """
    network, image = OnPhotos(model), task.image
    for steps in range(1, MOST_STEPS + 1):
        moved = captum(network, task, image, size, 1)
        image = task.image + (moved - task.image).clamp(-task.epsilon, task.epsilon)
        if succeeds(model, task, image, task.first):
            return steps, image
    return None, image


def by_peer(attack: Attack, model: Model, tasks: list[Task], size: float, steps: list[int]) -> int:
    network, successes = OnPhotos(model), 0
    with TemporaryDirectory() as folder:
        for task, count in zip(tasks, steps, strict=True):
            first = float(model.judge(task.image, 255)[0].softmax(0)[task.label])
            write_png(Path(folder, "worst.png"), attack(network, task, task.image, size, count)[0])
            saved = to_tensor(Image.open(Path(folder, "worst.png")))[None]
            successes += succeeds(model, task, saved, first)
    return successes


def race(
    title: str, model: Model, data: Data, check: gs.Invariance, sizes: list[float], rounds: int
) -> None:
    suite = gs.Suite(model=model, data=data, checks=[check])
    context = prepare(suite, Path())
    samples = [model.adapt(sample) for sample in data.read(range(len(data)))]
    target = None if check.search.target is None else STREET_SIGN
    tasks = []
    for sample in samples:
        mask = torch.ones_like(sample.image)
        if check.region:
            mask = check.region.mask(sample) * torch.tensor([1.0, 0, 0]).view(3, 1, 1)
        first, label = model.judge(sample.image[None], 255)[0].softmax(0).max(0)
        tasks.append(
            Task(
                sample.image[None].contiguous(),
                mask[None],
                check.change.epsilon,
                target,
                int(label),
                float(first),
            )
        )
    trials = {size: [stepping(model, task, size)[0] for task in tasks] for size in sizes}
    size = min(
        sizes, key=lambda s: (trials[s].count(None), sum(n or MOST_STEPS for n in trials[s]))
    )
    steps = [count or MOST_STEPS for count in trials[size]]

    own_steps = 0

    def count(findings: list) -> int:
        nonlocal own_steps
        own_steps = sum(finding.queries for finding in findings)
        return sum(f.verdict == "gap" and (f.after.target_score or 1) >= 0.99 for f in findings)

    def search_alone() -> int:
        with TemporaryDirectory() as folder, model.measuring():
            work = Workspace(
                model,
                samples,
                Path(folder),
                context.batch_size,
                fused_model=lambda: context.executor.fused_model,
            )
            InvarianceJob(check.name, check.folder_name, check.fitted(context))(work)
            return count(read_findings(Path(folder)))

    def whole_run() -> int:
        with TemporaryDirectory() as folder:
            return count(gs.run(suite, folder).checks[0].findings)

    contenders = {"gapsight": search_alone, "gapsight, with set-up and report": whole_run}
    peers = {"art": art, "captum": captum} | ({} if check.region else {"foolbox": foolbox})
    for name, attack in peers.items():
        if find_spec(name):
            contenders[name] = partial(by_peer, attack, model, tasks, size, steps)
    contenders["captum, not told the steps"] = partial(
        by_peer, lambda _, task, *rest: stepping(model, task, size)[1], model, tasks, size, steps
    )
    successes: dict[str, int] = {}
    noting = {
        name: lambda n=name, run=run: successes.update({n: run()})
        for name, run in contenders.items()
    }

    def warm_up() -> None:
        """The trials above ran the network. This imports the peers, and makes the faster copy."""
        context.executor.fused_model(tasks[0].image)
        for name in peers.keys() & contenders:
            by_peer(peers[name], model, tasks[:1], size, [1])

    seconds = compare(noting, rounds, warm_up=warm_up)
    print_comparison(title, seconds)
    print(f"  Steps in all: gapsight {own_steps}, the peers {sum(steps)} of {size * 255:.0f}/255")
    if failed := {name: count for name, count in successes.items() if count < len(tasks)}:
        print(
            f"  These ratios do not count, as some succeeded on fewer than {len(tasks)}: {failed}"
        )
    else:
        best = min(seconds.keys() & peers, key=lambda name: median(seconds[name]))
        print(f"  Every contender succeeded on all {len(tasks)}. The best peer is {best}.")


def one_step(model: Model, data: Data, rounds: int, steps: int = 6) -> None:
    """The whole of a search step on photos, beside the model's passes on 224 px inputs."""
    check = gs.Invariance(name="step", change="pixels", search={"kind": "gradient", "steps": steps})
    context = prepare(gs.Suite(model=model, data=data, checks=[check]), Path())
    test = check.fitted(context)
    oracle = Oracle(model, test.expect, context.batch_size, context.executor.fused_model)
    samples = [
        model.adapt(sample) for sample in data.read(range(min(len(data), context.batch_size)))
    ]
    cases = [entry.case for entry in screen(samples, None, oracle, None, 0) if entry.case]
    trials = [
        test.plans[0].evaluator([cases[k] for k in group], oracle)
        for group in search_groups(check.change, cases, model)
    ]
    inputs = torch.rand(len(cases), 3, 224, 224)

    def bare() -> None:
        for own in inputs.split([len(evaluator.cases) for evaluator in trials]):
            for _ in range(steps):
                batch = own.clone().requires_grad_()
                torch.autograd.grad(model.module(batch).sum(), batch)
            with torch.no_grad():
                model.module(own)

    def search() -> None:
        for evaluator in trials:
            check.search.run(Problem(evaluator, steps))

    contenders = {"bare passes": bare, "gapsight": search}
    print_comparison(f"{steps} search steps on {len(cases)} photos", compare(contenders, rounds))


def large_photo(model: Model, photo: Path, rounds: int) -> None:
    """A whole run from a JPEG file, at two sizes of one photo."""
    check = gs.Invariance(name="hue", change="hue", search={"steps": 32}, evidence=False)
    with TemporaryDirectory() as folder:

        def run(file: Path) -> None:
            with TemporaryDirectory() as out:
                gs.run(gs.Suite(model=model, data=gs.load_data(file), checks=[check]), out)

        contenders = {}
        for width, height in ((600, 450), (4000, 3000)):
            file = Path(folder, f"{width}.jpg")
            Image.open(photo).convert("RGB").resize((width, height)).save(file, quality=92)
            contenders[f"{width} × {height}"] = partial(run, file)
        print_comparison("32 hues of one photo", compare(contenders, rounds))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("parts", nargs="*", default=["step", "large", "cars", "photos"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--photos", type=int, default=32)
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore")
    model, cars = gs.load_model("timm:resnet18.a1_in1k"), options.reference / "cars"
    files = sorted((options.reference / "imagenet").glob("*/*"))[: options.photos]
    photos = gs.load_data([Image.open(file).convert("RGB") for file in files])

    if "step" in options.parts:
        one_step(model, photos, options.rounds)
    if "large" in options.parts:
        large_photo(model, files[0], options.rounds)
    paint = gs.Invariance(
        name="paint",
        region="paint",
        change={"kind": "pixels", "channels": "r"},
        expect={"kind": "stays_in", "classes": "vehicle"},
        search={"steps": 15, "target": "street sign", "until": 0.99},
        evidence=False,
    )
    data = gs.load_data(cars / "photos", masks={"paint": cars / "paint"})
    if "cars" in options.parts:
        sizes = [n / 255 for n in (12, 16, 24)]
        race("Three cars to street sign at 0.99", model, data, paint, sizes, options.rounds)
    faint = gs.Invariance(
        name="faint",
        change={"kind": "pixels", "epsilon": "1/255"},
        search={"steps": MOST_STEPS, "until": "broken"},
        evidence=False,
    )
    if "photos" in options.parts:
        title = f"{len(files)} photos to the first gap, within 1/255"
        race(title, model, photos, faint, [1 / 255], options.rounds)


if __name__ == "__main__":
    main()
