"""An invariance check in two runs: its findings in pairs, on clean images and on changed ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gapsight.checks.comparison import (
    MARGIN,
    Difference,
    Pairs,
    Turned,
    differing,
    unlike_searches,
    unlike_settings,
)
from gapsight.checks.invariance.agreement import same_answers
from gapsight.checks.invariance.findings import SEARCHED, Finding, Findings
from gapsight.checks.invariance.subjects import Subject, pair_up
from gapsight.checks.paired import Counts, sign_flip_test
from gapsight.core.intervals import Rate
from gapsight.engine import NOT_FINITE, Grade

_RULES = ("allow_gaps", "allow_inconclusive", "allow_already_wrong", "min_samples")


@dataclass(frozen=True)
class Side:
    """What is compared of one run's result."""

    findings: Findings
    settings: dict[str, Any]
    fail_on: Grade
    searches: Sequence[dict[str, Any]]
    false_boxes: dict[str, int] | None


class Paired(NamedTuple):
    a: Findings
    """Without what either baseline calls invalid, or their rates would not compare."""
    b: Findings
    pairs: Pairs
    differences: list[Difference]
    same_answers: Rate | None
    unfair: list[str]
    notes: list[str]


class _Pair(NamedTuple):
    a: Finding | None
    b: Finding | None

    @property
    def either(self) -> Finding:
        found = self.a or self.b
        assert found is not None
        return found


class _Tally:
    """Outcomes of both models, summed by image."""

    def __init__(self) -> None:
        self.rows: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])

    def add(self, sample: str, a: bool, b: bool) -> None:
        row = self.rows[sample]
        row[:] = row[0] + a, row[1] + 1, row[2] + b, row[3] + 1

    def difference(self, **fields: Any) -> list[Difference]:
        estimate = Counts.of(list(self.rows.values())).estimate()
        return [Difference(**dict(estimate), **fields)] if estimate else []


class _Pairing:
    """Takes the pairs one at a time, so that the findings need not fit into memory."""

    def __init__(self, a: Side, b: Side) -> None:
        self.sides = a, b
        self.clean, self.changed = _Tally(), _Tally()
        self.turned: dict[bool, list[Turned]] = {True: [], False: []}
        self.gaps: dict[tuple[bool | None, ...], list[tuple[str, str]]] = defaultdict(list)
        self.judged: Counter[str] = Counter()
        """By who judged a changed image: `a`, `b` or `ab`."""
        self.searches: Counter[tuple[str, str]] = Counter()
        self.answers: dict[str, tuple[int, int]] = {}
        self.of_objects = False

    def add(self, pair: _Pair) -> None:
        sample, truth = pair.either.sample, self._has_truth(pair)
        right = [_is_right(one, side) for one, side in zip(pair, self.sides, strict=True)]
        if truth and right[0] is not None and right[1] is not None:
            self.clean.add(sample, right[0], right[1])
            self.of_objects |= pair.either.object is not None
            if right[0] != right[1]:
                self.turned[right[1]].append(_turned(pair))
        # A wrong answer counts as broken, or a model would gain by being wrong from the start.
        a, b = (
            False if truth and known is False else _holds(one, side.fail_on)
            for one, side, known in zip(pair, self.sides, right, strict=True)
        )
        self.judged["a" * (a is not None) + "b" * (b is not None)] += 1
        if a is not None and b is not None:
            self.changed.add(sample, a, b)
        gaps = (one.verdict == "gap" if one and one.verdict in SEARCHED else None for one in pair)
        self.gaps[tuple(gaps)].append((sample, pair.either.title()))
        if pair.a and pair.b:
            self._add_both(pair.a, pair.b, truth)

    def _add_both(self, a: Finding, b: Finding, truth: bool) -> None:
        if a.search and b.search and a.change.get("kind") == b.change.get("kind"):
            self.searches[a.search["kind"], b.search["kind"]] += 1
        if not truth and (same := same_answers(a, b, self.sides[0].settings.get("expect", {}))):
            # A detector's answer holds all of the image's boxes, and a segmenter's one class.
            of_class = a.object if a.before and a.before.answer.mask else ""
            self.answers[f"{a.sample}\n{of_class}"] = same

    def _has_truth(self, pair: _Pair) -> bool:
        """Whether it is known what the right answer to the unchanged image is."""
        if any(one and one.before and one.before.match for one in pair):
            return True
        kind = self.sides[0].settings.get("expect", {}).get("kind", "keeps_label")
        return kind == "stays_in" or (kind == "keeps_label" and pair.either.label is not None)

    def differences(self) -> list[Difference]:
        turned = {"lost": self.turned[False], "gained": self.turned[True]}
        title = "recall" if self.of_objects else "accuracy"
        clean = self.clean.difference(title=title, on="clean", **turned)
        held = "share right and without a gap" if clean else "share without a gap"
        return [*clean, *self._precision(), *self.changed.difference(title=held, on="changed")]

    def _precision(self) -> list[Difference]:
        """A detector that puts boxes everywhere misses nothing."""
        a, b = (side.false_boxes for side in self.sides)
        if a is None or b is None:
            return []
        tally = _Tally()
        for sample in {**self.clean.rows, **a, **b}:
            in_a, _, in_b, _ = self.clean.rows.get(sample, (0, 0, 0, 0))
            tally.rows[sample] = [in_a, in_a + a.get(sample, 0), in_b, in_b + b.get(sample, 0)]
        return tally.difference(title="precision", on="clean")

    def pairs(self) -> Pairs:
        def names(*key: bool | None) -> tuple[str, ...]:
            return tuple(name for _, name in self.gaps[key])

        net = Counter(sample for sample, _ in self.gaps[True, False])
        net.subtract(sample for sample, _ in self.gaps[False, True])
        tails = sign_flip_test(np.array(list(net.values()), float))
        return Pairs(
            both=names(True, True),
            only_a=names(True, False),
            only_b=names(False, True),
            neither=len(self.gaps[False, False]),
            unjudged_in_b=names(True, None),
            unjudged_in_a=names(None, True),
            p_value=min(1, 2 * min(tails)) if net.total() else None,
        )

    def unlike_searches(self) -> list[str]:
        """`auto` goes by the model: by whether it gives gradients, and whether they are alive."""
        planned = zip(*(side.searches for side in self.sides), strict=False)
        unlike = [(a["kind"], b["kind"]) for a, b in planned if a["kind"] != b["kind"]]
        used = [kinds for kinds, _ in self.searches.most_common() if kinds[0] != kinds[1]]
        if sum(self.searches[kinds] for kinds in used) > MARGIN * self.searches.total():
            unlike += used
        return [unlike_searches(*kinds) for kinds in unlike[:1]]

    def unlike_reach(self) -> list[str]:
        """What only one run could judge is left out, which could hide that much of a loss."""
        a, b, both = (self.judged[who] for who in ("a", "b", "ab"))
        if abs(a - b) <= max(1, MARGIN * (a + b + both)):
            return []
        more, fewer = ("A", "B") if a > b else ("B", "A")
        return [
            f"Of {a + b + both:,} findings, {max(a, b):,} have a verdict only in {more}. "
            f"In {fewer} they are inconclusive or absent, or the model finds nothing to follow."
        ]


def paired(a: Side, b: Side) -> Paired:
    pairing = _Pairing(a, b)
    invalid: list[tuple[int | None, int | None]] = []
    for places in _matched(a, b):
        pair = _Pair(
            *(None if k is None else s.findings[k] for k, s in zip(places, (a, b), strict=True))
        )
        if any(one and one.review == "invalid" for one in pair):
            invalid.append(places)
        else:
            pairing.add(pair)
    fields = differing(a.settings, b.settings)
    unfair, notes = unlike_settings(fields, _RULES)
    if "search" not in fields:
        unfair += pairing.unlike_searches()
    unfair = unfair or pairing.unlike_reach()
    if invalid:
        count = f"{len(invalid):,} finding{'s' * (len(invalid) != 1)}"
        notes.append(f"Left out of both: {count} marked invalid.")
    differences = pairing.differences()
    if unfair:  # Clean images compare as long as the same answers count as right.
        differences = [one for one in differences if one.on == "clean" and "expect" not in fields]
    same, answers = np.reshape(list(pairing.answers.values()), (-1, 2)).sum(0).astype(int).tolist()
    return Paired(
        a.findings.without({at for at, _ in invalid}),
        b.findings.without({at for _, at in invalid}),
        pairing.pairs(),
        differences,
        Rate.of(same, answers) if answers else None,
        unfair,
        notes,
    )


def _matched(a: Side, b: Side) -> Iterator[tuple[int | None, int | None]]:
    """The positions of the findings that are about the same image or object."""
    annotated = a.false_boxes is not None and b.false_boxes is not None
    subject = Subject.annotated if annotated else Subject.of
    partners = pair_up(*(dict(enumerate(map(subject, side.findings))) for side in (a, b)))
    yield from ((at, partners.get(at)) for at in range(len(a.findings)))
    taken = set(partners.values())
    yield from ((None, at) for at in range(len(b.findings)) if at not in taken)


def _is_right(finding: Finding | None, side: Side) -> bool | None:
    """On the unchanged image. None if that was not seen."""
    if finding is None:
        # A detector's run that ignored the annotations has no finding for what it missed.
        follows = side.settings.get("expect", {}).get("kind") == "stays_detected"
        return False if follows and side.false_boxes is None else None
    if finding.verdict == "already_wrong":
        return False
    if finding.before is None:
        return False if NOT_FINITE in (finding.reason or "") else None
    return True


def _holds(finding: Finding | None, fail_on: Grade) -> bool | None:
    if finding is None or finding.verdict == "already_wrong":
        return None
    if finding.verdict == "inconclusive":
        return False if NOT_FINITE in (finding.reason or "") else None
    # A `borderline` gap fails no check, but a model must not gain by being on the edge.
    return not (finding.fails(fail_on) or finding.grade == "borderline")


def _turned(pair: _Pair) -> Turned:
    either = pair.either
    subject = Subject.annotated(either)
    a_text, b_text = (one.before.answer.text if one and one.before else "no answer" for one in pair)
    return Turned(
        sample=either.sample,
        object=either.object,
        label=subject.object or either.label,
        a_text=a_text,
        b_text=b_text,
        a_picture=pair.a and pair.a.original,
        b_picture=pair.b and pair.b.original,
        box=subject.box,
    )
