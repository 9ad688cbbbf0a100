"""Time contenders side by side, so that a machine's moods hit all of them alike."""

import time
from collections.abc import Callable
from statistics import median


def compare(
    contenders: dict[str, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
    warm_up: Callable[[], object] | None = None,
) -> dict[str, list[float]]:
    """The seconds that each contender took in each round, after `warm_up` or else one round."""
    names = list(contenders)
    for run in [warm_up] if warm_up else contenders.values():
        run()
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)  # Each takes its turn at going first.
        for name in names[first:] + names[:first]:
            start = clock()
            contenders[name]()
            seconds[name].append(clock() - start)
    return seconds


def print_comparison(title: str, seconds: dict[str, list[float]]) -> None:
    """Median times, and the ratios to the first contender within a round: median and range."""
    floor = next(iter(seconds.values()))
    print(title)
    for name, own in seconds.items():
        ratios = [mine / other for mine, other in zip(own, floor, strict=True)]
        ratio = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        print_row(name, f"{median(own):.3g} s", ratio)


def print_row(*cells: str) -> None:
    """A row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)
