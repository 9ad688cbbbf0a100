"""A scan: every realistic change that fits, ranked by what it breaks. This file needs no torch."""

DEFAULT_BUDGET = 7_000
"""Passes of one image through the model, evidence included."""

SUITE_FILE = "suite.yaml"
