"""Which of Captum's attribution methods suit images, and what each of them needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gapsight.core.errors import InputError, suggest


@dataclass(frozen=True)
class Traits:
    gradients: bool = True
    random: bool = False
    layer: bool = False
    superpixels: bool = False
    hooks: str | None = None
    """The rule whose hooks it puts on the network's modules: guided, deeplift or lrp."""
    many_baselines: bool = False
    tunnel: bool = True
    """Whether Captum's NoiseTunnel can go around it, `many_baselines` apart."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """As many passes as the built-in explainers take in a suite."""


_PATH = {"n_steps": 16}
_SAMPLED = Traits(gradients=False, random=True, superpixels=True, defaults={"n_samples": 64})

METHODS = {
    "Saliency": Traits(),
    "InputXGradient": Traits(),
    "IntegratedGradients": Traits(defaults=_PATH),
    "GradientShap": Traits(random=True, many_baselines=True, defaults={"n_samples": 16}),
    "DeepLift": Traits(hooks="deeplift"),
    "DeepLiftShap": Traits(hooks="deeplift", many_baselines=True),
    "GuidedBackprop": Traits(hooks="guided"),
    "Deconvolution": Traits(hooks="guided"),
    "GuidedGradCam": Traits(hooks="guided", layer=True),
    "LRP": Traits(hooks="lrp"),
    "Occlusion": Traits(gradients=False),
    "FeatureAblation": Traits(gradients=False, superpixels=True),
    "ShapleyValueSampling": Traits(
        gradients=False, random=True, superpixels=True, defaults={"n_samples": 4}
    ),
    "KernelShap": _SAMPLED,
    "Lime": _SAMPLED,
    "LayerGradCam": Traits(layer=True),
    "LayerGradientXActivation": Traits(layer=True),
    "LayerIntegratedGradients": Traits(layer=True, defaults=_PATH),
    "LayerConductance": Traits(layer=True, defaults=_PATH),
    "InternalInfluence": Traits(layer=True, tunnel=False, defaults=_PATH),
    "LayerGradientShap": Traits(
        layer=True, random=True, many_baselines=True, defaults={"n_samples": 16}
    ),
    "LayerDeepLift": Traits(layer=True, hooks="deeplift"),
    "LayerDeepLiftShap": Traits(layer=True, hooks="deeplift", many_baselines=True),
    "LayerLRP": Traits(layer=True, hooks="lrp", tunnel=False),
    "LayerFeatureAblation": Traits(layer=True, gradients=False),
}

_SHUFFLES = "swaps parts among the images of a batch, so it explains no single image"
_UNSUITED = {
    "FeaturePermutation": f"{_SHUFFLES}. Use FeatureAblation",
    "LayerFeaturePermutation": f"{_SHUFFLES}. Use LayerFeatureAblation",
    "ShapleyValues": "tries every order of the parts, which would never end for an image. Use "
    "ShapleyValueSampling or KernelShap",
    "LayerActivation": "gives the same map for every class, so it explains no answer. Use "
    "LayerGradientXActivation",
    "NoiseTunnel": "goes around another method. Name that one, and add `noise_tunnel: {}`",
    "LimeBase": "needs functions of your own. Use Lime, or write the explainer as file.py:name",
    "DataLoaderAttribution": "explains a whole data set, and no single image. Use FeatureAblation",
}


def find(name: str) -> str | None:
    """Captum's spelling of `name`, whatever its letter case and word separators."""
    return next((one for one in (*METHODS, *_UNSUITED) if _plain(one) == _plain(name)), None)


def suitable(name: str) -> str:
    """The same, for a method that gives a heat map of an answer."""
    found = find(name)
    if found in METHODS:
        return found
    if found:
        raise InputError(f"Captum's {found} {_UNSUITED[found]}.")
    if _plain(name).startswith("neuron"):
        raise InputError(
            f"Captum's {name} explains one neuron, and this check explains the model's answer. "
            "Use a method without 'Neuron' in its name."
        )
    if "llm" in _plain(name):
        raise InputError(f"Captum's {name} is for language models. Use KernelShap or Lime.")
    raise InputError(f"Captum has no method '{name}' for images. {suggest(name, METHODS)}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
