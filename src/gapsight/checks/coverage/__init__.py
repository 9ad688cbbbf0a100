"""The check of how much of a network the tests exercise."""
