"""Coverage in plain words: what each figure means, how it compares, and what to do."""

import math
from typing import NamedTuple

from gapsight.checks.coverage.results import CoverageResult, Part, Scale, Score, Untested
from gapsight.report.wording import counted

UNNAMED = "photos like these"


class _Advice(NamedTuple):
    """What to do, by how the data stands beside held-out training images."""

    less: str
    more: str
    to_raise: str


_VARIETY = _Advice(
    "The tests are less varied than the training data. Add the kinds of photo that they lack.",
    "The tests are more varied than the training data.",
    "To raise the coverage, add more photos, and more kinds of photo.",
)
_CORNERS = _Advice(
    "The tests hold fewer extreme images than the training data. Add unusual photos, and make sure "
    "that no test is also a training image.",
    "The tests hold more extreme images than the training data. If that is not meant, make sure "
    "that both are prepared alike.",
    "To raise the coverage, add photos more extreme than any in training: darker, closer, odder.",
)
_LEVELS = _Advice(
    "The tests span fewer levels of surprise than the training data. Add both typical and unusual "
    "photos.",
    "The tests span more levels of surprise than the training data.",
    "To raise the coverage, add more photos, from typical to unusual.",
)


class _Kind(NamedTuple):
    name: str
    meaning: str
    """Filled in with the `figure`, and the criterion's fields."""
    advice: _Advice = _VARIETY


def _surprise(name: str, measure: str) -> _Kind:
    meaning = f"The tests hit {{figure}} of {{k:,}} levels of surprise. Surprise is {measure}."
    return _Kind(f"{name}-based surprise coverage", meaning, _LEVELS)


_KINDS = {
    "kmnc": _Kind(
        "k-multisection neuron coverage",
        "Each neuron's range on the training images is cut into {k:,} sections. The tests hit "
        "{figure} of them.",
    ),
    "nbc": _Kind(
        "Neuron boundary coverage",
        "Each neuron's range on the training images has two ends. The tests went past {figure} of "
        "them{by_margin}. A low figure is normal.",
        _CORNERS,
    ),
    "snac": _Kind(
        "Strong neuron activation coverage",
        "The tests drove {figure} of the neurons higher than any training image did{by_margin}. "
        "A low figure is normal.",
        _CORNERS,
    ),
    "tknc": _Kind(
        "Top-k neuron coverage",
        "{figure} of the neurons were {top} of their layer for at least one test.",
    ),
    "tknp": _Kind(
        "Top-k neuron patterns",
        "The tests gave {figure} different patterns, out of {inputs:,} at most. A pattern says "
        "which neurons were {top} of each layer.",
    ),
    "nc": _Kind(
        "Neuron coverage",
        "{figure} of the neurons rose above {threshold:g} for at least one test, where the least "
        "value of their layer is 0 and the greatest 1.",
    ),
    "lsa": _surprise(
        "Likelihood", "how rarely training images give the like of an image's features"
    ),
    "mdsa": _surprise("Mahalanobis", "how far an image's features are from the training average"),
    "dsa": _surprise(
        "Distance",
        "how far an image is from the nearest training image with the same answer, beside the "
        "distance from there to another answer",
    ),
}
_OWN = _Kind("", "The tests reach {figure} under this criterion, which is your own.")
_STANDINGS = {"less": "less than", "alike": "about as much as", "more": "more than"}


def _kind(score: Score) -> _Kind:
    return _KINDS.get(score.kind, _OWN)


def name(score: Score) -> str:
    return _kind(score).name


def meaning(score: Score, inputs: int) -> str:
    if score.value is None:
        return ""
    fields = score.model_extra or {}
    k, margin = fields.get("k"), fields.get("margin")
    words = {
        "figure": score.written(score.value),
        "inputs": inputs,
        "top": "the most active" if k == 1 else f"among the {k} most active",
        "by_margin": f", by more than {margin:g}σ" if margin else "",
    }
    return _kind(score).meaning.format_map(fields | words)


def on_other_terms(score: Score, scale: Scale) -> bool:
    """Whether the data's own figure is not the one to set beside the held-out images'."""
    return score.written(scale.data) != score.written(score.value)


def comparison(score: Score, scale: Scale, inputs: int) -> str:
    standing, theirs = _STANDINGS[scale.standing], score.written(scale.held_out)
    if (low := score.written(scale.low)) != (high := score.written(scale.high)):
        theirs += f" (from {low} to {high})"
    if scale.standing == "alike" and not scale.low <= scale.data <= scale.high:
        standing = f"only a little {'less' if scale.data < scale.low else 'more'} than"
    held_out = counted(scale.inputs, "held-out training image")
    if scale.inputs == inputs and not on_other_terms(score, scale):
        return f"The tests reach {standing} {held_out}, which give {theirs}."
    tests = "the tests" if scale.inputs == inputs else f"{scale.inputs:,} of the tests"
    ours = score.written(scale.data)
    return f"On equal terms, {tests} reach {ours}: {standing} {held_out}, which give {theirs}."


def advice(score: Score, scale: Scale | None, inputs: int) -> str:
    own, sentences = _kind(score).advice, []
    if scale and scale.standing != "alike":
        sentences.append(own.less if scale.standing == "less" else own.more)
    if scale and scale.standing == "alike" and score.falls_short:
        sentences.append("So few images seldom reach this minimum.")
    if scale is None or (score.falls_short and scale.standing != "less"):
        sentences.append(own.to_raise)
    elif scale.standing == "alike":
        sentences.append("Nothing for this figure: it is the usual one for so many images.")
    if score.falls_short and inputs < (fewest := _fewest_images(score)):
        sentences.append(f"No set of fewer than {fewest:,} images can meet this minimum.")
    return " ".join(sentences)


def _fewest_images(score: Score) -> int:
    """An image gives one pattern, and hits one section of a range."""
    sectioned = score.kind == "kmnc" or _kind(score).advice is _LEVELS
    per_whole = (score.model_extra or {})["k"] if sectioned else score.is_count
    return math.ceil(round((score.minimum or 0) * per_whole, 6))


def outlook(result: CoverageResult, found: Untested) -> str:
    """How many photos it would take."""
    score, photos = result.scores[found.score], counted(found.tried, "training photo")
    if found.with_all is None:
        return (
            f"{score.label} counts what is new to the training data, so {photos} were held out "
            "and tried as tests. A training photo itself adds nothing."
        )
    if found.needed:
        about = counted(int(float(f"{found.needed:.2g}")), "more photo")
        return (
            f"It takes about {about} in all to meet this minimum. Begin with the kinds that are "
            "missing, and spread the rest over every kind, like the training data."
        )
    reached = f"With {photos} added, {score.label} would be {score.written(found.with_all)}."
    if score.falls_short:
        return f"{reached} That is still too little: lower the minimum, or add far more photos."
    return reached


def title(part: Part) -> str:
    """A group by its labels, as far as they are typical of it."""
    common = [label for label, count in part.labels.items() if 5 * count >= part.training]
    if 2 * sum(part.labels[label] for label in common) <= part.training:
        return UNNAMED
    return " / ".join(common)


def shares(part: Part, found: Untested) -> str:
    """A group's share of the training data, and of the tests."""
    expected = found.tested * part.training / found.grouped
    kind = "are of this class" if part.label else "look like this to the model"
    tests = f"{part.tests:,}" if part.tests else "none"
    usual = f" Its fair share of them is about {expected:,.0f}." if expected >= 1 else ""
    return (
        f"{part.training:,} of {found.grouped:,} training photos {kind}, and {tests} of "
        f"{counted(found.tested, 'test')}.{usual}"
    )
