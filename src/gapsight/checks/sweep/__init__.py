"""Scores against the ground truth, at each level of a change."""
