"""Average Stability with Xplique's defaults, beside the bare passes that it needs and two peers.

    cd benchmarks && python -m speed.stability [--rounds N] [--cpu-time]

Every contender explains each input and 20 neighbours by saliency, in batches of at most 64.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import captum.attr
import captum.metrics
import torch
import torchvision
from torch import Tensor, nn

from gapsight.explain import AverageStability, Saliency
from lenets import lenet5
from speed.timing import compare, print_comparison

NEIGHBOURS, BATCH, RADIUS = 20, 64, 0.1


def contenders(net: nn.Module, inputs: Tensor) -> dict[str, Callable[[], object]]:
    with torch.no_grad():
        logits = net(inputs)
    classes = logits.argmax(1)
    targets = nn.functional.one_hot(classes, logits.shape[1]).float()
    # Made beforehand, so that the floor pays for the network alone.
    variants = torch.cat([inputs + RADIUS * torch.rand_like(inputs) for _ in range(NEIGHBOURS + 1)])
    batches = list(
        zip(variants.split(BATCH), targets.repeat(NEIGHBOURS + 1, 1).split(BATCH), strict=True)
    )

    def bare() -> None:
        for batch, weights in batches:
            batch = batch.detach().requires_grad_()
            torch.autograd.grad(net(batch), batch, weights)

    def bare_and_forward() -> None:
        bare()
        with torch.no_grad():
            for batch, _ in batches:
                net(batch)

    def gapsight(build: Callable[[nn.Module], object] = Saliency, **options: bool) -> float:
        return AverageStability(net, inputs, targets, **options).evaluate(build(net))

    def by_captum() -> None:
        for batch, own in zip(inputs.split(BATCH), classes.split(BATCH), strict=True):
            captum.metrics.sensitivity_max(
                captum.attr.Saliency(net).attribute,
                batch,
                perturb_radius=RADIUS,
                n_perturb_samples=NEIGHBOURS,
                max_examples_per_batch=BATCH,
                target=own,
            )

    def by_quantus() -> None:
        import quantus

        quantus.AvgSensitivity(nr_samples=NEIGHBOURS, lower_bound=RADIUS, disable_warnings=True)(
            model=net,
            x_batch=inputs.numpy(),
            y_batch=classes.numpy(),
            explain_func=quantus.explain,
            explain_func_kwargs={"method": "Saliency"},
            device="cpu",
            batch_size=BATCH,
        )

    return {
        "bare forward and gradient passes": bare,
        "gapsight": gapsight,
        "gapsight with Captum's Saliency": lambda: gapsight(captum.attr.Saliency),
        "Captum sensitivity_max": by_captum,
        **({"Quantus AvgSensitivity": by_quantus} if find_spec("quantus") else {}),
        "bare passes and one more forward": bare_and_forward,
        "gapsight, same prediction only": lambda: gapsight(same_prediction=True),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time Average Stability.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--digits", type=int, default=256, help="inputs of LeNet-5")
    parser.add_argument("--photos", type=int, default=2, help="inputs of ResNet-18")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args(arguments)
    clock = time.process_time if options.cpu_time else time.perf_counter
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    cases = {
        "LeNet-5": (lenet5(), torch.rand(options.digits, 1, 28, 28)),
        "ResNet-18": (torchvision.models.resnet18(), torch.rand(options.photos, 3, 224, 224)),
    }
    for name, (net, inputs) in cases.items():
        if len(inputs):
            seconds = compare(contenders(net.eval(), inputs), options.rounds, clock)
            print_comparison(f"Average Stability, {name}, {len(inputs)} inputs", seconds)


if __name__ == "__main__":
    main()
