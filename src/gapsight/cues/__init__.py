"""Finds what goes with a class in photos, and edits it in and out. It knows no model. Private."""
