"""Turns what was tested into the cues of a result."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from gapsight.checks.shortcuts.effects import taken_for
from gapsight.checks.shortcuts.groups import Groups
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.pictures import pictures_of
from gapsight.checks.shortcuts.predictor import Predictor
from gapsight.checks.shortcuts.results import Cue, Group
from gapsight.checks.shortcuts.verdicts import ALPHA, STILL, judged, movement, sentence
from gapsight.core.intervals import Rate
from gapsight.cues.stored import stored

_ORDER = "shortcut", "unsure", "object", "unused"
_LONGEST_NAME = 50


def cues_of(
    tested: Sequence[Hypothesis],
    predictor: Predictor,
    groups: Groups,
    place: str,
    min_effect: float,
) -> tuple[Cue, ...]:
    cues: list[Cue] = []
    taken = Counter[str]()
    for one in tested:
        candidate, target, moves = one.candidate, one.target, movement(one, min_effect)
        assert one.put_in is not None
        # A probe goes with no class, so there is nothing to say of one that has no pull.
        if candidate.family == "probe" and (moves in STILL or one.put_in.p_value > ALPHA):
            continue
        rivals = [other.name for other in groups.classes if other != target]
        rivals = rivals if len(rivals) == 1 else []
        others = rivals[0] if rivals else "other"
        verdict, reason = judged(one, moves, rivals, cues)
        words = f"{candidate.family} {target.name[:_LONGEST_NAME]} {candidate.slug}"
        name = re.sub(r"[\W_]+", "-", words.casefold()).strip("-")
        taken[name] += 1  # Only where two classes are spelt alike.
        name += f"-{taken[name]}" if taken[name] > 1 else ""
        cues.append(
            Cue(
                id=name,
                family=candidate.family,
                verdict=verdict,
                toward=target.name,
                label=target.label,
                name=candidate.subject.rstrip(","),
                sentence=sentence(one, verdict, reason, others),
                reason=reason,
                moves=moves not in STILL,
                box=getattr(candidate, "box", None),
                property=getattr(candidate, "property", None),
                occurrence=one.occurrence,
                put_in=one.put_in,
                taken_out=one.taken_out,
                groups=_accuracy(one, predictor, groups, others) if one.occurrence else (),
                model_labelled=candidate.family == "part",
                recipe=stored(candidate, predictor.context.folder),
                **pictures_of(
                    one,
                    predictor.context,
                    f"{place}/{name}",
                    predictor.seed,
                    brief=verdict in _ORDER[2:],
                ),
            )
        )
    return tuple(sorted(cues, key=_rank))


def _rank(cue: Cue) -> tuple[float, ...]:
    assert cue.put_in is not None
    strength = -cue.put_in.net.value, -cue.put_in.pull.value
    return _ORDER.index(cue.verdict), cue.family == "probe", *strength


def _accuracy(
    hypothesis: Hypothesis, predictor: Predictor, groups: Groups, others: str
) -> tuple[Group, ...]:
    target = hypothesis.target
    right: dict[tuple[bool, bool], list[bool]] = defaultdict(list)
    rows = [*groups.classes[target].testing, *groups.others(target).testing]
    for row, logits in predictor.unchanged(rows).items():
        label = groups.class_of(row)
        assert label is not None
        has_it = row in hypothesis.carriers if label == target else row not in hypothesis.hosts
        right[label == target, has_it].append(bool(taken_for(logits[None], label.indices, top=1)))
    return tuple(
        Group(
            label=target.name if own else others,
            with_cue=has_it,
            accuracy=Rate.of(sum(right[own, has_it]), len(right[own, has_it])),
        )
        for own in (True, False)
        for has_it in (True, False)
    )
