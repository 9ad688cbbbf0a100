"""Read a model's neurons while it runs."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.core.streams import stream
from gapsight.coverage.activations import Activations
from gapsight.coverage.layout import Layout, Response, channel_means
from gapsight.coverage.neurons import Neurons
from gapsight.coverage.tracing import main_tensor, trace
from gapsight.coverage.watching import Call, Watcher
from gapsight.models import Model, load_model

_TINTS = ((0.0, 0.3, 0.7), (0.7, 0.0, 0.3))
_RESPONDING_NEURONS = 32


class Recorder:
    """Gives the `Activations` of images. Make one with `Recorder.of`."""

    def __init__(self, model: Model, layout: Layout) -> None:
        self.model, self.layout = model, layout

    @classmethod
    def of(cls, model: Any, example: Tensor, neurons: Any = "weighted") -> Self:
        """Find the layers of `model` by a trial on noise.

        `example` is a (C, H, W) image or a batch, of which only the shape is used. `neurons` is a
        rule, as an object or as a suite would state it.
        """
        rule, loaded = Neurons.parse(neurons), load_model(model)
        if loaded.module is None or "activations" not in loaded.gives:
            raise InputError(
                f"Coverage reads a model's activations, and {loaded.name} gives none. Give the "
                "model as a torch module, or as a .pt2 or .keras file."
            )
        noise = torch.rand(2, *example.shape[-3:], generator=stream("layers"))
        with loaded.measuring():
            steps = trace(loaded, loaded.preprocessing(noise.to(loaded.device)))
        layout = rule.lay_out(steps, loaded.weights_fingerprint())
        response = cls(loaded, layout)._response(example)
        return cls(loaded, layout.model_copy(update={"response": response}))

    def __call__(self, images: Tensor) -> Activations:
        """For float32 (N, C, H, W) images in [0, 1]."""
        with self.model.measuring(), torch.no_grad():
            images = images.to(self.model.device, torch.float32)
            return self._forward(self.model.preprocessing(images))

    def read(self, samples: Sequence[Sample]) -> Activations:
        """For one batch of samples of any sizes, through the model's real preprocessing."""
        model = self.model
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for row, sample in enumerate(samples):
            alike[sample.image.shape, sample.levels].append(row)
        batches: dict[Hashable, list[tuple[list[int], Tensor]]] = defaultdict(list)
        with model.measuring(), torch.no_grad():
            for rows in alike.values():
                images = torch.stack([samples[row].image for row in rows]).to(model.device)
                inputs = model.preprocessing.exactly(images, samples[rows[0]].levels)
                batches[inputs.shape[1:]].append((rows, inputs))
            parts = [self._forward(torch.cat([x for _, x in one])) for one in batches.values()]
        order = [row for one in batches.values() for rows, _ in one for row in rows]
        return Activations.join(parts)[np.argsort(order)]

    @contextmanager
    def listening(self) -> Iterator[list[Activations]]:
        """A list that gains the activations of every forward pass inside, whoever makes it."""
        assert self.model.module is not None
        listener = _Listener(self.model, self.layout)
        with self.model.measuring(), listener.attached(self.model.module):
            yield listener.heard

    def _response(self, example: Tensor) -> Response | None:
        """None for a network that gives no repeatable numbers."""
        channels, height, width = example.shape[-3:]
        shape = channels, *self.model.preprocessing.input_size((height, width))
        # Tinted, since centred noise would hide a change of scale or of channel order.
        tints = torch.tensor(_TINTS)[:, torch.arange(channels) % 3, None, None]
        images = tints + 0.3 * torch.rand(2, *shape, generator=stream("response"))
        count = min(self.layout.layers[0].width, _RESPONDING_NEURONS)
        try:
            values = self(images.repeat(2, 1, 1, 1)).values[:, :count]
        except InputError:  # Such as a detector's layer that runs only where there are objects.
            return None
        if not np.isfinite(values).all():
            return None
        first, again = (Response(shape=shape, values=v) for v in values.reshape(2, -1).tolist())
        return None if first.contradicts(again) else first

    def _forward(self, inputs: Tensor) -> Activations:
        parts = []
        with self.listening() as heard:
            for batch in inputs.split(self.model.batch or len(inputs)):
                output = self.model.forward(batch)
                answers = output.argmax(1).cpu().numpy() if self.layout.classes else None
                # Trial passes come before a model's first, and a fixed batch is padded.
                parts.append(replace(heard[-1][: len(batch)], predicted=answers))
        return Activations.join(parts)


class _Listener(Watcher):
    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__()
        self.heard: list[Activations] = []
        self._model, self._layout = model, layout
        self._numbers = {layer.call: number for number, layer in enumerate(layout.layers)}
        self._slices, self._device = layout.slices, model.device
        self._unread: set[int] = set()
        self._means = self._least = self._greatest = torch.empty(0)

    def begin(self, inputs: Any) -> None:
        # Made up front: small tensors that outlive a layer cut up the memory that the next reuses.
        layers = len(self._numbers)
        self._means, self._least, self._greatest = (
            torch.empty(len(inputs[0]), width, dtype=torch.float32, device=self._device)
            for width in (self._layout.neurons, layers, layers)
        )
        self._unread = set(range(layers))

    def see(self, call: Call, arguments: Any, output: Any) -> None:
        if call not in self._numbers:
            return
        if isinstance(output, Tensor) and output.ndim == len(self._means) == 1:
            output = output[None]  # A `squeeze()` took the batch axis.
        if (tensor := main_tensor(output)) is not None:
            self._reduce(self._numbers[call], tensor)

    def end(self, inputs: Any, output: Any) -> None:
        if None in self._numbers:
            self._reduce(self._numbers[None], self._model.head.read(output, inputs[0]).softmax(1))
        if self._unread:
            name = self._layout.layers[min(self._unread)].name
            raise InputError(
                f"The layer '{name}' did not run, or changed its width, for one batch of "
                "images. Give the model a `resize`, or name layers that are the same for every "
                "image, as in `neurons: [features.*]`."
            )
        read = self._means, self._least, self._greatest
        self.heard.append(Activations(self._layout, *(part.cpu().numpy() for part in read)))

    def _reduce(self, number: int, tensor: Tensor) -> None:
        layer, inputs = self._layout.layers[number], len(self._means)
        if tensor.ndim <= max(layer.batch_axis, layer.channel_axis):
            return
        rows, width = tensor.shape[layer.batch_axis], tensor.shape[layer.channel_axis]
        if width == layer.width and rows % inputs == 0:
            own = layer.by_input(tensor, inputs)
            rest = tuple(range(1, own.ndim))
            self._means[:, self._slices[number]] = channel_means(own)
            self._least[:, number], self._greatest[:, number] = own.amin(rest), own.amax(rest)
            self._unread.discard(number)
