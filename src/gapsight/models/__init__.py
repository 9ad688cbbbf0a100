"""Models, with the preprocessing and label names that belong to their weights."""

from gapsight.models.loading import ModelField as ModelField
from gapsight.models.loading import ModelSpec, load_model
from gapsight.models.model import Model

__all__ = ["Model", "ModelSpec", "load_model"]
