"""What runs and the other jobs give back. These are for reading, and for type annotations."""

from gapsight.checks.coverage.results import CoverageResult
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.checks.results import CheckResult
from gapsight.checks.shortcuts.results import Cue, ShortcutsResult
from gapsight.checks.stability.results import StabilityResult
from gapsight.checks.sweep.results import SweepResult
from gapsight.workflows.compare.results import Comparison
from gapsight.workflows.export.manifest import Manifest
from gapsight.workflows.replay.results import Replay
from gapsight.workflows.retrain.results import Retraining
from gapsight.workflows.select.results import Selection

__all__ = [
    "CheckResult",
    "Comparison",
    "CoverageResult",
    "Cue",
    "Finding",
    "InvarianceResult",
    "Manifest",
    "Replay",
    "Retraining",
    "Selection",
    "ShortcutsResult",
    "StabilityResult",
    "SweepResult",
]
