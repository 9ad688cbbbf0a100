"""Keras 3 models. On the torch back end they are torch modules, gradients and all."""

import os
import sys
from pathlib import Path
from typing import Any

from torch import nn

from gapsight.core.errors import InputError, one_line
from gapsight.core.hashing import digest, digest_path
from gapsight.models.declared import read_shape
from gapsight.models.extras import import_extra
from gapsight.models.model import Model
from gapsight.models.preprocessing import Preprocessing


def prefer_torch_backend() -> None:
    """Keras picks its back end once, on import, and would otherwise look for TensorFlow."""
    if "keras" not in sys.modules:
        os.environ.setdefault("KERAS_BACKEND", "torch")


def is_keras(network: object) -> bool:
    return any(base.__module__.startswith("keras.") for base in type(network).__mro__)


def load_keras(file: Path) -> Model:
    prefer_torch_backend()
    keras = import_extra("keras", "keras")
    try:
        network = keras.saving.load_model(file, compile=False, safe_mode=True)
    except Exception as error:
        raise InputError(
            f"Keras cannot load {file} ({one_line(error)[:200]}). If it has custom or Lambda "
            "layers, name a Python function that loads it."
        ) from error
    return wrap_keras(network, file.name, digest("keras", keras.__version__, digest_path(file)))


def wrap_keras(network: Any, name: str, origin: str | None) -> Model:
    """On another back end than torch, the model is a black box that takes NumPy arrays."""
    shape = getattr(network, "input_shape", None)
    if isinstance(shape, list):
        raise InputError(f"{name} takes {len(shape)} inputs. Wrap it in a model with one.")
    if shape is None:
        last = sys.modules["keras"].config.image_data_format() == "channels_last"
        preprocessing, batch = Preprocessing(channels_last=last), None
    else:
        preprocessing, batch = read_shape(name, shape)
    return Model(
        network,
        name=name,
        preprocessing=preprocessing,
        batch=batch,
        numpy=not isinstance(network, nn.Module),
        origin=origin,
    )
