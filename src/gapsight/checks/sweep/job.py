"""One unit of a sweep: every level of every change on a block of images."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from torch import Tensor

from gapsight.checks.base import Job, Workspace
from gapsight.checks.sweep.design import Design
from gapsight.checks.sweep.outcomes import BOX_COLUMNS, COUNT_COLUMNS, Outcomes
from gapsight.checks.sweep.results import Loss
from gapsight.checks.sweep.scoring import LeftOut, Score, Scored, Scorer
from gapsight.checks.sweep.series import Changed, Source, Swept
from gapsight.checks.sweep.worst import WorstCases
from gapsight.core.fingerprint import fingerprint
from gapsight.core.record import Record
from gapsight.core.sample import Box, Sample
from gapsight.coverage.storage import write_arrays
from gapsight.data.png import write_png
from gapsight.data.reduction import Array
from gapsight.engine import Plan, predict
from gapsight.expectations import Unchanged

CLEAN = "clean"
MOST_LOSSES = 4

_OUTCOMES_FILE, _BLOCK_FILE = "outcomes.safetensors", "block.json"


def key_of(curve: int, level: int, *, worst: bool = False) -> str:
    """Names the outcomes at a point."""
    return f"{curve + 1}-{level}{'-worst' * worst}"


class Lost(Loss):
    """A loss, with what it takes to rank it and to draw it."""

    sureness: float
    box_before: Box | None
    box_after: Box | None

    @property
    def rank(self) -> tuple[int, float]:
        return self.level, -self.sureness


class Block(Record):
    """What a unit found, besides its outcomes."""

    read: list[str]
    """The ids of all its samples."""
    left_out: dict[str, int]
    """How many were not scored, by reason."""
    example: str | None
    """A sample that the model has right."""
    not_finite: int
    blind: int
    altered: list[str]
    """The changes that altered a pixel."""
    lost: dict[str, list[Lost]]

    @classmethod
    def load(cls, unit: Path) -> "Block":
        return cls.model_validate_json((unit / _BLOCK_FILE).read_bytes())


@dataclass(frozen=True)
class SweepJob(Job):
    title: str
    design: Design
    scorer: Scorer
    plans: dict[str, Plan]
    """For the worst case of each change, if that is asked for."""
    keep_in: str | None
    """The folder for every picture, if they are kept."""

    def fingerprint(self) -> str | None:
        return fingerprint("sweep", self.design, self.scorer, self.plans, self.keep_in)

    def __call__(self, work: Workspace) -> None:
        _Unit(self, work).run()

    def outcomes(self, units: Sequence[Path], key: str) -> Outcomes:
        """One point's outcomes. Each is read on its own, since all would fill the memory."""
        parts, draws = [], 1 if key == CLEAN or key.endswith("worst") else self.design.draws
        for unit in units:
            with safe_open(unit / _OUTCOMES_FILE, "np") as stored:
                facts = json.loads(stored.metadata()["facts"])
                tables = [stored.get_tensor(f"{key}/{name}") for name in ("counts", "boxes")]
            names = tuple(facts["samples"]), tuple(facts["classes"])
            parts.append(Outcomes(self.scorer.counted, *names, tables[0], tables[1], draws))
        return Outcomes.join(parts)


class _Unit:
    def __init__(self, job: SweepJob, work: Workspace) -> None:
        self.job, self.work, self.design = job, work, job.design
        self.model = job.design.model_for(work.model)
        self.sources: list[Source] = []
        self.scores: list[Score] = []
        self.left_out: Counter[str] = Counter()
        self.not_finite: set[str] = set()
        self.altered: set[str] = set()
        self.classes: dict[str, int] = {}
        self.tables: dict[str, Array] = {}

    def run(self) -> None:
        outputs = self._screen()
        clean = [score(output, None) for score, output in zip(self.scores, outputs, strict=True)]
        self._store(CLEAN, [clean])
        worst, lost = None, {}
        if self.job.plans:
            worst = WorstCases(self.job.scorer.expect, self.sources, outputs, self.work)
        for curve, name in enumerate(self.design.series):
            by_draw = [list(self._levels(curve, name, draw)) for draw in range(self.design.draws)]
            by_level = list(zip(*by_draw, strict=True))
            for level, draws in enumerate(by_level, 1):
                self._store(key_of(curve, level), draws)
            if worst:
                for level, found in enumerate(self._worst(name, worst, clean, by_level), 1):
                    self._store(key_of(curve, level, worst=True), [found])
            lost[name] = self._first_lost(clean, by_draw[0])
        ids = [one.sample.id for one in self.sources]
        facts = {"samples": ids, "classes": list(self.classes)}
        write_arrays(self.work.folder / _OUTCOMES_FILE, "unit of a sweep", self.tables, **facts)
        right = (k for k, one in enumerate(clean) if any(seen.held for seen in one.seen.values()))
        block = Block(
            read=[one.id for one in self.work.samples],
            left_out=self.left_out,
            example=next((ids[k] for k in right), None),
            not_finite=len(self.not_finite),
            blind=len(worst.blind) if worst else 0,
            altered=sorted(self.altered),
            lost=lost,
        )
        (self.work.folder / _BLOCK_FILE).write_text(block.model_dump_json(), encoding="utf-8")

    def _screen(self) -> list[Tensor]:
        """Keep the images that can be scored, and give their outputs."""
        sources, kept = [], []
        for sample in self.work.samples:
            try:
                sources.append(self.design.source(self.work.model, sample))
            except LeftOut as reason:
                self.left_out[str(reason)] += 1
        outputs = self._predict(sources, [one.sample.image for one in sources])
        for source, output in zip(sources, outputs, strict=True):
            try:
                unchanged = Unchanged(source.sample, source.region, output)
                self.scores.append(self.job.scorer.for_image(self.model, unchanged))
            except LeftOut as reason:
                self.left_out[str(reason)] += 1
            else:
                self.sources.append(source)
                kept.append(output)
        return kept

    def _predict(self, sources: Sequence[Source], images: Sequence[Tensor]) -> list[Tensor]:
        # A change without chance, such as blur, gives the same picture in every draw.
        cache = self.work.cache if self.design.draws > 1 else None
        levels = [one.sample.levels for one in sources]
        outputs = predict(self.model, images, levels, self.work.batch_size, cache)
        for at, (source, output) in enumerate(zip(sources, outputs, strict=True)):
            # A logit of minus infinity merely rules out a class.
            if (output.isnan() | output.isposinf()).any():
                self.not_finite.add(source.sample.id)
                outputs[at] = output.nan_to_num(0, 0, 0)
        return outputs

    def _scored(self, pictures: Sequence[tuple[int, Changed]]) -> list[Scored]:
        sources = [self.sources[row] for row, _ in pictures]
        outputs = self._predict(sources, [one.image for _, one in pictures])
        pairs = zip(pictures, outputs, strict=True)
        return [self.scores[row](output, one.motion) for (row, one), output in pairs]

    def _levels(self, curve: int, name: str, draw: int) -> Iterator[list[Scored]]:
        design = self.design
        if not self.sources:
            yield from ([] for _ in design.shares)
            return
        made = design.series[name].pictures(self.model, self.sources, draw, design.shares)
        for level, pictures in enumerate(made, 1):
            if name not in self.altered and any(map(_differs, self.sources, pictures)):
                self.altered.add(name)
            self._keep(f"{name}/{level}{f'-{draw + 1}' * (draw > 0)}", pictures)
            yield self._scored(list(enumerate(pictures)))
            done = (curve * design.draws + draw) * design.levels + level
            self.work.on_progress(done / (len(design.series) * design.draws * design.levels))

    def _worst(
        self,
        name: str,
        searches: WorstCases,
        clean: list[Scored],
        by_level: Sequence[Sequence[list[Scored]]],
    ) -> Iterator[list[Scored]]:
        """At each level, the worst of the draws, of a search, and of all lower levels."""
        swept, worst = self.design.series[name], clean
        assert isinstance(swept, Swept)
        for share, draws in zip(self.design.shares, by_level, strict=True):
            worst = [min(each, key=_merit) for each in zip(worst, *draws, strict=True)]
            rows = {k for k, one in enumerate(worst) if any(count.right for count in one.counts)}
            plan = self.job.plans[name].model_copy(update={"change": swept.up_to(share)})
            pictures = searches.search(plan, rows)
            for (row, _), scored in zip(pictures, self._scored(pictures), strict=True):
                worst[row] = min(worst[row], scored, key=_merit)
            yield worst

    def _keep(self, place: str, pictures: Sequence[Changed]) -> None:
        for source, picture in zip(self.sources, pictures, strict=True) if self.job.keep_in else ():
            path = f"{self.job.keep_in}/{place}/{source.sample.stem}.png"
            write_png(self.work.folder / path, picture.image, source.sample.levels)

    def _store(self, key: str, draws: Sequence[Sequence[Scored]]) -> None:
        def number(name: str) -> int:
            return self.classes.setdefault(name, len(self.classes))

        counts, boxes = [], [np.empty((0, BOX_COLUMNS))]
        for draw, images in enumerate(draws):
            for image, scored in enumerate(images):
                counts += [
                    (image, number(c.label), draw, c.size, c.right, c.total, c.said, c.similarity)
                    for c in scored.counts
                ]
                for name, rows in scored.boxes.items():
                    place = np.tile([image, number(name), draw], (len(rows), 1))
                    boxes.append(np.hstack([place, rows]))
        self.tables[f"{key}/counts"] = np.array(counts, np.float32).reshape(-1, COUNT_COLUMNS)
        self.tables[f"{key}/boxes"] = np.concatenate(boxes, dtype=np.float32)

    def _first_lost(self, clean: list[Scored], by_level: list[list[Scored]]) -> list[Lost]:
        each = (
            min(_losses(source.sample, before, levels), key=_rank, default=None)
            for source, before, *levels in zip(self.sources, clean, *by_level, strict=True)
        )
        return sorted(filter(None, each), key=_rank)[:MOST_LOSSES]


def _losses(sample: Sample, clean: Scored, levels: Sequence[Scored]) -> Iterator[Lost]:
    """What is lost at some level and stays lost, which is no mere flicker."""
    for number, before in clean.seen.items():
        fates = [one.seen.get(number) for one in levels]
        first = max((k for k, one in enumerate(fates, 1) if one is None or one.held), default=0)
        if before.held and first < len(fates) and (after := fates[first]):
            yield Lost(
                sample=sample.id,
                label=before.label,
                level=first + 1,
                before=before.text,
                after=after.text,
                sureness=before.sureness,
                box_before=before.box,
                box_after=after.box,
            )


def _differs(source: Source, picture: Changed) -> bool:
    moves = (picture.image.cpu() - source.sample.image).abs()
    return bool(moves.amax() > 0.5 / source.sample.levels)


def _merit(scored: Scored) -> tuple[float, float]:
    return scored.merit


def _rank(lost: Lost) -> tuple[int, float]:
    return lost.rank
