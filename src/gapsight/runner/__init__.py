"""Suites, their work units and their results."""

from gapsight.runner.results import Results
from gapsight.runner.suite import Suite
from gapsight.runner.suite_file import load_suite

__all__ = ["Results", "Suite", "load_suite"]
