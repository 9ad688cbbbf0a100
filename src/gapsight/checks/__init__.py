"""Checks: the questions that a suite asks of a model."""

from gapsight.checks.base import Check, Context
from gapsight.checks.coverage.check import Coverage
from gapsight.checks.invariance.check import Invariance
from gapsight.checks.shortcuts.check import Shortcuts
from gapsight.checks.stability.check import Stability
from gapsight.checks.sweep.check import Sweep

__all__ = ["Check", "Context", "Coverage", "Invariance", "Shortcuts", "Stability", "Sweep"]
