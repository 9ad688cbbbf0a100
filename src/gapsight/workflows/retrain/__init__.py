"""Repair a classifier by training against its checks, and measure the repair."""
