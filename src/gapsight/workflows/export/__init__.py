"""A run's gaps as a training set."""
