"""Gather a preview's pictures, warnings and times, and write its page."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from gapsight.checks import Check, Invariance
from gapsight.core.files import write_atomically
from gapsight.core.output_folder import guard_output
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.data.subset import drawn_from
from gapsight.engine import (
    Case,
    MetamorphicTest,
    Oracle,
    Plan,
    Screened,
    cost_of,
)
from gapsight.models import Model
from gapsight.models.fusing import fuse
from gapsight.models.modes import plain_autograd
from gapsight.report.pictures import Picture, as_model_sees, embed, with_region
from gapsight.report.templating import environment
from gapsight.report.wording import counted, duration
from gapsight.runner import Suite, load_suite
from gapsight.runner.context import RunContext
from gapsight.runner.execute import prepare
from gapsight.workflows.preview import expected, unreadable
from gapsight.workflows.preview.extremes import extremes

PREVIEW_FILE = "preview.html"

_SIGNATURE = b'<meta name="generator" content="gapsight preview">'
_SIDE = 320
_DRAWS = 1, 4, 16
_MOSTLY_VISIBLE = 0.9
_FRAME_COLOUR = (255, 214, 0)
_NOT_SHOWN = {
    "shortcuts": (
        "Its edits depend on the cues that it finds, so there is nothing to show yet. "
        "`discover` writes a suite that states them, and that suite can be previewed.",
    )
}

Figure = tuple[str, Picture | None]


@dataclass
class CheckPreview:
    name: str
    statement: str | None
    expects: str
    timing: str = "Not estimated."
    seconds: tuple[float, float] | None = None
    """With no gap, and with one on every sample."""
    warnings: list[str] = field(default_factory=list)
    samples: list[tuple[str, list[Figure]]] = field(default_factory=list)
    claims: dict[str, list[str]] = field(default_factory=dict)
    """What must hold for each of those samples."""


@dataclass(frozen=True)
class Preview:
    model: str
    preprocessing: str
    data: str
    notes: tuple[str, ...]
    checks: list[CheckPreview]
    file: Path

    @property
    def total(self) -> str:
        known = [check.seconds for check in self.checks if check.seconds]
        if not known:
            return "No check's time could be estimated."
        rest = len(self.checks) - len(known)
        span = _span(sum(low for low, _ in known), sum(high for _, high in known))
        without = f", without {counted(rest, 'check')} not estimated" if rest else ""
        return f"In all{without}: {span} Searches that stop early take less."


def preview(
    suite: Suite | str | Path,
    out: Path,
    *,
    samples: int = 3,
    batch_size: int | None = None,
    device: str = "auto",
) -> Preview:
    """Write `out/preview.html` for `samples` of each check's images, drawn at random."""
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    file = (out / PREVIEW_FILE).absolute()
    context = prepare(suite, out, batch_size=batch_size, device=device)
    guard_output(out, [PREVIEW_FILE], is_ours=lambda page: _SIGNATURE in page.read_bytes())
    model, data = context.model, context.data
    with suite.placing_errors(), plain_autograd(), model.measuring():
        fused = fuse(model, context.first_sample.image.shape)
        checks = [_of_check(check, context, fused, samples) for check in suite.checks]
        for check, shown_check in zip(suite.checks, checks, strict=True):
            shown_check.warnings += unreadable.of_profiles(check, context)
        notes = *data.notes, *unreadable.of_data(data, "The data", context)
    described = f"{data.name} ({counted(len(data), 'sample')})"
    shown = Preview(model.name, model.preprocessing.describe(), described, notes, checks, file)
    page = environment().get_template("preview.html.j2").render(preview=shown)
    write_atomically(file, page.encode())
    return shown


def _of_check(check: Check, context: RunContext, fused: Model, count: int) -> CheckPreview:
    if not isinstance(check, Invariance):
        shown = CheckPreview(check.name, check.statement, expected.of_other(check))
        shown.warnings += _NOT_SHOWN.get(check.kind, ())
        return shown
    model, test = context.model, check.fitted(context)
    shown = CheckPreview(check.name, check.statement, expected.of_invariance(check, test.expect))
    chosen = check.selected(context.data, model, context.seed)
    oracle = Oracle(model, test.expect, context.batch_size, fused)
    # An image of the class that must not attract makes no claim, so more may have to be drawn.
    for times in _DRAWS:
        shown.warnings.clear()
        data = drawn_from(chosen, count * times, context.seed)
        samples = list(_readable(data, model, shown.warnings))
        entries = test.screen(samples, oracle)
        claiming = list(dict.fromkeys(entry.sample.id for entry in entries))
        if len(claiming) >= min(count, len(samples)) or len(data) == len(chosen):
            break
    if samples and not claiming:
        shown.warnings.append("The expectation says nothing about any image that was drawn.")
    tested = round(len(chosen) * len(claiming) / max(len(samples), 1))
    entries = [entry for entry in entries if entry.sample.id in claiming[:count]]
    for entry in {entry.sample.id: entry for entry in reversed(entries)}.values():
        shown.samples.insert(0, (entry.sample.id, list(_figures(entry, test, oracle))))
        own = [one for one in entries if one.sample.id == entry.sample.id]
        shown.claims[entry.sample.id] = expected.of_sample(own, test.expect)
        if warning := _warning(entry):
            shown.warnings.append(f"{entry.sample.id}: {warning}")
    if cases := [entry.case for entry in entries if entry.case]:
        cost = cost_of(test, cases, oracle)
        searches = round(tested * len(cases) / len({case.sample.id for case in cases}))
        shown.seconds = searches * cost.seconds, searches * (cost.seconds + cost.gap_seconds)
        shown.timing = (
            f"{counted(tested, 'sample')}, up to {searches * (cost.passes + cost.gap_passes):,} "
            f"passes: {_span(*shown.seconds)}"
        )
    return shown


def _readable(data: Data, model: Model, warnings: list[str]) -> Iterator[Sample]:
    for entry in data.read(range(len(data)), model.preprocessing.input_side):
        if isinstance(entry, Sample):
            yield model.adapt(entry)
        else:
            warnings.append(f"{entry.sample}: {entry.reason}")


def _warning(entry: Screened) -> str | None:
    if entry.reason is None and entry.visible is not None and entry.visible < _MOSTLY_VISIBLE:
        return f"The model's crop hides {1 - entry.visible:.0%} of the region."
    return entry.reason


def _figures(entry: Screened, test: MetamorphicTest, oracle: Oracle) -> Iterator[Figure]:
    sample, preprocessing = entry.sample, oracle.model.preprocessing
    original, frame = _as_image(sample.image), preprocessing.frame(sample.size)
    framed = original.copy()
    if tuple(map(round, frame)) != (0, 0, *original.size):
        width = max(1, max(original.size) // 160)
        ImageDraw.Draw(framed).rectangle(frame, outline=_FRAME_COLOUR, width=width)
        yield "Original, with the model's crop", embed(framed, _SIDE)
    else:
        yield "Original", embed(original, _SIDE)
    seen = as_model_sees(original, frame, preprocessing.input_size(sample.size))
    answer = f": {entry.before.answer.text}" if entry.before else ""
    yield f"As the model sees it{answer}", embed(seen, _SIDE)
    if entry.region is not None:
        outlined = with_region(original, _as_image(entry.region[None]))
        yield "The region, which may change", embed(outlined, _SIDE)
    if entry.case:
        for plan in test.plans:
            yield from _at_extremes(plan, entry.case, oracle)


def _at_extremes(plan: Plan, case: Case, oracle: Oracle) -> Iterator[Figure]:
    evaluator = plan.evaluator([case], oracle)
    for point in extremes(evaluator, 0).split(1):
        (picture,) = evaluator.pictures([(0, point[0])])
        values = {name: value[0] for name, value in evaluator.spaces[0].unpack(point.cpu()).items()}
        yield plan.change.describe(values), embed(_as_image(picture.image), _SIDE)


def _as_image(image: Tensor) -> Image.Image:
    pixels = (image.expand(3, -1, -1).permute(1, 2, 0).cpu().numpy() * 255).round()
    return Image.fromarray(pixels.astype(np.uint8))


def _span(low: float, high: float) -> str:
    if duration(low) == duration(high):
        return f"about {duration(low)}."
    return f"about {duration(low)} with no gap, and {duration(high)} with a gap on every sample."
