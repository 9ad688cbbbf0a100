"""A network together with everything needed to feed it and to read it."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from gapsight.core.errors import InputError
from gapsight.core.fingerprint import Fingerprinted
from gapsight.core.hashing import digest, digest_tensors
from gapsight.core.reading import Decision
from gapsight.core.sample import Sample
from gapsight.core.streams import stream
from gapsight.models.deciding import decide, head_for
from gapsight.models.heads import Features
from gapsight.models.labels import Labels
from gapsight.models.modes import eval_mode, full_precision
from gapsight.models.moving import SelfMoving, copy_on, tensors_of
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.probing import passes_gradients, settle_channels
from gapsight.models.reading import Reading
from gapsight.models.trial import MOST_PHOTOS, Trial, padded

Ability = Literal["gradients", "activations"]

# How many numbers stand for classes where the output does not tell.
_UNCOUNTED_CLASSES = 10_000


class Model:
    """Takes float32 (N, C, H, W) images in [0, 1]. A classifier gives (N, K) logits.

    Make one with `load_model`.
    """

    def __init__(
        self,
        network: Callable[[Tensor], Any],
        *,
        name: str,
        preprocessing: Preprocessing | None = None,
        labels: Labels | None = None,
        origin: str | None = None,
        gives: Iterable[Ability] = ("gradients", "activations"),
        batch: int | None = None,
        numpy: bool | None = None,
        fully_declared: bool = False,
        known: Iterable[Decision] = (),
    ) -> None:
        self.network, self.name = network, name
        self.preprocessing = preprocessing or Preprocessing()
        self.origin = origin
        """A hash of the files and code that built it. None marks the user's live object."""
        self.gives: set[Ability] = set(gives) if self.module is not None and not numpy else set()
        self.batch = batch
        """The only batch size that the network takes. Others are split and padded to fit."""
        self.numpy = numpy
        """Whether the network takes NumPy arrays; None until that has been tried."""
        self.fully_declared = fully_declared
        """Whether its publisher declares what it gives, which spares the trial passes."""
        self.known = tuple(known)
        """What is stated or declared of its output. A trial decides the rest."""
        self.listed_labels = labels
        """Those that were stated or came with the weights. `known_labels` may be mere numbers."""
        self._decided = self._inspected = self._counted = False
        self._measuring_depth = 0
        self.memo: dict[Hashable, Any] = {}
        """What was computed with it since it was last inspected, such as a gallery's vectors."""
        self._forget()

    def __getstate__(self) -> dict[str, Any]:
        """A copy may have other weights, or lie on another device."""
        return vars(self) | {"memo": {}}

    @property
    def task(self) -> str:
        return self.head.task

    @property
    def reading(self) -> tuple[Decision, ...]:
        """How its output is read. Whole once it has been inspected."""
        return tuple(self.head.reading)

    @property
    def module(self) -> nn.Module | None:
        return self.network if isinstance(self.network, nn.Module) else None

    @property
    def labels(self) -> Labels:
        if isinstance(self.head, Features):
            task = self.reading[0]
            doubt = f" That was guessed, as {task.because}: `task: classification` overrules it."
            raise InputError(
                f"{self.name} has no classifier: it gives features, and no classes. State `task: "
                "embedding` to test the features themselves, or name weights that have one."
                + doubt
                * task.guessed
            )
        if self.known_labels is None:
            raise InputError(f"The classes of {self.name} are unknown until it has seen an image.")
        return self.known_labels

    @property
    def device(self) -> torch.device:
        if isinstance(self.network, SelfMoving):
            return self.network.device
        return next((tensor.device for tensor in tensors_of(self.module)), torch.device("cpu"))

    def on(self, device: torch.device) -> Self:
        """This model on `device`. The user's live module stays where it is: a copy moves."""
        if isinstance(self.network, SelfMoving) and self.device != device:
            return self.with_network(self.network.on(device))
        if self.module is None:
            return self
        unusable = any(tensor.is_inference() for tensor in tensors_of(self.module))
        if self.device == device and not unusable:
            return self
        return self.with_network(copy_on(self.module, device))

    def with_network(self, network: Callable[[Tensor], Any]) -> Self:
        """This model around a network that takes and gives the same."""
        twin = copy.copy(self)
        twin.network, twin._measuring_depth = network, 0
        return twin

    def read_as(self, reading: Iterable[Decision]) -> Self:
        """This model, with what it leaves open decided as in an earlier `reading`."""
        twin = self.with_network(self.network)
        twin.known = (*self.known, *reading)
        twin._forget()
        return twin

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Hold the network in eval mode across many calls, and restore it afterwards."""
        self._measuring_depth += 1
        try:
            if self._measuring_depth > 1:
                yield
            else:
                with eval_mode(self.network):
                    yield
        finally:
            self._measuring_depth -= 1

    def __call__(self, images: Tensor) -> Tensor:
        with self.measuring():
            return self.forward(self.preprocessing(images.to(self.device, torch.float32)))

    def forward(self, inputs: Tensor) -> Tensor:
        """The output for inputs that are preprocessed already."""
        with self.measuring():
            if not self._decided:  # Outside a run, these are the only images there are.
                self._decide(inputs, lambda: [inputs[:MOST_PHOTOS].detach()])
            output = self._output(inputs)
            if not self._counted:
                self._count_classes(output)
            return output.to(inputs.device)

    def judge(self, images: Tensor, levels: int) -> Tensor:
        """The output through the real preprocessing, which alone decides a verdict."""
        with self.measuring(), torch.no_grad(), full_precision():
            return self.forward(self.preprocessing.exactly(images.to(self.device), levels))

    def adapt(self, sample: Sample) -> Sample:
        """A grey sample in colour, if that is how the model sees it."""
        if self.preprocessing.channels == 3 and len(sample.image) == 1:
            return replace(sample, image=sample.image.expand(3, -1, -1))
        return sample

    def inspect(self, sample: Sample, photos: Callable[[], Sequence[Sample]] = tuple) -> str:
        """Learn what the model takes and gives, from noise of the sample's shape and `photos`.

        The reading is decided the first time, and then stands. Returns a hash of it and of the
        output, which notices changes of code that no file reveals.
        """

        def run(preprocessing: Preprocessing, images: Tensor) -> Tensor:
            def prepared() -> list[Tensor]:
                return [preprocessing(one.image[None].to(self.device)) for one in photos()]

            self.preprocessing, inputs = preprocessing, preprocessing(images)
            if not self._inspected:
                self._decide(inputs, prepared)
                self._inspected = True
            return self.forward(inputs)

        self.memo.clear()
        with self.measuring():
            noise = torch.rand(1, *sample.image.shape, generator=stream("probe")).to(self.device)
            settled = self.preprocessing
            try:
                with torch.no_grad():
                    settled, output = settle_channels(self.name, settled, run, noise)
            finally:
                self.preprocessing = settled
            outputs = {"output": output}
            in_doubt = "gradients" in self.gives and not self.fully_declared
            if in_doubt and not passes_gradients(self, noise):
                self.gives.discard("gradients")
            if self.origin is not None and self._hides_its_weights():
                # Its answers alone reveal new weights, and a detector finds nothing in noise.
                outputs["sample"] = self.judge(self.adapt(sample).image[None], sample.levels)
        rounded = {name: x.cpu().round(decimals=3) + 0.0 for name, x in outputs.items()}
        return digest(digest_tensors(rounded), [[one.about, one.value] for one in self.reading])

    def weights_fingerprint(self) -> str | None:
        """A hash of the weights and the preprocessing; None for the user's live black box."""
        if self.module is None and self.origin is None:
            return None
        return digest(self._weights() or self.origin, self.preprocessing.describe())

    def _weights(self) -> str | None:
        """A hash of the weights; None where code reads or holds them out of sight."""
        if isinstance(self.network, Fingerprinted):
            return self.network.fingerprint()
        state = {} if self.module is None else self.module.state_dict()
        tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
        return digest_tensors(tensors) if tensors else None

    def _hides_its_weights(self) -> bool:
        in_sight = next(tensors_of(self.module), None) is not None
        return not (in_sight or isinstance(self.network, Fingerprinted))

    def _raw(self, inputs: Tensor) -> Any:
        """A function that fails on its first tensor gets a second chance, with an array."""
        if self.numpy is not None or self.module is not None:
            return self._call(inputs, bool(self.numpy))
        try:
            raw, self.numpy = self._call(inputs, False), False
        except Exception as on_tensor:
            try:
                raw, self.numpy = self._call(inputs, True), True
            except Exception:
                raise on_tensor from None
        return raw

    def _call(self, inputs: Tensor, numpy: bool) -> Any:
        floats = (tensor.dtype for tensor in tensors_of(self.module) if tensor.is_floating_point())
        # A copy, since a network may normalise its input in place.
        given = inputs.to(next(floats, torch.float32), copy=True)
        if self.preprocessing.channels_last:
            given = given.permute(0, 2, 3, 1).contiguous()
        network: Callable[[Any], Any] = self.network
        return network(given.detach().cpu().numpy() if numpy else given)

    def _output(self, inputs: Tensor) -> Tensor:
        outputs = []
        for piece in inputs.split(self.batch or len(inputs)):
            full = padded(piece, self.batch)
            # A copy, since a network may refill one tensor, as TensorRT does.
            outputs.append(self._read(self._raw(full), full)[: len(piece)].clone())
        return outputs[0] if len(outputs) == 1 else self.head.join(outputs)

    def _read(self, raw: Any, inputs: Tensor) -> Tensor:
        output = self.head.read(raw, inputs)
        if len(output) != len(inputs):
            raise InputError(
                f"{self.name} gave {len(output)} rows for {len(inputs)} images. Give one each, or "
                "state `batch: 1` if it takes one image at a time."
            )
        return output

    def _forget(self) -> None:
        """Go back to what was stated or declared."""
        self.head = head_for(Reading(self.known), self.listed_labels)
        self.known_labels = self.listed_labels
        self._decided = self._inspected = self._counted = False

    def _decide(self, like: Tensor, photos: Callable[[], Sequence[Tensor]]) -> None:
        self._forget()
        if not self.fully_declared:
            steps = self.preprocessing
            trial = Trial(self._raw, like.detach(), steps.normalise, photos, self.batch)
            self.head = decide(
                self.head, trial, channels_last=steps.channels_last, module=self.module
            )
            self._count_classes(self._read(trial.noise.raw, trial.noise.inputs))
        self._decided = True

    def _count_classes(self, output: Tensor) -> None:
        count, labels = self.head.class_count(output), self.known_labels
        if self.task == "embedding":
            self.known_labels = Labels(())
        elif labels is None:
            self.known_labels = Labels.numbered(count or _UNCOUNTED_CLASSES)
        elif len(labels) == 1 and count == 2 and self.task in ("classification", "segmentation"):
            absent = "background" if self.task == "segmentation" else f"not {labels.names[0]}"
            self.known_labels = Labels([absent, *labels.names])
        elif count is not None and len(labels) != count:
            raise InputError(
                f"{self.name} scores {count} classes, but {len(labels)} labels are listed. "
                "List one label per class, in the model's order.",
                ("labels",),
            )
        self._counted = True
