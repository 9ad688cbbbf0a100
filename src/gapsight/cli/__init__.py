"""The `gapsight` command. It imports no torch until a command needs it.

A command is a module with one function, listed in `_COMMANDS`, that returns its exit status.
"""

from collections.abc import Callable
from typing import Annotated

import typer

from gapsight.cli.accept import accept
from gapsight.cli.compare import compare
from gapsight.cli.demo import demo
from gapsight.cli.discover import discover
from gapsight.cli.exits import with_exit_status
from gapsight.cli.export import export
from gapsight.cli.masks import masks
from gapsight.cli.preview import preview
from gapsight.cli.replay import replay
from gapsight.cli.report import report
from gapsight.cli.retrain import retrain
from gapsight.cli.run import run
from gapsight.cli.scan import scan
from gapsight.cli.schema import schema
from gapsight.cli.select import select
from gapsight.core.version import __version__

_COMMANDS: dict[str, list[Callable[..., int]]] = {
    "Start without a suite": [demo, discover, scan],
    "Write and run a suite": [run, preview, masks, schema],
    "Use a finished run": [report, accept, replay, compare],
    "Improve the model and its tests": [export, retrain, select],
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for purpose, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=purpose)(with_exit_status(command))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gapsight {__version__}")
        raise typer.Exit


@app.callback()
def _gapsight(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Unit tests for vision models. Start with `gapsight demo`."""


def main() -> None:
    app(prog_name="gapsight")
