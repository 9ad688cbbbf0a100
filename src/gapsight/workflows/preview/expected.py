"""What each check expects, in sentences, before it has run."""

from collections.abc import Sequence

from gapsight.checks import Check, Coverage, Invariance, Shortcuts, Stability, Sweep
from gapsight.engine import Screened
from gapsight.expectations import Expectation
from gapsight.report import phrases
from gapsight.report.wording import percent

_ONLY_MEASURES = "It sets no limit, so it measures and cannot fail."


def of_invariance(check: Invariance, expect: Expectation) -> str:
    default = "" if check.expect else ", which is the default for this model"
    share = (
        f"over {percent(check.allow_gaps)} of the images have" if check.allow_gaps else "there is"
    )
    grade = "" if check.fail_on == "common" else " or stronger"
    graded = f" that is {check.fail_on}{grade}" if check.evidence else ""
    return f"`{phrases.as_stated(expect.stated())}`{default}. It fails if {share} a gap{graded}."


def of_sample(entries: Sequence[Screened], expect: Expectation) -> list[str]:
    """The claims on one image."""
    claims = [(entry.case.claim, entry.before) for entry in entries if entry.case]
    return [
        (f"{claim.object}: " if claim.object else "")
        + phrases.claimed(claim.text, expect.stated(), claim.class_numbers, before)
        for claim, before in claims
    ]


def of_other(check: Check) -> str:
    """A kind that is not known here is shown by its settings."""
    if isinstance(check, Shortcuts):
        return f"No cue beside the object turns {percent(check.min_effect)} of the photos or more."
    if isinstance(check, Stability):
        rules = ["maps are more faithful than random ones"] * check.require_faithful
        if check.maximum is not None:
            rules.append(f"average stability is {check.maximum:g} or less")
        return f"Each explainer's {', and its '.join(rules)}." if rules else _ONLY_MEASURES
    if isinstance(check, Coverage):
        least = [
            f"{one.describe()} reaches {one.minimum:g}"
            for one in check.chosen_criteria
            if one.minimum is not None
        ]
        return f"{', '.join(least)}." if least else _ONLY_MEASURES
    if isinstance(check, Sweep):
        limits = (
            [] if check.allow_drop is None else [f"{percent(check.allow_drop)} below the clean one"]
        )
        limits += [] if check.minimum is None else [f"below {check.minimum:g}"]
        if not limits:
            return _ONLY_MEASURES
        return f"The {check.metric or 'score'} does not fall {' or '.join(limits)}."
    stated = check.model_dump(mode="json", exclude={"name", "statement"})
    return f"`{phrases.as_stated(stated)}`"
