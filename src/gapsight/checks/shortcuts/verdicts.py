"""From what was measured to a verdict and a sentence. The third fact is decided here: a shortcut
is not the thing itself."""

from collections.abc import Sequence
from typing import Literal

from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.results import Cue, Effect, Verdict, least_effect
from gapsight.cues.base import Candidate
from gapsight.cues.capture import Capture
from gapsight.cues.marks import Mark, Probe
from gapsight.cues.meaning import depicts, names_a_thing, names_the_cue
from gapsight.cues.parts import FoundPart

ALPHA = 0.05

Movement = Literal["proven", "unproven", "like its control", "not seen", "ruled out"]
STILL: tuple[Movement, ...] = "not seen", "ruled out"
_DOUBTS = {
    "unproven": "the photos are too few to say by how much",
    "like its control": "its control does about as much",
    "not seen": "the photos are too few to rule an effect out",
}


def is_the_object(candidate: Candidate) -> bool:
    return isinstance(candidate, FoundPart) and candidate.role == "object"


def needs_another_difference(hypothesis: Hypothesis) -> bool:
    """Whether nothing but the photos can show that the class means something else than the cue."""
    in_question = isinstance(hypothesis.candidate, Mark | Capture)
    return in_question and not names_a_thing(hypothesis.target.name)


def ruled_out(effect: Effect, size: float) -> bool:
    return effect.net.high < size and effect.turned.value < size


def movement(hypothesis: Hypothesis, min_effect: float) -> Movement:
    added, removed = hypothesis.put_in, hypothesis.taken_out
    assert added is not None
    size_removed = least_effect(min_effect, adding=False)
    pulls, by_removal = added.p_value <= ALPHA, removed and _proven(removed, size_removed)
    if _proven(added, min_effect) or (by_removal and pulls):
        return "proven"
    if added.turned.low >= min_effect > added.net.value:
        return "like its control"
    # A steady pull on too few photos to rule out the stated effect is no good news.
    may_be_large = pulls and added.net.value > 0 and added.net.high >= min_effect
    if added.net.value >= min_effect or may_be_large or by_removal:
        return "unproven"
    if ruled_out(added, min_effect) and (removed is None or ruled_out(removed, size_removed)):
        return "ruled out"
    return "not seen"


def _proven(effect: Effect, size: float) -> bool:
    # One-sided at half the level, as the 95% interval on the card is.
    return effect.net.value >= size and max(effect.p_value, 2 * effect.turned_p_value) <= ALPHA


def relied_on(hypothesis: Hypothesis, min_effect: float) -> bool:
    return not is_the_object(hypothesis.candidate) and movement(hypothesis, min_effect) == "proven"


def judged(
    hypothesis: Hypothesis, moves: Movement, rivals: Sequence[str], earlier: Sequence[Cue]
) -> tuple[Verdict, str]:
    """The verdict and its reason. `rivals` names the other class, where there is only one."""
    if isinstance(hypothesis.candidate, FoundPart) and hypothesis.candidate.role == "object":
        return "object", hypothesis.candidate.reason
    if moves == "ruled out":
        return "unused", ""
    verdict, reason = _nature(hypothesis, rivals, earlier)
    if moves != "proven" and (verdict == "shortcut" or (verdict, moves) == ("unsure", "not seen")):
        return "unsure", _DOUBTS[moves]
    return verdict, reason


def _nature(
    hypothesis: Hypothesis, rivals: Sequence[str], earlier: Sequence[Cue]
) -> tuple[Verdict, str]:
    candidate, name = hypothesis.candidate, hypothesis.target.name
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
    if isinstance(candidate, Mark) and candidate.central:
        return "unsure", f"it lies in the middle, and may be what '{name}' means"
    if hypothesis.differs_otherwise:
        return "shortcut", "the classes still differ when it is hidden"
    return "unsure", "nothing else was seen to tell the classes apart, so it may be the label"


def sentence(hypothesis: Hypothesis, verdict: Verdict, reason: str, others: str) -> str:
    """`others` names the photos that it was put into."""
    subject, name = hypothesis.candidate.subject, hypothesis.target.name
    many = subject.endswith("s") and not subject.endswith("ss") and subject != name
    does = (
        "draw{} the model toward"
        if hypothesis.put_in and hypothesis.put_in.top > 1
        else "make{} the model say"
    )
    s, es = ("", "") if many else ("s", "es")
    opening = {
        "shortcut": f"{subject} {does.format(s)} {name}.",
        "unsure": f"{subject} move{s} the model toward {name}, but {reason}.",
        "object": f"{subject} rightly count{s} for {name}: {reason}.",
        "unused": f"{subject} go{es} with {name}, to little or no effect on the model.",
    }
    if reason == _DOUBTS["not seen"]:
        opening["unsure"] = f"{subject} go{es} with {name}. No effect was shown, but {reason}."
    parts = [opening[verdict]]
    if found := hypothesis.occurrence:
        parts.append(
            f"It is in {found.inside.value:.0%} of the {name} photos and "
            f"{found.outside.value:.0%} of the {others} photos."
        )
    if added := hypothesis.put_in:
        turns = f"turns {added.turned.value:.0%} of them into {name}"
        if added.top > 1:
            turns = (
                f"raises the log-odds of {name} by {added.pull.value:.1f}, and brings it into the "
                f"first {added.top} answers for {added.turned.value:.0%} of them"
            )
        parts.append(f"Put into {added.turned.total} {others} photos, it {turns}{_beside(added)}.")
    if removed := hypothesis.taken_out:
        parts.append(f"Taking it out loses {removed.turned.value:.0%} of {name}{_beside(removed)}.")
    if hypothesis.also_toward:
        parts.append(f"It also draws toward {', '.join(hypothesis.also_toward)}.")
    return " ".join(parts)


def _beside(effect: Effect) -> str:
    share = f"{effect.control_turned.value:.0%}" if effect.control_turned.count else "none"
    return f" (with {effect.control}: {share})"
