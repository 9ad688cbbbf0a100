"""The `profile` of a suite: training images, or a file that holds their profile."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationInfo, ValidatorFunctionWrapHandler, WrapSerializer, WrapValidator

from gapsight.core.files import resolve_path
from gapsight.core.spec import base_folder
from gapsight.coverage.layout import Layout
from gapsight.coverage.profile import Profile
from gapsight.data import Data, DataField, DataSpec, resolve_data


def _file_or_data(given: Any, as_data: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    if isinstance(given, str | Path) and str(given).strip().lower().endswith(".safetensors"):
        return resolve_path(given, base_folder(info))
    return as_data(given)


ProfileField = Annotated[
    DataField,
    WrapValidator(_file_or_data),
    WrapSerializer(
        lambda given, as_data: str(given) if isinstance(given, Path) else as_data(given)
    ),
]


def open_profile(stated: DataSpec | Data | Path, layout: Layout) -> Profile | Data:
    """The saved profile, or the images that are still to be profiled."""
    return Profile.load(stated, layout) if isinstance(stated, Path) else resolve_data(stated)
