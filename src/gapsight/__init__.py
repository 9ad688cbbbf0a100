"""Unit tests for vision models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapsight.core.errors import InputError
from gapsight.core.version import __version__

if TYPE_CHECKING:
    from gapsight.checks import Coverage, Invariance, Stability
    from gapsight.data import load_data
    from gapsight.models import load_model
    from gapsight.runner import Results, Suite, load_suite
    from gapsight.workflows.compare import compare
    from gapsight.workflows.replay import replay
    from gapsight.workflows.run import run
    from gapsight.workflows.scan.scanning import scan
    from gapsight.workflows.select import select

__all__ = [
    "Coverage",
    "InputError",
    "Invariance",
    "Results",
    "Stability",
    "Suite",
    "__version__",
    "compare",
    "load_data",
    "load_model",
    "load_suite",
    "replay",
    "run",
    "scan",
    "select",
]

# Loaded on first use, so that `gapsight --help` and the pytest plug-in start without torch.
_HOMES = {
    "Coverage": "checks",
    "Invariance": "checks",
    "Results": "runner",
    "Stability": "checks",
    "Suite": "runner",
    "compare": "workflows.compare",
    "load_data": "data",
    "load_model": "models",
    "load_suite": "runner",
    "replay": "workflows.replay",
    "run": "workflows.run",
    "scan": "workflows.scan.scanning",
    "select": "workflows.select",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gapsight' has no attribute {name!r}")
    return getattr(import_module(f"gapsight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
