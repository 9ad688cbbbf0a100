"""Time contenders side by side, so that a machine's moods hit all of them alike."""

import time
from collections.abc import Callable
from statistics import median


def compare(
    contenders: dict[str, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, list[float]]:
    """The seconds that each contender took in each round, after one round to warm up."""
    names = list(contenders)
    for name in names:
        contenders[name]()
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)  # Each takes its turn at going first.
        for name in names[first:] + names[:first]:
            start = clock()
            contenders[name]()
            seconds[name].append(clock() - start)
    return seconds


def print_comparison(title: str, seconds: dict[str, list[float]]) -> None:
    """Medians with their range, and the median ratio to the first contender within a round."""
    floor = next(iter(seconds.values()))
    width = max(map(len, seconds))
    print(title)
    for name, own in seconds.items():
        ratios = [mine / other for mine, other in zip(own, floor, strict=True)]
        print(
            f"  {name:{width}}  {median(own):8.3f} s ({min(own):.3f} to {max(own):.3f})"
            f"  {median(ratios):6.2f} × ({min(ratios):.2f} to {max(ratios):.2f})"
        )


def print_row(*cells: str) -> None:
    """A row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)
