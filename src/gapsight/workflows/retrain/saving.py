"""Write the new weights where they harm nothing, and load them as the user will."""

import copy
import json
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from gapsight.core.errors import InputError
from gapsight.core.fields import CodeReference
from gapsight.core.files import write_atomically
from gapsight.core.hashing import digest_tensors
from gapsight.core.output_folder import guard_output
from gapsight.core.record import require_known_format
from gapsight.core.sample import Sample
from gapsight.core.user_code import load_attribute
from gapsight.core.version import FORMAT
from gapsight.models import Model, ModelSpec, load_model
from gapsight.models.keras_files import is_keras
from gapsight.models.loading import read_as
from gapsight.models.moving import copy_of
from gapsight.models.weights import load_weights
from gapsight.report.exports.carriers import CARRIERS_FILE, CARRIERS_HEADER
from gapsight.runner import Suite
from gapsight.runner.suite import input_paths
from gapsight.workflows.retrain.results import DISCOVERY, PAGE_FILE, REPORT_FILE, WEIGHTS_FILE

RUNS = "before", "after"

_MARK = {"format": str(FORMAT), "made_by": "gapsight retrain"}
_SIGNATURES = {
    PAGE_FILE: b'<meta name="generator" content="gapsight retrain">',
    CARRIERS_FILE: CARRIERS_HEADER,
}


def require_torch_module(model: Model) -> nn.Module:
    module = model.module
    if module is None or model.numpy or is_keras(module) or model.name.lower().endswith(".pt2"):
        raise InputError(
            f"Only a torch module can be retrained, and {model.name} is none. Name its builder, "
            "or train it yourself on what `gapsight export` writes."
        )
    if not all(isinstance(value, Tensor) for value in module.state_dict().values()):
        raise InputError(
            f"The state of {model.name} holds more than tensors, so safetensors cannot store it. "
            "Train it in your own loop, with gapsight.WorstCases."
        )
    return module


def guard(
    folder: Path, suite: Suite, module: nn.Module, inputs: Iterable[Path], cues: bool
) -> None:
    """Refuse a folder in which anything but an earlier retraining's files would be replaced."""
    file = folder / WEIGHTS_FILE
    read = [*input_paths(suite), *inputs]
    in_hf_folder = isinstance(suite.model, ModelSpec) and suite.model.source == f"hf:{folder}"
    if in_hf_folder or (
        _is_ours(file) and digest_tensors(load_file(file)) == digest_tensors(module.state_dict())
    ):
        read.append(file)

    def is_ours(path: Path) -> bool:
        if path.name in _SIGNATURES:
            return _is_signed(path)
        if path.name in (*RUNS, DISCOVERY):
            return path.is_dir() and ((path / "store").is_dir() or not any(path.iterdir()))
        return _is_ours(path) if path == file else _is_report(path)

    replaced = WEIGHTS_FILE, REPORT_FILE, *RUNS, *((DISCOVERY, *_SIGNATURES) if cues else ())
    guard_output(folder, replaced, is_ours=is_ours, inputs=read)


def clear_figures(folder: Path) -> None:
    """Those of an earlier retraining must not pass for this one's, even if it is interrupted."""
    (folder / REPORT_FILE).unlink(missing_ok=True)
    if _is_signed(folder / PAGE_FILE):
        (folder / PAGE_FILE).unlink()


def save_weights(trained: nn.Module, original: nn.Module, file: Path) -> None:
    """In the original's precision. Tied weights are stored once for each of their names."""
    like = original.state_dict()
    state = {
        name: value.to("cpu", like[name].dtype, copy=True, memory_format=torch.contiguous_format)
        for name, value in trained.state_dict().items()
    }
    write_atomically(file, save(state, metadata=_MARK))


def with_weights(stated: Model | ModelSpec, model: Model, file: Path) -> Model | ModelSpec:
    """The suite's `model`, with the weights of `file`, and read as `model` is."""
    if isinstance(stated, ModelSpec) and not _is_live(stated.source):
        return read_as(stated.model_copy(update={"weights": file}), model.reading)
    assert model.module is not None
    other = copy.copy(model)
    other.network = network = copy_of(model.module)
    load_weights(network, file)
    return other


def require_round_trip(stated: Model | ModelSpec, model: Model, sample: Sample) -> None:
    """Before any training: the model's own weights, saved and loaded, must give its answers."""
    assert model.module is not None
    remedy = "Name a builder that returns the torch module, and give its weights as `weights`."
    with TemporaryDirectory(prefix="gapsight-") as scratch:
        file = Path(scratch, WEIGHTS_FILE)
        save_weights(model.module, model.module, file)
        try:
            loaded = load_model(with_weights(stated, model, file)).on(model.device)
        except InputError as error:
            raise InputError(
                f"New weights could not be loaded into {model.name}. {remedy}"
            ) from error
        loaded.inspect(sample)
        ours, theirs = (one.judge(sample.image[None], sample.levels) for one in (model, loaded))
    if not torch.allclose(ours, theirs, rtol=1e-2, atol=1e-2, equal_nan=True):
        raise InputError(
            f"{model.name} answers otherwise when its weights come from a file. {remedy}"
        )
    if loaded.labels.names != model.labels.names:
        raise InputError(f"{model.name} loses its labels with new weights. List them as `labels`.")


def _is_live(source: object) -> bool:
    """Whether this is a module that exists already, which loading weights would alter."""
    if isinstance(source, CodeReference):
        return isinstance(load_attribute(source), nn.Module)
    return callable(source)


def _is_ours(file: Path) -> bool:
    try:
        with safe_open(file, "pt") as stored:
            mark = stored.metadata() or {}
    except (SafetensorError, OSError):
        return False
    if ours := mark.get("made_by") == _MARK["made_by"]:
        require_known_format(mark.get("format"), file)
    return ours


def _is_signed(file: Path) -> bool:
    return file.is_file() and _SIGNATURES[file.name] in file.read_bytes()


def _is_report(file: Path) -> bool:
    try:
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return False
    if ours := isinstance(stored, dict) and stored.get("kind") == "retraining":
        require_known_format(stored.get("format"), file)
    return ours
