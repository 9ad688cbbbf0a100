"""Benchmarks of `gapsight compare`."""
