"""The shortcuts check: finds what goes with a class, and tests whether it moves the model."""
