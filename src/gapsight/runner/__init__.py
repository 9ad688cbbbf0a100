"""Suites, their work units and their results. Users import these from `gapsight` itself."""

from gapsight.runner.results import Results as Results
from gapsight.runner.suite import Suite as Suite
from gapsight.runner.suite_file import load_suite as load_suite
