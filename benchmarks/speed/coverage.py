"""Time all 18 published coverage settings beside the bare forward pass, and beside dnn-tip.

    cd benchmarks && python -m speed.coverage

dnn-tip takes part if it is installed (`pip install --no-deps dnn-tip`). Weights are random, which
changes no timing. Each round starts from an empty state, the costliest case for KMNC.
"""

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models import resnet18, resnet50

from gapsight.coverage import KMNC, NBC, NC, SNAC, TKNC, TKNP, CoverageState, Profile, Recorder
from lenets import lenet5
from speed.timing import compare, print_comparison

SETTINGS = [
    *(KMNC(k=k) for k in (1_000, 10_000)),
    *(kind(margin=margin) for kind in (NBC, SNAC) for margin in (0, 0.5, 1)),
    *(kind(k=k) for kind in (TKNC, TKNP) for k in (1, 2, 3)),
    *(NC(threshold=threshold) for threshold in (0, 0.2, 0.5, 0.75)),
]

# The builder, an image's shape, the batch size, and the batches in a round.
MODELS = {
    "LeNet-5": (lenet5, (1, 28, 28), 256, 40),
    "ResNet-18": (resnet18, (3, 224, 224), 16, 4),
    "ResNet-50": (resnet50, (3, 224, 224), 16, 4),
}

# dnn-tip holds a byte for each input, neuron and section: 4.4 GB a batch on ResNet-50 at 10,000.
PEER_SECTIONS = 10


def bare(network: nn.Module, batches: list[Tensor]) -> None:
    with torch.no_grad():
        for batch in batches:
            network(batch)


def all_settings(recorder: Recorder, profile: Profile, batches: list[Tensor]) -> None:
    state = CoverageState(recorder.layout, SETTINGS, profile)
    with recorder.model.measuring():
        for batch in batches:
            state.update(recorder(batch))


def dnn_tip(network: nn.Module, training: Tensor, batches: list[Tensor]) -> Callable[[], None]:
    """Its five criteria, one setting each, on as many neurons. It leaves hooks to the user."""
    from dnn_tip import neuron_coverage as peer

    def layers(batch: Tensor) -> list[np.ndarray]:
        means = []

        def keep(module, inputs, output):
            means.append((output.mean((2, 3)) if output.ndim == 4 else output.clone()).numpy())

        weighted = [one for one in network.modules() if isinstance(one, nn.Conv2d | nn.Linear)]
        hooks = [module.register_forward_hook(keep) for module in weighted]
        bare(network, [batch])
        for hook in hooks:
            hook.remove()
        return means

    seen = layers(training)
    least, greatest, std = ([f(one, axis=0) for one in seen] for f in (np.min, np.max, np.std))
    criteria = [
        peer.KMNC(least, greatest, PEER_SECTIONS),
        peer.NBC(least, greatest, std, 0),
        peer.SNAC(greatest, std, 0),
        peer.TKNC(3),
        peer.NAC(0.75),
    ]

    def measure() -> None:
        covered = [False] * len(criteria)
        for activations in map(layers, batches):
            for number, criterion in enumerate(criteria):
                covered[number] |= criterion(activations)[1].any(0)

    return measure


def overhead(
    name: str, rounds: int, share: float = 1, clock: Callable[[], float] = time.perf_counter
) -> dict[str, list[float]]:
    """Seconds for each contender on one of `MODELS`, with the default neurons."""
    build, shape, batch_size, count = MODELS[name]
    torch.manual_seed(0)
    network = build().eval()
    training, *batches = torch.rand(1 + max(1, round(count * share)), batch_size, *shape)
    recorder = Recorder.of(network, training)
    profile = Profile(recorder.layout).update(recorder(training))
    contenders = {
        "bare forward pass": lambda: bare(network, batches),
        "gapsight, 18 settings": lambda: all_settings(recorder, profile, batches),
    }
    if find_spec("dnn_tip"):
        contenders[f"dnn-tip, 5 settings (k={PEER_SECTIONS})"] = dnn_tip(network, training, batches)
    return compare(contenders, rounds, clock)


def state_size() -> tuple[int, int]:
    """The neurons of ResNet-50 as DeepGauge counts them, and the bytes of all 18 settings."""
    images = torch.rand(2, 3, 64, 64)
    recorder = Recorder.of(resnet50(), images, {"kind": "deepgauge", "logits": False})
    activations = recorder(images)
    state = CoverageState(recorder.layout, SETTINGS, Profile(recorder.layout).update(activations))
    return recorder.layout.neurons, state.update(activations).nbytes


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--share", type=float, default=1, help="of the usual batches in a round")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, on one thread")
    options = parser.parse_args(arguments)
    clock = time.process_time if options.cpu_time else time.perf_counter
    for name in options.models or MODELS:
        print_comparison(name, overhead(name, options.rounds, options.share, clock))
    neurons, size = state_size()
    print(f"State of all 18 settings for {neurons:,} neurons: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
