"""Time a scan of ImageNet photos with ResNet-18, beside as many bare passes as it really made.

    cd benchmarks && python -m speed.scan REFERENCE_DATA [--budget N] [--megapixels 0 1]

The scan is timed from the loaded model to the written report. Bare passes are timed before and
after it, in batches of the default size, and scaled to its count.
"""

import argparse
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor, nn

import gapsight as gs
from gapsight.models import Model
from gapsight.workflows.scan import DEFAULT_BUDGET
from speed.timing import print_row

BATCH, BARE_BATCHES = 16, 5


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """Counts the images that any model is given, and those whose gradient is taken."""
    passes, original = Counter[str](), Model._raw

    # A hook on the network would keep gapsight from making its faster copy.
    def counted(model: Model, inputs: Tensor) -> object:
        passes["forward"] += len(inputs)
        if inputs.requires_grad and torch.is_grad_enabled():
            inputs = inputs.view_as(inputs)
            inputs.register_hook(lambda gradient: passes.update(backward=len(gradient)))
        return original(model, inputs)

    with patch.object(Model, "_raw", counted):
        yield passes


def bare_seconds(network: nn.Module, clock: Callable[[], float], *, backward: bool) -> float:
    """Of one pass, after a batch to warm up."""
    inputs, starts = torch.rand(BATCH, 3, 224, 224, requires_grad=backward), []
    with torch.set_grad_enabled(backward):
        for _ in range(2 if backward else 1 + BARE_BATCHES):
            starts.append(clock())
            outputs = network(inputs)
            if backward:
                torch.autograd.grad(outputs.sum(), inputs)
    return (clock() - starts[1]) / (len(starts) - 1) / BATCH


def enlarged(photos: Path, folder: Path, megapixels: float) -> Path:
    for file in photos.glob("*/*"):
        photo, target = Image.open(file).convert("RGB"), folder / file.relative_to(photos)
        scale = math.sqrt(megapixels * 1e6 / (photo.width * photo.height))
        target.parent.mkdir(parents=True, exist_ok=True)
        photo.resize([round(side * scale) for side in photo.size]).save(target, "JPEG", quality=92)
    return folder


def measure(
    title: str, model: Model, photos: Path, budget: int, seed: int, clock: Callable[[], float]
) -> None:
    network = model.module.eval()
    before = bare_seconds(network, clock, backward=False)
    with TemporaryDirectory() as out, counting() as passes:
        start = clock()
        results = gs.scan(model, photos, out, budget=budget, seed=seed)
        seconds = clock() - start
    forward = (before + bare_seconds(network, clock, backward=False)) / 2
    bare = (passes["forward"] - passes["backward"]) * forward
    if passes["backward"]:
        bare += passes["backward"] * bare_seconds(network, clock, backward=True)
    print_row(title, f"{passes['forward']:,}", f"{seconds:.0f} s", f"{seconds / bare:.2f}×")
    for check in results.checks[:3]:
        print(f"    {check.name}: {check.headline}", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--budget", type=int, default=DEFAULT_BUDGET)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--megapixels", type=float, nargs="+", default=[0, 1], help="0 leaves the photos alone"
    )
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args(arguments)
    clock = time.process_time if options.cpu_time else time.perf_counter
    model, photos = gs.load_model("timm:resnet18.a1_in1k"), options.reference / "imagenet"
    print(f"Scans with a budget of {options.budget:,}: passes, time, and ratio to the bare passes")
    for size in options.megapixels:
        with TemporaryDirectory() as folder:
            title = f"Enlarged to {size:g} megapixel" if size else "120 ImageNet photos"
            own = enlarged(photos, Path(folder), size) if size else photos
            measure(title, model, own, options.budget, options.seed, clock)


if __name__ == "__main__":
    main()
