"""Models from the Hugging Face hub or a local folder, with their processor's preprocessing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.core.hashing import digest, digest_path
from gapsight.models.declared import HUGGING_FACE_TASKS, declared_by_module
from gapsight.models.extras import import_extra
from gapsight.models.imagenet import labels_named
from gapsight.models.model import Model
from gapsight.models.processors import imitate
from gapsight.models.reading import decisions
from gapsight.models.weights import load_state, read_weights

_DEFINING_SUFFIXES = (".json", ".safetensors", ".bin")


@dataclass(frozen=True)
class _Processed:
    processor: Any

    def __call__(self, picture: Image.Image) -> Tensor:
        # A picture, not a tensor: the processor divides whatever it gets by 255.
        pixels: Tensor = self.processor(images=picture, return_tensors="pt")["pixel_values"][0]
        return pixels


def load_hugging_face(name: str, weights: Path | None) -> Model:
    """`name` is a repository, or the absolute path of a folder made by `save_pretrained`."""
    transformers = import_extra("transformers", "hf")
    local = Path(name).is_absolute()
    shown = Path(name).name if local else f"hf:{name}"
    options = {"trust_remote_code": False, "local_files_only": local}
    with quiet_loading(transformers, name, local):
        config = transformers.AutoConfig.from_pretrained(name, **options)
        task = _task(config, shown)
        module, report = getattr(transformers, f"AutoModel{task}").from_pretrained(
            name, output_loading_info=True, **options
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        if weights is not None:
            module = _with_weights(module, weights)
    if weights is None and (missing := _missing(report)):
        raise InputError(f"{shown} has no weights for {missing[0]}. Name a fully trained model.")

    channels = getattr(config, "num_channels", 3)
    # DETR's family has a column for "no object", or a sigmoid for each class: the count tells.
    classes = config.num_labels if task == "ForObjectDetection" else None
    files = sorted(Path(name).iterdir()) if local else []
    return Model(
        module.eval().requires_grad_(False),
        name=shown,
        preprocessing=imitate(processor, _Processed(processor), channels),
        labels=labels_named([str(config.id2label.get(k, k)) for k in range(config.num_labels)]),
        known=[*declared_by_module(module), *decisions("declared", classes=classes)],
        fully_declared=True,
        origin=digest(
            transformers.__version__,
            config.to_json_string(),
            processor.to_json_string(),
            getattr(config, "_commit_hash", None),
            [digest_path(file) for file in files if file.suffix in _DEFINING_SUFFIXES],
        ),
    )


def _task(config: Any, shown: str) -> str:
    architectures = config.architectures or []
    named = (task for task in HUGGING_FACE_TASKS if any(task in one for one in architectures))
    task = next(named, None)
    if task is None:
        raise InputError(
            f"{shown} is a {', '.join(architectures) or config.model_type}, and hf: takes image "
            "classifiers, object detectors and semantic segmenters. Wrap it in a Python builder."
        )
    return task


def _with_weights(module: Any, file: Path) -> Any:
    """`save_pretrained` gives some weights their older names, which only transformers knows."""
    state = read_weights(file, module.state_dict().keys())
    if state.keys() != module.state_dict().keys():
        options = {"output_loading_info": True, "ignore_mismatched_sizes": True}
        loaded, report = type(module).from_pretrained(
            None, config=module.config, state_dict=dict(state), **options
        )
        if not (_missing(report) or report["unexpected_keys"] or report["mismatched_keys"]):
            return loaded
    load_state(module, state, file)
    return module


def _missing(report: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in report["missing_keys"] if "num_batches" not in key)


@contextmanager
def quiet_loading(transformers: Any, name: str, local: bool) -> Iterator[None]:
    """Keep the library's notices out of the terminal, and put its errors in one line."""
    log = transformers.utils.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            remedy = "gapsight runs no code from a model's repository. Load it in a Python builder."
        elif local:
            remedy = "Save both the model and its image processor there, with save_pretrained."
        else:
            remedy = "Check the name and the network, then try again."
        raise InputError(f"{name} cannot be loaded ({one_line(error)[:200]}). {remedy}") from error
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()
