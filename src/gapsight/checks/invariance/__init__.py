"""The invariance check: search, verify and weigh the evidence."""
