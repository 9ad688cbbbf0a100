"""What a suite may name as a model's `source`, and the loader of each."""

import inspect
from pathlib import Path
from typing import Any

from torch import nn

from gapsight.core.errors import InputError, at_field, one_line, suggest
from gapsight.core.fields import CodeReference, resolve_path
from gapsight.core.user_code import anchor_reference, load_attribute
from gapsight.models.declared import declared_by_module
from gapsight.models.exported import load_exported
from gapsight.models.hugging_face import NO_PROMPTS, Wish, load_hugging_face
from gapsight.models.keras_files import is_keras, load_keras, prefer_torch_backend, wrap_keras
from gapsight.models.model import Model
from gapsight.models.onnx_files import load_onnx
from gapsight.models.weights import load_weights
from gapsight.models.zoos import load_timm, load_torchvision, without_classifier

_ZOOS = ("timm", "torchvision", "hf")
_FILES = {".onnx": load_onnx, ".pt2": load_exported, ".keras": load_keras}
_WEIGHTS_ALONE = (".pt", ".pth", ".ckpt", ".safetensors", ".bin")
_CHOICES = (
    "Write timm:NAME, torchvision:NAME, hf:NAME, file.py:builder, or the path of a .onnx, .pt2 "
    "or .keras file."
)


def parse_source(given: Any, base: Path) -> Any:
    """`given` in a form that means the same from any folder and in any process."""
    if callable(given):
        return given
    text = str(given).strip()
    zoo, colon, name = (part.strip() for part in text.partition(":"))
    if zoo.lower() == "hf" and name:
        folder = resolve_path(name, base)
        is_path = folder.is_dir() or name.startswith((".", "~")) or Path(name).is_absolute()
        return _saved_folder(folder) if is_path else f"hf:{name}"
    if zoo.lower() in _ZOOS and name:
        return f"{zoo.lower()}:{name}"
    path = resolve_path(text, base)
    if path.is_dir():
        return _saved_folder(path)
    if path.suffix.lower() in _FILES and not (colon and zoo.endswith(".py")):
        if not path.is_file():
            near = [other.name for other in path.parent.glob(f"*{path.suffix}")]
            hint = suggest(path.name, near) if near else "Paths are relative to the suite file."
            raise InputError(f"The model file {path} does not exist. {hint}")
        return str(path)
    if path.suffix.lower() in _WEIGHTS_ALONE:
        raise InputError(
            f"{path.name} holds weights, not a model. Name the model's builder as `source` and "
            "this file as `weights`, or export the model to ONNX."
        )
    if not colon:
        raise InputError(f"'{given}' names no model. {_CHOICES}")
    if (hint := suggest(zoo, _ZOOS)).startswith("Did") and not zoo.endswith(".py"):
        local = base / zoo
        if not (local.is_dir() or local.with_suffix(".py").is_file()):
            raise InputError(f"There is no model source '{zoo}'. {hint}")
    return CodeReference(anchor_reference(text, base))


def source_name(source: Any) -> str:
    if isinstance(source, str):
        return str(source)
    return source.name if isinstance(source, Model) else _name_of(source)


def load_source(source: Any, weights: Path | None, wish: Wish) -> Model:
    if (
        isinstance(source, str)
        and not isinstance(source, CodeReference)
        and source.startswith("hf:")
    ):
        with at_field("source"):
            return load_hugging_face(source.removeprefix("hf:"), weights, wish)
    if wish.prompts:
        raise InputError(NO_PROMPTS, ("prompts",))
    if callable(source):
        return _wrap(source, source_name(source), origin=None)
    if isinstance(source, CodeReference):
        return _from_code(source, weights)
    zoo, _, name = source.partition(":")
    if zoo not in _ZOOS and weights:
        raise InputError("This file holds its own weights. Remove `weights`.", ("weights",))
    with at_field("source"):
        if zoo in _ZOOS:
            model = (load_timm if zoo == "timm" else load_torchvision)(name, weights)
            return without_classifier(model) if wish.task == "embedding" else model
        return _FILES[Path(source).suffix.lower()](Path(source))


def _saved_folder(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(
            f"{folder} holds no config.json. Name a folder that save_pretrained wrote. {_CHOICES}"
        )
    return f"hf:{folder}"


def _name_of(code: Any) -> str:
    return str(getattr(code, "__name__", type(code).__name__))


def _wrap(network: Any, name: str, origin: str | None) -> Model:
    if isinstance(network, Model):
        return network
    if is_keras(network):
        return wrap_keras(network, name, origin)
    return Model(network, name=name, origin=origin, known=declared_by_module(network))


def _from_code(reference: str, weights: Path | None) -> Model:
    prefer_torch_backend()
    with at_field("source"):
        network = _build(reference)
    if weights:
        if not isinstance(network, nn.Module):
            raise InputError("Only a torch module takes `weights`. Remove them.", ("weights",))
        with at_field("weights"):
            load_weights(network, weights)
    return _wrap(network, Path(reference).name, origin="builder")


def _build(reference: str) -> Any:
    builder = load_attribute(reference)
    if isinstance(builder, nn.Module) or is_keras(builder) or _takes_images(builder):
        return builder
    try:
        network = builder()
    except Exception as error:
        raise InputError(
            f"Calling {Path(reference).name}() failed ({one_line(error)}). Name a function or "
            "class that takes no arguments and returns the model."
        ) from error
    if not callable(network):
        kind = type(network).__name__
        raise InputError(f"{Path(reference).name}() returned a {kind}. Make it return the model.")
    return network


def _takes_images(code: Any) -> bool:
    """Whether this is the model itself: a function that needs exactly one argument."""
    if inspect.isclass(code) or not callable(code):
        return False
    try:
        parameters = inspect.signature(code).parameters.values()
    except ValueError:
        return False
    plain = (p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return sum(p.default is p.empty for p in plain) == 1
