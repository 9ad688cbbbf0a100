"""`gapsight schema`."""

import typer


def schema() -> int:
    """Print the JSON Schema of suite files, for an editor to complete and check them."""
    from gapsight.workflows.schema import schema_text

    typer.echo(schema_text(), nl=False)
    return 0
