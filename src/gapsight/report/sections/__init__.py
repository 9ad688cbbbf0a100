"""How each kind of check is shown.

A kind is the module `sections/<kind>.py` and the template `templates/<kind>.html.j2`, found by
the result's `kind`. Any other kind is shown by `plain`.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any, Protocol, cast

from gapsight.runner.results import Results


class Section(Protocol):
    """The functions of a section's module."""

    def view(self, result: Any, run: Results) -> dict[str, Any]:
        """What the template gets as `view`, beside the result as `check`.

        `view["glance"]`, if given, holds pictures by caption for the summary at the top.
        """

    def terminal_lines(self, result: Any) -> list[str]:
        """A few lines of plain text to print below the check's summary."""


def section_name(kind: str) -> str:
    return kind if kind in {module.name for module in iter_modules(__path__)} else "plain"


def section_for(kind: str) -> Section:
    return cast(Section, import_module(f"{__name__}.{section_name(kind)}"))
