"""Models from the Hugging Face hub or a local folder, with their processor's preprocessing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.core.hashing import digest, digest_path
from gapsight.models.detections import Detections
from gapsight.models.extras import import_extra
from gapsight.models.heads import Classes, Head, MultiLabel, Values
from gapsight.models.imagenet import labels_named
from gapsight.models.model import Model
from gapsight.models.processors import imitate
from gapsight.models.segments import Segments
from gapsight.models.weights import load_weights

_TASKS = ("ForImageClassification", "ForObjectDetection", "ForSemanticSegmentation")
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
        load_weights(module, weights)
    elif missing := sorted(k for k in report["missing_keys"] if "num_batches" not in k):
        raise InputError(f"{shown} has no weights for {missing[0]}. Name a fully trained model.")

    channels = getattr(config, "num_channels", 3)
    files = sorted(Path(name).iterdir()) if local else []
    return Model(
        module.eval().requires_grad_(False),
        name=shown,
        preprocessing=imitate(processor, _Processed(processor), channels),
        labels=labels_named([str(config.id2label.get(k, k)) for k in range(config.num_labels)]),
        head=_head(task, config),
        proven=True,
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
    task = next((task for task in _TASKS if any(task in one for one in architectures)), None)
    if task is None:
        raise InputError(
            f"{shown} is a {', '.join(architectures) or config.model_type}, and hf: takes image "
            "classifiers, object detectors and semantic segmenters. Wrap it in a Python builder."
        )
    return task


def _head(task: str, config: Any) -> Head:
    if task == "ForObjectDetection":
        return Detections()
    if task == "ForSemanticSegmentation":
        return Segments("logits")
    if config.problem_type == "regression":
        return Values()
    several = config.problem_type == "multi_label_classification"
    return MultiLabel("logits") if several else Classes("logits")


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
