"""One of Captum's methods, built from its name and made to repeat itself."""

import inspect
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gapsight.core.errors import InputError, at_field, suggest
from gapsight.explain.base import Explainer, Question
from gapsight.explain.captum_methods import METHODS
from gapsight.explain.feature_maps import has_channels_last
from gapsight.explain.gradcam import name_of_layer
from gapsight.explain.lime import superpixels
from gapsight.explain.occlusion import coarse_window
from gapsight.models import Model
from gapsight.models.extras import import_extra
from gapsight.models.moving import copy_of

# These are set here, would change what comes back, or take what a suite cannot state.
_NO_OPTIONS = {
    *("self", "kwargs", "forward_func", "model", "layer", "device_ids", "inputs", "target"),
    *("additional_forward_args", "feature_mask", "layer_mask", "attribute_to_layer_input"),
    *("return_convergence_delta", "return_input_shape", "custom_attribution_func"),
    *("interpretable_model", "similarity_func", "perturb_func", "draw_baseline_from_distrib"),
}
_BATCH_SIZES = ("internal_batch_size", "perturbations_per_eval")
_HOOKED: dict[str | None, tuple[type[nn.Module], ...]] = {
    "guided": (nn.ReLU,),
    "deeplift": (nn.ReLU, nn.ELU, nn.LeakyReLU, nn.Sigmoid, nn.Tanh, nn.Softplus),
}
_GLOBAL_DRAWS = threading.Lock()


class NamedCaptum(Explainer):
    """`model` must not resize. Captum gets its preprocessed input, where options mean what they
    do in Captum's own examples. A map is the sum over channels."""

    def __init__(
        self,
        model: Model,
        method: str,
        options: Mapping[str, Any],
        *,
        layer: str | None,
        nb_segments: int,
        noise_tunnel: Mapping[str, Any] | None,
        batch_size: int,
    ) -> None:
        self.captum = import_extra("captum.attr", "captum")
        self.method, self.traits = method, METHODS[method]
        if self.traits.hooks and model.module is not None:
            # These change the modules, and not all of them tidy up after an error.
            model = model.with_network(copy_of(model.module))
        super().__init__(model, batch_size, "NCHW")
        self.model, self.nb_segments = model, nb_segments
        self._planes: dict[torch.Size, dict[str, torch.Size]] = {}
        self.random = self.traits.random or noise_tunnel is not None
        self._refuse_unsuited_network()
        with at_field("layer"):
            self.layer = None if layer is None else name_of_layer(layer, model.module)
        self.method_class = getattr(self.captum, method)
        self._for_constructor = _parameters(self.method_class.__init__)
        self._for_attribute = _parameters(self.method_class.attribute)
        with at_field("options"):
            self.options = _checked(options, self._for_constructor | self._for_attribute, method)
        self.tunnel = None
        if noise_tunnel is not None:
            with at_field("noise_tunnel"):
                known = _parameters(self.captum.NoiseTunnel.attribute)
                self.tunnel = _checked(noise_tunnel, known, "NoiseTunnel")

    def attribute(self, question: Question) -> Tensor:
        maps = []
        for image, weights, key in zip(
            question.inputs, question.weights, question.keys, strict=True
        ):
            with _seeded(self.draws(key).initial_seed(), self.model.device):
                maps.append(self._map(image[None].to(self.model.device), int(weights.argmax())))
        return torch.cat(maps).to(question.inputs)

    def _map(self, image: Tensor, target: int) -> Tensor:
        inputs, forward = self.model.preprocessing(image).detach(), _Forward(self.model)
        options = self._defaults(image, inputs) | self.options
        if self.traits.many_baselines:
            options["baselines"] = self._baselines(options.get("baselines"), image, inputs)
        arguments = {name: options.pop(name) for name in self._for_constructor & options.keys()}
        if self.traits.layer:
            arguments["layer"], planes = self._feature_map(inputs)
            if self.method == "LayerFeatureAblation":  # A place at a time, not a neuron.
                places = torch.arange(planes.numel(), device=inputs.device)
                options["layer_mask"] = places.view(1, 1, *planes)
        if self.traits.hooks == "lrp":
            _prepare_for_lrp(forward, inputs)
        attribution = self.method_class(forward, **arguments)
        if self.tunnel is not None:
            attribution = self.captum.NoiseTunnel(attribution)
            options |= {"nt_samples_batch_size": self._tunnel_batch, **self.tunnel}
        with torch.enable_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Setting (forward, )?backward hooks")
            found: Tensor = attribution.attribute(
                inputs.requires_grad_(self.traits.gradients), target=target, **options
            )
        return F.interpolate(found.detach().sum(1, keepdim=True), image.shape[2:], mode="bilinear")

    @property
    def _tunnel_batch(self) -> int | None:
        """One noisy copy at a time, if the method makes a batch of its own from each."""
        return 1 if self._for_attribute.intersection(_BATCH_SIZES) else self.batch_size

    def _defaults(self, image: Tensor, inputs: Tensor) -> dict[str, Any]:
        options = dict.fromkeys(self._for_attribute.intersection(_BATCH_SIZES), self.batch_size)
        if self.method == "LayerConductance":  # Its batches overlap by one step.
            options["internal_batch_size"] = max(2, self.batch_size or 2)
        given: dict[str, Any] = {**options, **self.traits.defaults}
        if self.traits.superpixels:
            given["feature_mask"] = _parts(image[0], self.nb_segments)[None].to(inputs.device)
        if self.method == "Occlusion":
            window = (inputs.shape[1], *coarse_window(inputs.shape[2:]))
            window = self.options.get("sliding_window_shapes", window)
            given |= {"sliding_window_shapes": window, "strides": window}
        return given

    def _baselines(self, values: Any, image: Tensor, inputs: Tensor) -> Tensor:
        """Flat images: of the given values, or else black, grey and white."""
        if values is None:
            levels = image.new_tensor([0, 0.5, 1]).view(-1, 1, 1, 1)
            return self.model.preprocessing(levels * torch.ones_like(image))
        # DeepLiftShap takes no fewer than two.
        levels = inputs.new_tensor(values if np.size(values) > 1 else [values] * 2)
        return levels.view(-1, 1, 1, 1) * torch.ones_like(inputs)

    def _feature_map(self, inputs: Tensor) -> tuple[nn.Module, torch.Size]:
        """The layer, and its rows and columns."""
        assert self.model.module is not None
        if (size := inputs.shape[2:]) not in self._planes:
            self._planes[size] = _feature_maps(self.model, inputs)
        found = self._planes[size]
        if self.traits.hooks == "lrp":  # It has no relevance for a block or an activation.
            layers = dict(self.model.module.named_modules())
            found = {k: v for k, v in found.items() if isinstance(layers[k], nn.Conv2d)}
        name = self.layer or next(reversed(found), None)
        if name not in found:
            what = f"The layer '{name}' gives no" if name else "No layer gives a"
            raise InputError(
                f"{what} single feature map of (channels, rows, columns), which {self.method} "
                f"needs. {suggest(name, found) if found else ''} For a transformer, use 'gradcam'.",
                ("layer",),
            )
        return self.model.module.get_submodule(name), found[name]

    def _refuse_unsuited_network(self) -> None:
        """Without the modules that it hooks, a method would give plain gradients in silence."""
        hooks, model = self.traits.hooks, self.model
        modules = [] if model.module is None else list(model.module.modules())
        wanted = _HOOKED.get(hooks)
        if wanted and not any(isinstance(module, wanted) for module in modules):
            names = ", ".join(one.__name__ for one in wanted)
            raise InputError(
                f"{self.method} works on a network's {names} modules, and {model.name} has none. "
                "Use IntegratedGradients or KernelShap."
            )
        if model.batch and (hooks or self.traits.layer):
            raise InputError(
                f"{self.method} looks inside the network, and cannot where `batch` splits and "
                "pads its input. Use 'gradcam', IntegratedGradients or KernelShap."
            )


class _Forward(nn.Module):
    """Gives logits, and shows Captum the network's modules."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.network = model, model.module

    def forward(self, inputs: Tensor) -> Tensor:
        return self.model.forward(inputs)


def _parts(image: Tensor, count: int) -> Tensor:
    parts = superpixels(image, count)
    # In a grainy image nearly all of them merge. Those of a flat image are a grid.
    return parts if parts.max() >= count / 4 else superpixels(torch.zeros_like(image), count)


def _parameters(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters) - _NO_OPTIONS


def _checked(options: Mapping[str, Any], known: set[str], method: str) -> dict[str, Any]:
    for name in options:
        if name not in known:
            raise InputError(
                f"A suite can give {method} no option '{name}'. {suggest(name, sorted(known))}",
                (name,),
            )
    return {name: tuple(v) if isinstance(v, list) else v for name, v in options.items()}


def _feature_maps(model: Model, inputs: Tensor) -> dict[str, torch.Size]:
    """The rows and columns of each module that gives one feature map, in the order they end."""
    assert model.module is not None
    found: dict[str, torch.Size] = {}
    calls: Counter[str] = Counter()

    def note(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        calls[name] += 1
        planar = isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 1
        if planar and not has_channels_last(output, (inputs.shape[2], inputs.shape[3])):
            found[name] = output.shape[2:]

    with ExitStack() as stack, torch.no_grad():
        for name, module in model.module.named_modules():
            stack.enter_context(module.register_forward_hook(partial(note, name)))
        model.forward(inputs)
    return {name: planes for name, planes in found.items() if calls[name] == 1}


def _prepare_for_lrp(network: nn.Module, inputs: Tensor) -> None:
    """Refuse a network whose branches merge, where Captum would multiply the relevance."""
    with torch.enable_grad():
        last = network.requires_grad_(False)(inputs.clone().requires_grad_()).grad_fn
    while last is not None:
        sources = [source for source, _ in last.next_functions if source is not None]
        if len(sources) > 1:
            raise InputError(
                "Captum's LRP suits a plain chain of layers, and this network has branches, such "
                "as skip connections. Use DeepLift or IntegratedGradients."
            )
        last = sources[0] if sources else None
    rules = import_extra("captum.attr._utils.lrp_rules", "captum")
    for module in network.modules():
        if isinstance(module, nn.Flatten):  # Captum has no rule for it.
            module.rule = rules.EpsilonRule()


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Captum draws from the global generators of torch and NumPy. They are put back afterwards."""
    others = [] if device.type == "cpu" else [device]
    with _GLOBAL_DRAWS, ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(others, device_type=device.type))
        stack.callback(np.random.set_state, np.random.get_state())
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        for other in others:
            state = torch.Generator(other).manual_seed(seed).get_state()
            torch.get_device_module(other).set_rng_state(state, other)
        yield
