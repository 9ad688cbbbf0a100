"""Models from the Hugging Face hub or a local folder, with their processor's preprocessing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.core.hashing import digest, digest_path
from gapsight.core.reading import Decision
from gapsight.models.declared import HUGGING_FACE_TASKS, declared_by_module
from gapsight.models.extras import import_extra
from gapsight.models.imagenet import labels_named
from gapsight.models.labels import Labels
from gapsight.models.model import Model
from gapsight.models.processors import imitate
from gapsight.models.reading import decisions
from gapsight.models.weights import load_state, read_weights
from gapsight.models.zero_shot import ImageTower, Prompts, StatedPrompts, encoded, is_dual_encoder

NO_PROMPTS = (
    "Only a zero-shot model from hf:, such as CLIP or SigLIP, takes `prompts`. Remove them."
)

_DEFINING_SUFFIXES = (".json", ".safetensors", ".bin")


@dataclass(frozen=True)
class _Processed:
    processor: Any

    def __call__(self, picture: Image.Image) -> Tensor:
        # A picture, not a tensor: the processor divides whatever it gets by 255.
        pixels: Tensor = self.processor(images=picture, return_tensors="pt")["pixel_values"][0]
        return pixels


@dataclass(frozen=True)
class Wish:
    """What a suite states that decides which network is built."""

    task: str | None = None
    prompts: StatedPrompts | None = None
    labels: Labels | None = None


@dataclass(frozen=True)
class _Network:
    module: Any
    known: Sequence[Decision]
    labels: Labels | None = None


def load_hugging_face(name: str, weights: Path | None, wish: Wish) -> Model:
    """`name` is a repository, or the absolute path of a folder made by `save_pretrained`."""
    transformers = import_extra("transformers", "hf")
    local = Path(name).is_absolute()
    shown = Path(name).name if local else f"hf:{name}"
    options = {"trust_remote_code": False, "local_files_only": local}
    with quiet_loading(transformers, name, local):
        config = transformers.AutoConfig.from_pretrained(name, **options)
        loader = _loader(transformers, config, wish, shown)
        module, report = loader.from_pretrained(name, output_loading_info=True, **options)
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        missing = [] if weights else _missing(report)
        # Many backbones were published without the pooler that transformers adds to them.
        lacks_pooler = any(key.startswith("pooler.") for key in missing)
        if missing := [key for key in missing if not key.startswith("pooler.")]:
            raise InputError(
                f"{shown} has no weights for {missing[0]}. Name a fully trained model."
            )
        if is_dual_encoder(module):
            tokenizer = partial(transformers.AutoTokenizer.from_pretrained, name, **options)
            network = _image_tower(module.eval(), weights, wish, tokenizer)
        elif wish.prompts:
            raise InputError(NO_PROMPTS)
        else:
            network = _as_it_is(_with_weights(module, weights) if weights else module, lacks_pooler)

    channels = getattr(getattr(config, "vision_config", config), "num_channels", 3)
    files = sorted(Path(name).iterdir()) if local else []
    return Model(
        network.module.eval().requires_grad_(False),
        name=shown,
        preprocessing=imitate(processor, _Processed(processor), channels),
        labels=network.labels,
        known=network.known,
        fully_declared=network.labels is not None,
        origin=digest(
            transformers.__version__,
            config.to_json_string(),
            processor.to_json_string(),
            getattr(config, "_commit_hash", None),
            [digest_path(file) for file in files if file.suffix in _DEFINING_SUFFIXES],
        ),
    )


def _loader(transformers: Any, config: Any, wish: Wish, shown: str) -> Any:
    architectures = config.architectures or []
    named = (task for task in HUGGING_FACE_TASKS if any(task in one for one in architectures))
    if (task := next(named, None)) and wish.task != "embedding":
        return getattr(transformers, f"AutoModel{task}")
    # Its own class keeps a projection that AutoModel would drop.
    if bare := [one for one in architectures if "For" not in one and hasattr(transformers, one)]:
        return getattr(transformers, bare[0])
    if wish.task == "embedding":
        return transformers.AutoModel
    raise InputError(
        f"{shown} is a {', '.join(architectures) or config.model_type}, and hf: takes image "
        "classifiers, object detectors, semantic segmenters, zero-shot classifiers and backbones. "
        "Wrap it in a Python builder, or state `task: embedding` for its backbone."
    )


def _as_it_is(module: Any, lacks_pooler: bool) -> _Network:
    config = module.config
    if known := declared_by_module(module):
        # DETR's family has a column for "no object", or a sigmoid for each class: the count tells.
        classes = config.num_labels if "ForObjectDetection" in type(module).__name__ else None
        labels = labels_named([str(config.id2label.get(k, k)) for k in range(config.num_labels)])
        return _Network(module, [*known, *decisions("declared", classes=classes)], labels)
    known = decisions("declared", "it has no classifier", task="embedding")
    if lacks_pooler:
        because = "its pooler has no weights"
        known += decisions("declared", because, output="last_hidden_state", pooling="cls")
    return _Network(module, known)


def _image_tower(
    module: Any, weights: Path | None, wish: Wish, tokenizer: Callable[[], Any]
) -> _Network:
    """`weights` are those of the whole model, or those that `retrain` saved of its image tower."""
    state = read_weights(weights) if weights else {}
    is_of_tower = any(key.startswith("dual_encoder.") for key in state)
    if weights and not is_of_tower:
        module = _with_weights(module, weights).eval()
    if wish.task == "regression" or not (wish.prompts or wish.labels):
        if wish.task in ("classification", "multilabel"):
            raise InputError("A zero-shot model needs `prompts` for its classes. Add them.")
        known = decisions("declared", "it has no prompts", task="embedding")
        network = _Network(ImageTower(module, None), known)
    else:
        prompts = Prompts.of(wish.prompts, wish.labels)
        tower = ImageTower(module, encoded(prompts, module, tokenizer()))
        if not tower.scores_each_alone and (wish.task == "multilabel" or len(prompts.labels) == 1):
            raise InputError(
                "This model only ranks its prompts against each other. Give two or more, with "
                "`task: classification`."
            )
        known = decisions("declared", "zero-shot", task="classification", scores="logits")
        network = _Network(tower, [*known, *prompts.reading], prompts.labels)
    module.text_model = None  # It is often the larger half, and has done its work.
    if weights and is_of_tower:
        load_state(network.module, state, weights)
    return network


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
