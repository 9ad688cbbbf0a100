"""Models, with the preprocessing and label names that belong to their weights."""

from gapsight.models.loading import ModelField as ModelField
from gapsight.models.loading import load_model
from gapsight.models.model import Model
from gapsight.models.spec import ModelSpec

__all__ = ["Model", "ModelSpec", "load_model"]
