"""A look at what a suite will do, before any search."""
