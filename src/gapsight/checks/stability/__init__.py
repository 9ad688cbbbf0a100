"""The stability check: whether explanations are steady and faithful enough to believe."""
