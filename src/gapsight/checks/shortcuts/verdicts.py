"""From what was measured to a verdict and a sentence. The third fact is decided here: a shortcut
is not the thing itself."""

from collections.abc import Sequence
from typing import Literal

from gapsight.checks.shortcuts.results import Cue, Effect, Verdict
from gapsight.checks.shortcuts.trials import Tested
from gapsight.cues.base import Candidate
from gapsight.cues.capture import Capture
from gapsight.cues.marks import Mark, Probe
from gapsight.cues.meaning import depicts, names_a_thing, names_the_cue
from gapsight.cues.parts import FoundPart

ALPHA = 0.05

Movement = Literal["proven", "unproven", "none"]


def is_the_object(candidate: Candidate) -> bool:
    return isinstance(candidate, FoundPart) and candidate.role == "object"


def needs_another_difference(tested: Tested) -> bool:
    """Whether nothing but the photos can show that the class means something else than the cue."""
    in_question = isinstance(tested.candidate, Mark | Capture)
    return in_question and not names_a_thing(tested.target.name)


def movement(tested: Tested, min_effect: float) -> Movement:
    def proven(effect: Effect | None, size: float) -> bool:
        large = effect is not None and effect.net.value >= size
        return effect is not None and large and max(effect.p_value, effect.turned_p_value) <= ALPHA

    added = tested.put_in
    assert added is not None
    # Taking out leaves a trace of its own, so it must do twice as much, and putting in agree.
    by_removal = proven(tested.taken_out, 2 * min_effect) and added.p_value <= ALPHA
    if proven(added, min_effect) or by_removal:
        return "proven"
    # A steady pull on too few photos to rule out a large effect is no good news.
    may_be_large = (
        added.p_value <= ALPHA and added.net.value > 0 and added.net.high >= 2 * min_effect
    )
    return "unproven" if added.net.value >= min_effect or may_be_large else "none"


def relied_on(tested: Tested, min_effect: float) -> bool:
    return not is_the_object(tested.candidate) and movement(tested, min_effect) == "proven"


def judged(
    tested: Tested, moves: Movement, rivals: Sequence[str], earlier: Sequence[Cue]
) -> tuple[Verdict, str]:
    """The verdict and its reason. `rivals` names the other class, where there is only one."""
    if isinstance(tested.candidate, FoundPart) and tested.candidate.role == "object":
        return "object", tested.candidate.reason
    if moves == "none":
        return "unused", ""
    verdict, reason = _nature(tested, rivals, earlier)
    if verdict == "shortcut" and moves == "unproven":
        return "unsure", "the photos are too few to say by how much"
    return verdict, reason


def _nature(tested: Tested, rivals: Sequence[str], earlier: Sequence[Cue]) -> tuple[Verdict, str]:
    candidate, name = tested.candidate, tested.target.name
    if isinstance(candidate, Probe):
        if depicts(name, candidate.depicts):
            return "object", f"it is itself a picture of {name}"
        rightful = (cue for cue in earlier if cue.moves and cue.verdict != "shortcut")
        marked = any(cue.toward == name and cue.family != "probe" for cue in rightful)
        if names_the_cue(name, "overlay") or (marked and not names_a_thing(name)):
            return "unsure", "it may look like a mark that rightly is the label"
        return "shortcut", "it has nothing to do with the class"
    if isinstance(candidate, FoundPart):
        return "shortcut" if candidate.role == "foreign" else "unsure", candidate.reason
    kind = candidate.property if isinstance(candidate, Capture) else "overlay"
    if names_the_cue(name, kind):
        return "object", f"the class '{name}' is named after such a cue"
    if named := [rival for rival in rivals if names_the_cue(rival, kind)]:
        return "unsure", f"the class '{named[0]}' is named after such a cue"
    if isinstance(candidate, Mark) and candidate.like_an_object:
        return "unsure", "it lies in the middle, where it may be the object"
    if isinstance(candidate, Capture) and candidate.on_the_object:
        return "unsure", "it may be the object's own look"
    if names_a_thing(name):
        return "shortcut", f"it is not what makes a photo one of {name}"
    if tested.differs_otherwise:
        return "shortcut", "the classes still differ when it is hidden"
    return "unsure", "nothing else was seen to tell the classes apart, so it may be the label"


def sentence(tested: Tested, verdict: Verdict, reason: str, others: str) -> str:
    """`others` names the photos that it was put into."""
    subject, name = tested.candidate.subject, tested.target.name
    many = subject.endswith("s") and not subject.endswith("ss") and subject != name
    does = (
        "draw{} the model toward"
        if tested.put_in and tested.put_in.top > 1
        else "make{} the model say"
    )
    s, es = ("", "") if many else ("s", "es")
    opening = {
        "shortcut": f"{subject} {does.format(s)} {name}.",
        "unsure": f"{subject} move{s} the model toward {name}, but {reason}.",
        "object": f"{subject} rightly count{s} for {name}: {reason}.",
        "unused": f"{subject} go{es} with {name}, to little or no effect on the model.",
    }
    parts = [opening[verdict]]
    if found := tested.occurrence:
        parts.append(
            f"It is in {found.inside.value:.0%} of the {name} photos and "
            f"{found.outside.value:.0%} of the {others} photos."
        )
    if added := tested.put_in:
        turns = f"turns {added.turned.value:.0%} of them into {name}"
        if added.top > 1:
            turns = (
                f"raises the log-odds of {name} by {added.pull.value:.1f}, and brings it into the "
                f"first {added.top} answers for {added.turned.value:.0%} of them"
            )
        parts.append(f"Put into {added.turned.total} {others} photos, it {turns}{_beside(added)}.")
    if removed := tested.taken_out:
        parts.append(f"Taking it out loses {removed.turned.value:.0%} of {name}{_beside(removed)}.")
    if tested.also_toward:
        parts.append(f"It also draws toward {', '.join(tested.also_toward)}.")
    return " ".join(parts)


def _beside(effect: Effect) -> str:
    share = f"{effect.control_turned.value:.0%}" if effect.control_turned.count else "none"
    return f" (with {effect.control}: {share})"
