"""A panel for each model and criterion, with a group of bars for each setting."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .grid import CRITERIA, Grid, settings_of
from .published import TEST, published

_COLOURS = ("#a6a6a6", "#56b4e9", "#0072b2", "#e69f00", "#009e73")
_BAR = 0.17


def plot(grids: Sequence[Grid], file: Path) -> None:
    columns = 2 if len(grids) == 1 else len(grids)
    panels = [(grid, criterion) for criterion in CRITERIA for grid in grids]
    rows = len(panels) // columns
    figure = Figure(figsize=(3.6 * columns, 1.8 * rows + 0.4), layout="constrained")
    legend = {}
    for axes, (grid, criterion) in zip(figure.subplots(rows, columns).flat, panels, strict=True):
        _panel(axes, grid, criterion)
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    figure.legend(
        legend.values(), legend, loc="outside upper center", ncols=7, frameon=False, fontsize=8
    )
    figure.savefig(file, dpi=90)


def _panel(axes: Axes, grid: Grid, criterion: str) -> None:
    settings = settings_of(criterion)
    series = {TEST: grid.test} | {name: attack.figures for name, attack in grid.attacks.items()}
    for number, (data, figures) in enumerate(series.items()):
        places = [k + (number - len(series) // 2) * _BAR for k in range(len(settings))]
        label = data if data == TEST else f"+ {data}"
        axes.bar(places, [figures[s] for s in settings], _BAR, color=_COLOURS[number], label=label)
        for place, setting in zip(places, settings, strict=True):
            if data != TEST:
                control, ends = grid.attacks[data].control[setting], (-_BAR / 2, _BAR / 2)
                axes.hlines(control, *(place + end for end in ends), "black", label="control")
            if (theirs := published(grid, data, setting)) is not None:
                axes.plot(place, theirs, "D", color="#d41159", markersize=3.5, label="published")
    axes.set_xticks(range(len(settings)), [setting.split()[1] for setting in settings])
    unit = "count" if criterion == "TKNP" else "%"
    axes.set_title(f"{grid.model}: {criterion} ({unit})", fontsize=9, loc="left")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
