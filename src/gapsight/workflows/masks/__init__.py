"""Masks that a detector and an outliner make, so that nobody has to draw them."""
