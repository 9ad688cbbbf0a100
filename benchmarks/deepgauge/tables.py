"""The study's results as CSV and Markdown."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean

from .grid import CRITERIA, SETTINGS, Grid, settings_of
from .published import TEST, published


def write_csv(grids: Sequence[Grid], file: Path) -> None:
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["model", "data", "setting", "value", "control", "published"])
        for grid in grids:
            for data, setting, value, control in _cells(grid):
                figures = value, control, published(grid, data, setting)
                rounded = [None if figure is None else round(figure, 3) for figure in figures]
                writer.writerow([grid.model, data, setting, *rounded])


def write_markdown(grids: Sequence[Grid], file: Path) -> None:
    sections = {
        "Attacks": _attacks(grids),
        "Gains": _gains(grids),
        "Beside the published figures": _comparison(grids),
        **{grid.model: _grid(grid) for grid in grids},
    }
    text = "\n".join(f"### {title}\n\n{body}" for title, body in sections.items())
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def _cells(grid: Grid) -> Iterator[tuple[str, str, float, float | None]]:
    for setting in SETTINGS:
        yield TEST, setting, grid.test[setting], None
        for name, attack in grid.attacks.items():
            yield name, setting, attack.figures[setting], attack.control[setting]


def _attacks(grids: Sequence[Grid]) -> str:
    rows = [
        [grid.model, name, f"{a.images:,}", f"{a.gaps:,}", f"{a.median_l2 or 0:.2f}"]
        for grid in grids
        for name, a in grid.attacks.items()
    ]
    return _table(["Model", "Attack", "Images made", "Gaps", "Median L2"], rows)


def _gains(grids: Sequence[Grid]) -> str:
    rows = []
    for criterion in CRITERIA:
        cases = [
            (grid.test[setting], attack.figures[setting], attack.control[setting])
            for grid in grids
            for attack in grid.attacks.values()
            for setting in settings_of(criterion)
        ]
        tests, attacked, controls = map(mean, zip(*cases, strict=True))
        rows.append(
            [
                criterion,
                len(cases),
                sum(figure > test for test, figure, _ in cases),
                *(_gain(criterion, figure, tests) for figure in (attacked, controls)),
                sum(figure > control for _, figure, control in cases),
                sum(figure < control for _, figure, control in cases),
            ]
        )
    heads = ["Criterion", "Cases", "Raised", "Mean gain", "Control's gain"]
    note = "A case is one model, attack and setting. Gains are over the test set alone.\n\n"
    return note + _table([*heads, "Above control", "Below control"], rows)


def _gain(criterion: str, figure: float, test: float) -> str:
    gain = f"{figure - test:+,.0f}" if criterion == "TKNP" else f"{figure - test:+.1f} points"
    return f"{gain} ({figure / test - 1:+.0%})" if test else gain


def _comparison(grids: Sequence[Grid]) -> str:
    rows = [
        [grid.model, setting, _data_name(data), f"{theirs:g}", _written(setting, value)]
        for grid in grids
        for data, setting, value, _ in _cells(grid)
        if (theirs := published(grid, data, setting)) is not None
    ]
    if not rows:
        return "The study gives no numbers for this model.\n"
    return _table(["Model", "Setting", "Data", "Published", "Ours"], rows)


def _grid(grid: Grid) -> str:
    rows = [
        [
            setting,
            _written(setting, grid.test[setting]),
            *(
                f"{_written(setting, a.figures[setting])} ({_written(setting, a.control[setting])})"
                for a in grid.attacks.values()
            ),
        ]
        for setting in SETTINGS
    ]
    note = (
        f"{grid.neurons:,} neurons, profiled on {grid.profiled:,} images. {grid.inputs:,} test "
        f"images, {grid.wrong:,} of them wrong already.\nPercent, but counts for TKNP. "
        "The harmless control is in brackets.\n\n"
    )
    return note + _table(["Setting", *map(_data_name, (TEST, *grid.attacks))], rows)


def _data_name(data: str) -> str:
    return "Test" if data == TEST else f"+ {data}"


def _written(setting: str, figure: float) -> str:
    if setting.startswith("TKNP"):
        return f"{figure:,.0f}"
    return f"{figure:.2f}" if 0 < figure < 0.25 else f"{figure:.1f}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (heads, *rows)]
    return "".join([lines[0], "|---" * len(heads) + "|\n", *lines[1:]])
