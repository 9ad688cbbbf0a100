"""Repair a classifier by training on its worst cases, and measure the repair."""
