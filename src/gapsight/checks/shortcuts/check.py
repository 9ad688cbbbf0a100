"""The statement that a model decides by the object, and not by what happens to go with it."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import BeforeValidator, Field

from gapsight.checks.base import Check, Context
from gapsight.checks.results import CheckResult
from gapsight.checks.shortcuts.finding import Finder, confirmed, contrast
from gapsight.checks.shortcuts.groups import Groups, Target
from gapsight.checks.shortcuts.health import health_problem
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.jobs import Suggest
from gapsight.checks.shortcuts.predictor import Predictor
from gapsight.checks.shortcuts.probing import LEAST_PASSES, MOST_PROBES, Prober
from gapsight.checks.shortcuts.proving import (
    correct,
    cost,
    further_cost,
    is_in_doubt,
    prove,
    prove_further,
)
from gapsight.checks.shortcuts.records import cues_of
from gapsight.checks.shortcuts.results import ShortcutsResult
from gapsight.checks.shortcuts.verdicts import is_the_object, relied_on
from gapsight.core.errors import InputError, at_field, first_few
from gapsight.core.fields import ClassNames, Share, listed
from gapsight.core.streams import derive_seed
from gapsight.cues.base import Family
from gapsight.cues.witness import load_witness
from gapsight.expectations import KeepsLabel
from gapsight.regions.part import tokens_of

FEWEST_PHOTOS = 16
_PASSES_PER_CLASS = 300
_MOST_NAMED = 20
_IN_WORDS = {"overlay": "overlays", "capture": "capture", "part": "parts", "probe": "probes"}


class Shortcuts(Check):
    """Find what goes with a class in the photos, and test whether it moves the model."""

    kind: Literal["shortcuts"] = "shortcuts"
    classes: ClassNames | None = None
    """Look only for cues toward these."""
    families: Annotated[tuple[Family, ...], Field(min_length=1), BeforeValidator(listed)] = (
        get_args(Family)
    )
    min_effect: Share = Field(default=0.1, gt=0)
    """The share of other classes' photos that a shortcut must turn, beyond its control."""
    budget: int = Field(default=4000, ge=1000)
    """Passes of one image through the model."""

    result_type: ClassVar[type[CheckResult]] = ShortcutsResult

    def prepare(self, context: Context) -> None:
        model, data = context.model, context.data
        if model.task != "classification":
            raise InputError(
                f"Shortcuts can be found in a classifier only, and {model.name} is for "
                f"{model.task}. Try `gapsight scan`, or state a suspicion as an invariance check.",
                ("kind",),
            )
        if len(data) < FEWEST_PHOTOS:
            raise InputError(
                f"{data.name} has too few photos to find a cue on some and test it on others: "
                f"{len(data)}. Give at least {FEWEST_PHOTOS} of each class, and better 60."
            )
        with at_field("classes"):
            self._wanted(context)
        KeepsLabel().check(model, data)

    def run(self, context: Context) -> ShortcutsResult:
        seed, place = derive_seed(context.seed, self.name), f"details/{self.folder_name}"
        groups = Groups(context.data, context.model.labels, seed)
        finder = Finder(context, groups, self.name, place, seed)
        left_out: list[str] = []
        targets = self._examined(finder, left_out)
        families = self._available(context, bool(targets), left_out)
        suggested: list[Hypothesis] = []
        for family in (one for one in families if one != "probe"):
            # A noisy photo has noisy grass, which is no cue of its own.
            known = list(suggested) if family == "part" else []
            for target in targets:
                suggested += finder.suggested(target, family, known)
        predictor = Predictor(context, self.name, seed, self.budget)
        if problem := health_problem(predictor, groups):
            left_out.append(f"No cue can be ruled out, as {problem}")
        tested = self._proved(confirmed(suggested), predictor, finder, left_out)
        notes = []
        if "probe" in families:
            drawing = Suggest(f"{self.name}: drawing probes", seed, "probe", f"{place}/probes")
            probes = drawing.candidates(context, groups.any_class(FEWEST_PHOTOS))
            moving = (one for one in tested if relied_on(one, self.min_effect))
            carriers = {row for one in moving for row in finder.all_carriers(one)}
            prober = Prober(predictor, groups, self._wanted(context), self.min_effect, carriers)
            tested += prober.tested(probes)
            notes.append(f"Probes that were tried: {', '.join(one.slug for one in probes)}.")
        correct(tested)
        cues = cues_of(tested, predictor, groups, place, self.min_effect)
        if any(cue.model_labelled for cue in cues):
            notes.append("Parts are model-labelled: DINOv2 outlined them, and SigLIP named them.")
        notes.append(
            f"It used {predictor.spent:,} of its {self.budget:,} passes through the model."
        )
        return ShortcutsResult(
            name=self.name,
            statement=self.statement,
            status="inconclusive",
            summary="",
            notes=tuple(notes),
            cues=cues,
            families=families,
            left_out=tuple(left_out),
            min_effect=self.min_effect,
            passes=predictor.spent,
            classes=tuple(one.name for one in self._wanted(context)),
            suggested=len(suggested),
            tested=len(tested),
        ).reviewed({})

    def _wanted(self, context: Context) -> list[Target]:
        return [Target.of(label, context.model.labels) for label in self.classes or ()]

    def _examined(self, finder: Finder, left_out: list[str]) -> list[Target]:
        """The classes whose photos are searched for cues."""
        groups, classes = finder.groups, finder.groups.classes
        if not (asked := [_IN_WORDS[one] for one in self.families if one != "probe"]):
            return []
        wanted = self._wanted(finder.context) or list(classes)
        enough = [
            one
            for one in wanted
            if len(classes.get(one, ())) >= FEWEST_PHOTOS <= len(groups.others(one))
        ]
        if not enough:
            why = f"no class has {FEWEST_PHOTOS} photos, with as many of other classes"
            if len(classes) < 2:
                why = "the photos are all of one class" if classes else "the photos have no labels"
            left_out.append(
                f"Left out {', '.join(asked)}: {why}. Give a folder of photos for each class."
            )
            return []
        if few := [one for one in wanted if one not in enough]:
            left_out.append(f"Left out, with fewer than {FEWEST_PHOTOS} photos: {_some(few)}.")
        chosen = finder.most_suspicious(enough, self.budget // _PASSES_PER_CLASS)
        if rest := [one for one in enough if one not in chosen]:
            left_out.append(
                f"The budget went to the {len(chosen)} most suspicious classes. Left out: "
                f"{_some(rest)}. Raise the budget, or name the classes to examine."
            )
        return chosen

    def _available(
        self, context: Context, has_classes: bool, left_out: list[str]
    ) -> tuple[Family, ...]:
        families: list[Family] = [
            one
            for one in get_args(Family)
            if one in self.families and (has_classes or one == "probe")
        ]
        if "part" in families:
            try:
                load_witness()
                tokens_of(context.first_sample.image)
            except InputError as error:
                families.remove("part")
                left_out.append(f"Left out parts, such as backgrounds: {error}")
        return tuple(families)

    def _proved(
        self, found: Sequence[Hypothesis], predictor: Predictor, finder: Finder, left_out: list[str]
    ) -> list[Hypothesis]:
        """Tests the cues that go most with their class first, while the budget lasts."""
        kept_back = LEAST_PASSES if "probe" in self.families else 0
        groups, tested, untested = finder.groups, [], []
        for one in sorted(found, key=lambda one: (is_the_object(one.candidate), -contrast(one))):
            rows = [*groups.classes[one.target].testing, *groups.others(one.target).testing]
            if cost(one, predictor, rows) <= predictor.left - kept_back:
                predictor.unchanged(rows)
                prove(one, predictor, self.min_effect)
                tested.append(one)
            elif not is_the_object(one.candidate):
                untested.append(f"{one.candidate.slug} in {one.target.name}")
        if untested:
            left_out.append(f"The budget ran out before testing: {', '.join(untested)}. Raise it.")
        for one in tested:
            rows = groups.reserve(one.target)
            affordable = further_cost(one, predictor, rows) <= predictor.left - kept_back
            in_doubt = is_in_doubt(one, self.min_effect, len(tested) + MOST_PROBES)
            if affordable and in_doubt and (hosts := finder.reserve_hosts(one)):
                prove_further(one, predictor, hosts, self.min_effect)
        return tested


def _some(targets: Sequence[Target]) -> str:
    return first_few(sorted(one.name for one in targets), _MOST_NAMED)
