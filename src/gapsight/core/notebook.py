"""A notebook asks a record to show itself, but records lie below the code that draws them."""

from collections.abc import Callable
from types import ModuleType

renderer: Callable[[], ModuleType]
"""Gives a module with `as_html` and `as_text`. The package sets it when it is imported."""
