"""Unit tests for vision models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapsight.core import notebook as _notebook
from gapsight.core.errors import InputError
from gapsight.core.version import __version__

if TYPE_CHECKING:
    from gapsight.checks import Coverage, Invariance, Shortcuts, Stability, Sweep
    from gapsight.data import load_data
    from gapsight.models import load_model
    from gapsight.runner import Results, Suite, load_suite
    from gapsight.workflows.compare.comparing import compare
    from gapsight.workflows.discover.discovering import discover
    from gapsight.workflows.export.dataset import GapDataset
    from gapsight.workflows.export.writing import export
    from gapsight.workflows.replay.replaying import replay
    from gapsight.workflows.retrain.retraining import retrain
    from gapsight.workflows.retrain.transform import WorstCases
    from gapsight.workflows.run import run
    from gapsight.workflows.scan.scanning import scan
    from gapsight.workflows.select.selecting import select

__all__ = [
    "Coverage",
    "GapDataset",
    "InputError",
    "Invariance",
    "Results",
    "Shortcuts",
    "Stability",
    "Suite",
    "Sweep",
    "WorstCases",
    "__version__",
    "compare",
    "discover",
    "export",
    "load_data",
    "load_model",
    "load_suite",
    "replay",
    "retrain",
    "run",
    "scan",
    "select",
]

# Loaded on first use, so that `gapsight --help` and the pytest plug-in start without torch.
_HOMES = {
    "Coverage": "checks",
    "GapDataset": "workflows.export.dataset",
    "Invariance": "checks",
    "Results": "runner",
    "Shortcuts": "checks",
    "Stability": "checks",
    "Suite": "runner",
    "Sweep": "checks",
    "WorstCases": "workflows.retrain.transform",
    "compare": "workflows.compare.comparing",
    "discover": "workflows.discover.discovering",
    "export": "workflows.export.writing",
    "load_data": "data",
    "load_model": "models",
    "load_suite": "runner",
    "replay": "workflows.replay.replaying",
    "retrain": "workflows.retrain.retraining",
    "run": "workflows.run",
    "scan": "workflows.scan.scanning",
    "select": "workflows.select.selecting",
}
_notebook.renderer = lambda: import_module("gapsight.report.notebook")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gapsight' has no attribute {name!r}")
    return getattr(import_module(f"gapsight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
