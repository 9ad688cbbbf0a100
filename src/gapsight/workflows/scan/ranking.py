"""Put a scan's checks in order, worst first, and say what each found in a plain sentence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gapsight.checks import Invariance
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.intervals import Rate
from gapsight.models import Model
from gapsight.report.wording import STATUSES, counted
from gapsight.workflows.scan.candidates import MIN_SAMPLES

# A group with more of the model's classes than this, such as `animal`, is no close kinship.
_WIDEST_FAMILY = 0.15
# With fewer classes, nearly any other answer is the second choice.
_MANY_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Scanned:
    check: Invariance
    result: InvarianceResult
    weight: float

    @cached_property
    def harm(self) -> Rate:
        """The share of images with a gap. One counts from half to whole, as chance finds it too."""
        chances = [
            gap.evidence.draws.value if gap.evidence and not self.check.survey else gap.broken_share
            for gap in _gaps(self.result)
        ]
        return Rate.of(round(len(chances) + sum(chances)), 2 * self.result.gap_rate.total)

    @cached_property
    def too_few(self) -> bool:
        return not self.result.findings.covers(MIN_SAMPLES)

    @property
    def place(self) -> tuple[int, bool, float]:
        """Among many checks of a few images, one is high by luck, so those come after."""
        return STATUSES.index(self.result.status), self.too_few, -self.harm.low * self.weight


def worst_first(checks: Sequence[Scanned]) -> list[Scanned]:
    """By what the images prove at least. A region that explains a change goes before it."""
    ranked = sorted(checks, key=lambda one: one.place)
    for whole in [one for one in ranked if one.check.region is None and _gaps(one.result)]:
        place = ranked.index(whole)
        for part in ranked[place + 1 :]:
            alike = part.check.change == whole.check.change and part.too_few <= whole.too_few
            if alike and part.harm.value >= whole.harm.low:
                ranked.remove(part)
                ranked.insert(place, part)
                break
    return ranked


def _gaps(result: InvarianceResult) -> list[Finding]:
    return [f for f in result.findings if f.verdict == "gap" and f.grade != "borderline"]


def headline(subject: str, result: InvarianceResult, model: Model) -> str:
    gaps, total = _gaps(result), result.gap_rate.total
    tested = counted(total, "object" if any(f.object for f in result.findings) else "image")
    if not total:
        reason = Counter(
            f.reason for f in result.findings if f.verdict == "inconclusive" or not f.before
        )
        why = reason.most_common(1)[0][0] if reason else "Every unchanged image is wrong already."
        return f"{subject} could not be tested. {why}"
    enough = result.findings.covers(MIN_SAMPLES)
    if not gaps:
        end = "." if enough else ": too few images to say that it is harmless."
        if borderline := result.grades.get("borderline"):
            verb = "was" if borderline == 1 else "were"
            found = f"breaks only {borderline:,} of {tested}, which {verb} borderline anyway"
            return f"{subject} {found}{end}"
        return f"{subject} showed no gap on {tested}{end}"
    flips = [gap for gap in gaps if not _keeps_its_answer(gap)]
    drops = len(gaps) - len(flips)
    if not flips:
        found = f"sharply lowers the model's confidence on {drops:,} of {tested}"
    else:
        found = f"changes the answer on {len(flips):,} of {tested}"
        found += f", and sharply lowers the confidence on {drops:,} more" if drops else ""
    caveat = "" if enough else " These are too few images to say how often."
    return f"{subject} {found}{_how_common(gaps)}.{_among_kin(flips, model)}{caveat}"


def second_choices(result: InvarianceResult, model: Model) -> list[str]:
    """A note on flips to an answer that was close behind anyway, for classes without groups."""
    if model.task != "classification" or len(model.labels) < _MANY_CLASSES:
        return []
    turns = [
        f"{gap.before.answer.label} → {gap.after.answer.label}"
        for gap in _gaps(result)
        if gap.before and gap.after and not _keeps_its_answer(gap)
        if gap.after.answer.label == gap.before.answer.top[1].label
    ]
    if not turns:
        return []
    return [
        f"On {counted(len(turns), 'image')}, the new answer was the model's second choice already, "
        f"as in {turns[0]}. Where that is no mistake, list both in `stays_in`."
    ]


def _keeps_its_answer(gap: Finding) -> bool:
    top = gap.after.answer.top if gap.after else ()
    return bool(top) and top[0].expected and gap.classes is not None


def _how_common(gaps: Sequence[Finding]) -> str:
    """Of the gaps that were graded: all, or the worst few."""
    graded = sum(gap.grade is not None for gap in gaps)
    common = sum(gap.grade == "common" for gap in gaps)
    if not graded:
        return ""
    if graded == 1:
        one = "that gap" if len(gaps) == 1 else "the worst"
        return f"; {one} is common" if common else f"; {one} takes a search to find"
    these = "these" if graded == len(gaps) else f"the worst {graded:,}"
    if common in (0, graded):
        every = these if graded < len(gaps) else "both" if graded == 2 else "all of these"
        return f"; {every} are common" if common else f"; {every} take a search to find"
    return f"; {common:,} of {these} {'is' if common == 1 else 'are'} common"


def _among_kin(flips: Sequence[Finding], model: Model) -> str:
    if model.task != "classification":
        return ""
    labels = model.labels
    families = {
        name: {labels.names[index] for index in members}
        for name, members in sorted(labels.groups.items(), key=lambda group: len(group[1]))
        if len(members) <= _WIDEST_FAMILY * len(labels)
    }
    swaps: Counter[str] = Counter()
    for gap in flips:
        pair = {outcome.answer.label for outcome in (gap.before, gap.after) if outcome}
        if family := next((name for name, own in families.items() if pair <= own), None):
            swaps[family] += 1
    if not swaps:
        return ""
    *others, last = (name for name, _ in swaps.most_common())
    kin = f"{', '.join(others)} or {last}" if others else last
    return f" In {swaps.total():,}, the model only takes one {kin} for another."
