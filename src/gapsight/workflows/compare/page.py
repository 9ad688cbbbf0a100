"""A comparison as one HTML page, which needs no other file."""

from dataclasses import dataclass
from pathlib import Path

from gapsight.checks.comparison import ComparedCheck, ComparedCurve, Difference, Line, Turned
from gapsight.core.answer import Answer
from gapsight.core.files import write_atomically
from gapsight.core.output_folder import guard_output
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.overlays import with_answer
from gapsight.report.pictures import Picture, embed, read_image
from gapsight.report.templating import environment
from gapsight.runner import Results
from gapsight.workflows.compare import results as told
from gapsight.workflows.compare.results import Comparison

PAGE_FILE = "comparison.html"

_SIGNATURE = b'<meta name="generator" content="gapsight compare">'
_MOST_PICTURES, _MOST_LISTED = 12, 500
_SIDE, _LEVEL_SIDE = 320, 160
_TONES = {0: "passed", 1: "failed", 3: "inconclusive"}


@dataclass(frozen=True)
class _Curve:
    curve: ComparedCurve
    chart: LineChart | None
    levels: list[tuple[str, Picture | None]]
    tests: list[Difference]


def write_page(comparison: Comparison, a: Results, b: Results, file: Path) -> None:
    guard_output(file.parent, [file.name], is_ours=_is_page)
    wrong = _of_each_class_first(comparison.newly_wrong)
    page = (
        environment()
        .get_template("comparison.html.j2")
        .render(
            comparison=comparison,
            runs={"A": a, "B": b},
            tone=_TONES[comparison.exit_status],
            headline=told.headline(comparison),
            grounds=told.grounds(comparison),
            notes=told.other_notes(comparison),
            clean=told.on_clean_images(comparison),
            pictures=_pictures(wrong, a.folder, b.folder),
            listed={
                "wrong": comparison.newly_wrong[:_MOST_LISTED],
                "right": comparison.newly_right[:_MOST_LISTED],
            },
            checks=[(one, _curves(one, a.folder, b.folder)) for one in comparison.checks],
        )
    )
    write_atomically(file, page.encode())


def _is_page(file: Path) -> bool:
    return file.is_file() and _SIGNATURE in file.read_bytes()


def _of_each_class_first(turned: tuple[Turned, ...]) -> list[Turned]:
    """In rounds, of which each holds one of every class, the worst hit first."""
    by_class: dict[str | None, list[Turned]] = {label: [] for label in told.classes_of(turned)}
    for one in turned:
        by_class.setdefault(one.label, []).append(one)
    ranked = [(rank, one) for own in by_class.values() for rank, one in enumerate(own)]
    return [one for _, one in sorted(ranked, key=lambda each: each[0])]


def _pictures(turned: list[Turned], a: Path, b: Path) -> list[tuple[Turned, Picture]]:
    shown = []
    for one in [x for x in turned if x.a_picture or x.b_picture][:_MOST_PICTURES]:
        image = read_image(b, one.b_picture) or read_image(a, one.a_picture)
        if image and one.box:
            left, top, right, bottom = (x * s for x, s in zip(one.box, image.size * 2, strict=True))
            image = with_answer(image, Answer(text="", missing=(left, top, right, bottom)), _SIDE)
        if picture := embed(image, _SIDE):
            shown.append((one, picture))
    return shown


def _curves(check: ComparedCheck, a: Path, b: Path) -> list[_Curve]:
    return [
        _Curve(
            curve,
            line_chart(
                {"A": _points(curve.a), "B": _points(curve.b)},
                f"level of {curve.unit}",
                y_covers=(0,),
            ),
            _levels(curve.b, b) or _levels(curve.a, a),
            [one for one in check.differences if one.curve == curve.title],
        )
        for curve in check.curves
    ]


def _points(line: Line) -> list[tuple[float, float]]:
    """By level, since amounts may fall, as those of exposure do."""
    return [(level, 100 * y) for level, y in enumerate(line.scores) if y is not None]


def _levels(line: Line, folder: Path) -> list[tuple[str, Picture | None]]:
    pictures = [embed(read_image(folder, path), _LEVEL_SIDE) for path in line.pictures]
    return list(zip(line.texts, pictures, strict=True)) if all(pictures) else []
