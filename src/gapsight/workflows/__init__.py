"""Whole jobs, from a suite to its report."""
