"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from gapsight.core.errors import InputError, one_line


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module} ({one_line(error)}). "
            f'Install it with: pip install "gapsight[{extra}]"'
        ) from error
