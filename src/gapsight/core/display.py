"""Records that show themselves in a notebook."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from gapsight.core import notebook
from gapsight.core.record import Record

Row = dict[str, str | float | bool | None]
"""One line of a table. `pandas.DataFrame` takes a list of them."""


@dataclass(frozen=True)
class _Home:
    # A record is the same record wherever its run lies.
    folder: Path | None = field(default=None, compare=False)


class Displayed(Record):
    """A record whose pictures lie in a run's folder."""

    _home: _Home = PrivateAttr(default=_Home())

    def _settle_in(self, folder: Path) -> None:
        self._home = _Home(folder)

    def _repr_html_(self) -> str:
        html: str = notebook.renderer().as_html(self, self._home.folder)
        return html

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(notebook.renderer().as_text(self))
