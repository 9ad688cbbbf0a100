"""A network together with everything needed to feed it and to read it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from gapsight.models.box_lists import names_boxes
from gapsight.models.detections import Detections
from gapsight.models.heads import Classes, Head
from gapsight.models.labels import Labels
from gapsight.models.modes import eval_mode
from gapsight.models.moving import copy_on, tensors_of
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.probing import passes_gradients, settle_channels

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
        head: Head | None = None,
        origin: str | None = None,
        gives: Iterable[Ability] = ("gradients", "activations"),
        batch: int | None = None,
        numpy: bool | None = None,
        proven: bool = False,
        known: Iterable[Decision] = (),
    ) -> None:
        self.network, self.name = network, name
        self.preprocessing = preprocessing or Preprocessing()
        self.head = head or Classes()
        self.origin = origin
        """A hash of the files and code that built it. None marks the user's live object."""
        self.gives: set[Ability] = set(gives) if self.module is not None and not numpy else set()
        self.batch = batch
        """The only batch size that the network takes. Others are split and padded to fit."""
        self.numpy = numpy
        """Whether the network takes NumPy arrays; None until that has been tried."""
        self.proven = proven
        """Whether its publisher declares what it gives, which spares the trial passes."""
        self.known_labels = labels
        self.known = {decision.about: decision for decision in known}
        """What is stated or declared of its output."""
        self._calibrated = self._counted = False
        self._measuring_depth = 0

    @property
    def task(self) -> str:
        return self.head.task

    @property
    def reading(self) -> tuple[Decision, ...]:
        """How its output is read. Whole once it has been inspected."""
        return tuple(self.known.get(found.about, found) for found in self.head.reading())

    @property
    def module(self) -> nn.Module | None:
        return self.network if isinstance(self.network, nn.Module) else None

    @property
    def labels(self) -> Labels:
        if self.known_labels is None:
            raise InputError(f"The classes of {self.name} are unknown until it has seen an image.")
        return self.known_labels

    @property
    def device(self) -> torch.device:
        return next((tensor.device for tensor in tensors_of(self.module)), torch.device("cpu"))

    def on(self, device: torch.device) -> Self:
        """This model on `device`. The user's live module stays where it is: a copy moves."""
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
            if not self._calibrated:
                self._calibrate(inputs)
            output = self._output(inputs)
            if not self._counted:
                self._count_classes(output)
            return output.to(inputs.device)

    def judge(self, images: Tensor, levels: int) -> Tensor:
        """The output through the real preprocessing, which alone decides a verdict."""
        with self.measuring(), torch.no_grad():
            return self.forward(self.preprocessing.exactly(images.to(self.device), levels))

    def adapt(self, sample: Sample) -> Sample:
        """A grey sample in colour, if that is how the model sees it."""
        if self.preprocessing.channels == 3 and len(sample.image) == 1:
            return replace(sample, image=sample.image.expand(3, -1, -1))
        return sample

    def inspect(self, sample: Sample, photos: Callable[[], Sequence[Sample]] = tuple) -> str:
        """Try the model on noise of the sample's shape, and learn what it takes and gives.

        Returns a hash of the output, which notices changes of code that no file reveals.
        """
        with self.measuring():
            noise = torch.rand(1, *sample.image.shape, generator=stream("probe")).to(self.device)
            outputs = {"output": settle_channels(self, noise)}
            in_doubt = "gradients" in self.gives and not self.proven
            if in_doubt and not passes_gradients(self, noise):
                self.gives.discard("gradients")
            if self.origin is not None and self._hides_its_weights():
                # Its answers alone reveal new weights, and a detector finds nothing in noise.
                outputs["sample"] = self.judge(self.adapt(sample).image[None], sample.levels)
        return digest_tensors(
            {name: x.cpu().round(decimals=3) + 0.0 for name, x in outputs.items()}
        )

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
        floats = (tensor.dtype for tensor in tensors_of(self.module) if tensor.is_floating_point())
        # A copy, since a network may normalise its input in place.
        given = inputs.to(next(floats, torch.float32), copy=True)
        if self.preprocessing.channels_last:
            given = given.permute(0, 2, 3, 1).contiguous()
        network: Callable[[Any], Any] = self.network
        return network(given.detach().cpu().numpy() if self.numpy else given)

    def _output(self, inputs: Tensor) -> Tensor:
        size, outputs = self.batch or len(inputs), []
        for piece in inputs.split(size):
            count = len(piece)
            full = piece if count == size else piece[torch.arange(size) % count]
            output = self.head.read(self._raw(full), full)
            if len(output) != size:
                raise InputError(
                    f"{self.name} gave {len(output)} rows for {size} images. Give one each, or "
                    "state `batch: 1` if it takes one image at a time."
                )
            outputs.append(output[:count])
        return outputs[0] if len(outputs) == 1 else self.head.join(outputs)

    def _calibrate(self, inputs: Tensor) -> None:
        if not self.proven:
            shape = self.batch or 2, *inputs.shape[1:]
            probe = torch.rand(shape, generator=stream("calibration")).to(inputs)
            with torch.no_grad():
                undecided = type(self.head) is Classes and self.head.meaning is None
                if names_boxes(self._first_raw(probe)) and undecided:
                    self.head = Detections()
                self._brief_head()
                self.head.calibrate(self._raw, probe)
                self._count_classes(self._output(probe))
        else:
            self._brief_head()
        self._calibrated = True

    def _brief_head(self) -> None:
        self.head.labels = self.known_labels
        self.head.channels_last = self.preprocessing.channels_last

    def _first_raw(self, probe: Tensor) -> Any:
        """A function that fails on a tensor gets a second chance, with an array."""
        try:
            return self._raw(probe)
        except Exception as on_tensor:
            if self.numpy is not None or self.module is not None:
                raise
            self.numpy = True
            try:
                return self._raw(probe)
            except Exception:
                self.numpy = None
                raise on_tensor from None

    def _count_classes(self, output: Tensor) -> None:
        count, labels = self.head.class_count(output), self.known_labels
        if labels is None:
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
