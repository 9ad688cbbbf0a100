"""Better tests: a subset with the same coverage, and the inputs to label first."""
