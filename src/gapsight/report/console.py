"""Printing that keeps text as text, and cannot fail a finished run."""

import io
import os
import sys

from rich.console import Console
from rich.text import Text

from gapsight.report.wording import printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit with 1 when `| head` stops reading, and 1 means that a check failed.
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def open_console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
        stream.reconfigure(errors="backslashreplace")  # Not every encoding has an arrow.
    return _Console(stderr=stderr)


def plain(text: object, style: str = "") -> Text:
    """Text in which neither markup nor control codes do anything."""
    return Text.assemble((printable(text), style))


def say(text: object, *, stderr: bool = False) -> None:
    """Print without wrapping, so that a path or a command can be copied whole."""
    open_console(stderr=stderr).print(plain(text), soft_wrap=True)
