"""Fit a search to a change, refusing before any work what cannot succeed."""

from gapsight.changes import Change
from gapsight.checks.base import Context
from gapsight.checks.recording import covered_by, profile_of
from gapsight.core.errors import InputError, at_field
from gapsight.core.scene import Scene
from gapsight.coverage import Profile, Recorder
from gapsight.coverage.layout import Layout
from gapsight.coverage.profile_field import open_profile
from gapsight.data import Data
from gapsight.engine import Guide, Plan
from gapsight.expectations import Expectation, StaysIn
from gapsight.models import Model
from gapsight.regions import Region
from gapsight.search import Guided, Search
from gapsight.search.base import SearchSetup


def check_change(change: Change, region: Region | None, expect: Expectation) -> None:
    change.check()
    if region is None and change.needs_region:
        raise InputError(
            f"'{change.kind}' would replace the whole image. Give the check a `region`: the part "
            "that changes, such as {kind: outside, region: car} for a background."
        )
    if region is not None and change.moves and expect.spatial:
        raise InputError(
            f"'{change.kind}' inside a region moves only part of the image, so '{expect.kind}' "
            "cannot tell where things should be. Remove the `region`."
        )


def fit_search(search: Search, change: Change, expect: Expectation, context: Context) -> Plan:
    model, first, no_gradient = context.model, context.first_sample, None
    if "gradients" not in model.gives:
        no_gradient = f"{model.name} gives none"
    elif not change.differentiable:
        no_gradient = f"the change '{change.kind}' passes none"
    space = change.space(Scene.of([first], [0], frame=model.preprocessing.frame(first.size)))
    setup = SearchSetup(space, change.kind, model.task, no_gradient)
    if search.target is not None:
        with at_field("target"):
            _check_target(search.target, model, expect)
    if isinstance(search, Guided):
        sources_of(search, context)
    return Plan(change=change, search=search.fit(setup), fallback=search.fallback(setup))


def with_guide(plans: tuple[Plan, ...], name: str, context: Context) -> tuple[Plan, ...]:
    """Measure the coverage that a guided search starts from. Other plans need nothing."""
    search = plans[0].search
    if not isinstance(search, Guided):
        return plans
    # The guide stands for the profile from here on, in the units' keys too.
    update = {
        "guide": measure_guide(search, name, context),
        "search": search.model_copy(update={"profile": None}),
    }
    return tuple(plan.model_copy(update=update) for plan in plans)


def _check_target(target: str | int, model: Model, expect: Expectation) -> None:
    if model.task != "classification":
        raise InputError(f"Only a classifier can be aimed at a class, not {model.task}. Remove it.")
    aimed = model.labels.find_one(target)
    if isinstance(expect, StaysIn) and aimed in model.labels.find_all(expect.classes):
        raise InputError("This is one of the expected classes. Aim at another.")


def measure_guide(search: Guided, name: str, context: Context) -> Guide:
    layout, training = sources_of(search, context)
    profile = profile_of(training, layout, name, context)
    return Guide(profile, covered_by(context.data, [search.criterion], profile, name, context))


def sources_of(search: Guided, context: Context) -> tuple[Layout, Profile | Data]:
    """The neurons, and their profile or the images for it. Refuses a model without activations."""
    with at_field("neurons" if "activations" in context.model.gives else "kind"):
        layout = Recorder.of(context.model, context.first_sample.image, search.neurons).layout
    with at_field("profile"):
        return layout, context.data if search.profile is None else open_profile(
            search.profile, layout
        )
