"""The two ways to repair a model, and the trial that chooses between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gapsight.core.errors import InputError
from gapsight.core.streams import derive_seed
from gapsight.cues.versions import StatedCue
from gapsight.runner.context import RunContext
from gapsight.workflows.retrain.balancing import BalancedLoss, Balancer
from gapsight.workflows.retrain.generating import Generator
from gapsight.workflows.retrain.groups import Groups, answered
from gapsight.workflows.retrain.last_layer import Encoded, LastLayer
from gapsight.workflows.retrain.learning import Learner
from gapsight.workflows.retrain.results import Epoch, Method
from gapsight.workflows.retrain.splitting import Source, Sources, batches, split
from gapsight.workflows.retrain.training import NOTHING_CHANGED, Training

_ROUNDS = 3
_HELD_BACK = 0.25
_CLEARLY_BETTER = 0.05


@dataclass(frozen=True)
class Trained:
    learner: Learner
    method: Method
    rate: float = 0
    epochs: tuple[Epoch, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass
class Trainer:
    """Trains copies of the context's model on `cues`, and on the worst cases of `generator`."""

    context: RunContext
    sources: Sources
    cues: Sequence[StatedCue]
    generator: Generator | None
    epochs: int | None
    rate: float | None
    _encoded: dict[int, list[Encoded]] = field(default_factory=dict)

    def train(self, part: Sequence[Source], method: Method | None) -> Trained:
        """Without a `method`, a trial chooses one."""
        if method is None:
            method, note = self._chosen(part)
            return replace(self.train(part, method), notes=(note,))
        return self._last_layer(part) if method == "last-layer" else self._fine_tuned(part)

    def _chosen(self, part: Sequence[Source]) -> tuple[Method, str]:
        if not self._has_last_layer:
            return "fine-tune", "The model has no linear last layer to fit, so it was fine-tuned."
        if len({one.content for one in part}) < 2:
            return "last-layer", "There were too few images for a trial of the two methods."
        fitted, aside = split(part, _HELD_BACK, derive_seed(self.context.seed, "trial"))
        quick = self._last_layer(fitted).learner

        def against(other: Learner) -> tuple[float, float]:
            images = answered(
                (quick.model, other.model), self.cues, self.context, self.sources, aside
            )
            return Groups(images, self.cues, self.context.model).means()

        score, _ = against(quick)
        told = (
            f"In a trial on {len(aside):,} images held back from training, the mean accuracy of "
            f"the groups was {score:.0%} with a new last layer"
        )
        if score + _CLEARLY_BETTER >= 1:
            return "last-layer", f"{told}, which leaves fine-tuning nothing to win."
        _, rival = against(self._fine_tuned(fitted).learner)
        method: Method = "fine-tune" if rival > score + _CLEARLY_BETTER else "last-layer"
        lead = f"Fine-tuning is chosen if it leads by more than {100 * _CLEARLY_BETTER:.0f} points."
        return method, f"{told}, and {rival:.0%} with fine-tuning. {lead}"

    def _last_layer(self, part: Sequence[Source]) -> Trained:
        learner = self._learner()
        layer = LastLayer.of(learner.model, self.context.probe_samples)
        assert layer is not None
        examples = self._encode(layer, part)
        if self.cues:
            layer.fit(examples, self._loss(examples))
        # Worst cases depend on the weights, so each round searches again and adds to the rest.
        for turn in range(self.epochs or _ROUNDS if self.generator else 0):
            examples += self._worst_cases(layer, part, turn, first=len(examples))
            layer.fit(examples, self._loss(examples))
        if not any(one.edited for one in examples):
            raise InputError(NOTHING_CHANGED)
        return Trained(learner, "last-layer")

    def _fine_tuned(self, part: Sequence[Source]) -> Trained:
        training = Training(self.context, self.sources, part, self._balancer if self.cues else None)
        # From a repaired last layer, or the first steps would spend the features on that job.
        warm = self.cues and self._has_last_layer
        learner = self._last_layer(part).learner if warm else self._learner()
        rate = self.rate or training.choose_rate(learner.model)
        history = training.run(learner, self.generator, self.epochs or training.usual_epochs, rate)
        return Trained(learner, "fine-tune", rate, tuple(history))

    def _encode(self, layer: LastLayer, part: Sequence[Source]) -> list[Encoded]:
        """Each photo's versions. They go through the model once, for all fits."""
        new = [one for one in part if one.row not in self._encoded]
        self.context.progress.start("Computing features", len(new))
        for batch in batches(new, self.context.batch_size):
            versions = [self._balancer.versions(one) for one in self.sources.examples(batch)]
            flat = [one for own in versions for one in own]
            features = iter(layer.features(flat, self.context.batch_size))
            for source, own in zip(batch, versions, strict=True):
                self._encoded[source.row] = [
                    Encoded(next(features), (one.classes, one.has), source.row, source.row, k > 0)
                    for k, one in enumerate(own)
                ]
            self.context.progress.advance(len(batch))
        return _finite([one for source in part for one in self._encoded[source.row]])

    def _worst_cases(
        self, layer: LastLayer, part: Sequence[Source], turn: int, first: int
    ) -> list[Encoded]:
        assert self.generator is not None
        context, encoded = self.context, list[Encoded]()
        context.progress.start(f"Searching, round {turn + 1}", len(part))
        for batch in batches(part, context.batch_size):
            clean = self.sources.examples(batch)
            worst = self.generator(layer.model, clean, context.seed, "training", turn)
            found = {source.row: one for source, one in zip(batch, worst, strict=True) if one}
            features = layer.features(list(found.values()), context.batch_size)
            for (row, one), values in zip(found.items(), features, strict=True):
                group = one.classes, self._encoded[row][0].group[1]
                encoded.append(Encoded(values, group, row, -first - len(encoded), edited=True))
            context.progress.advance(len(batch))
        return [one for one in encoded if one.features.isfinite().all()]

    def _loss(self, examples: Sequence[Encoded]) -> BalancedLoss:
        return BalancedLoss(self.cues, (one.group for one in examples), self.context.model)

    def _learner(self) -> Learner:
        return Learner(self.context.model, self.context.batch_size)

    @cached_property
    def _balancer(self) -> Balancer:
        return Balancer(self.cues, self.context.model, self.context.seed)

    @cached_property
    def _has_last_layer(self) -> bool:
        return LastLayer.of(self._learner().model, self.context.probe_samples) is not None


def require_trainable(context: RunContext, method: Method | None) -> None:
    learner = Learner(context.model, context.batch_size)
    if method != "last-layer":
        learner.require_gradients(context.first_sample)
    elif LastLayer.of(learner.model, context.probe_samples) is None:
        raise InputError(
            f"The scores of {context.model.name} do not come straight from an `nn.Linear` that "
            "may be trained. Use `--method fine-tune`."
        )


def _finite(examples: Sequence[Encoded]) -> list[Encoded]:
    if not (kept := [one for one in examples if one.features.isfinite().all()]):
        raise InputError("The model's features are NaN or infinite for every image. Mend it.")
    return kept
