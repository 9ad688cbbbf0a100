"""Count a detector's passes for an image with 20 objects, against those for one object.

cd benchmarks && python -m speed.objects
"""

import torch
from torch import Tensor

import gapsight as gs
from speed.timing import print_row

MANY = 20


def passes(search: str, objects: int, steps: int = 32) -> int:
    """Of a whole run. Each object has its own worst hue, so each needs its own verification."""
    seen = 0
    boxes = torch.tensor([[2.0 + 6 * k, 10, 7 + 6 * k, 40] for k in range(objects)])
    tints = torch.randn(objects, 3, generator=torch.Generator().manual_seed(0))

    def detector(images: Tensor) -> list[dict[str, Tensor]]:
        nonlocal seen
        seen += len(images)
        scores = 0.8 + 0.1 * (images.mean((2, 3)) @ tints.T).tanh()
        return [{"boxes": boxes, "scores": one, "labels": torch.zeros(objects)} for one in scores]

    model = gs.load_model(detector, task="detection", labels=["car"])
    image = torch.tensor([0.8, 0.3, 0.1]).view(1, 3, 1, 1).expand(1, 3, 64, 128)
    check = gs.Invariance(
        name="hue", change="hue", search={"kind": search, "steps": steps}, health_check=False
    )
    results = gs.run(gs.Suite(model=model, data=gs.load_data(image), checks=[check]))
    assert results["hue"].gap_rate.total == objects
    return seen


def main() -> None:
    print(f"Passes for 1 and for {MANY} objects, and their ratio")
    for search in ("grid", "random"):
        one, many = passes(search, 1), passes(search, MANY)
        print_row(f"A {search} search of 32 hues", str(one), str(many), f"{many / one:.2f}×")


if __name__ == "__main__":
    main()
