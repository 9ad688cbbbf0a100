"""Tests explainers on models whose cue lies at a known place."""
