"""`gapsight schema`."""

import typer


def schema() -> int:
    """Print the JSON Schema of a suite file, with which an editor completes and checks one."""
    from gapsight.workflows.schema import schema_text

    typer.echo(schema_text(), nl=False)
    return 0
