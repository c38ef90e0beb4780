"""sync-assets schema"""

import click

from sync_assets.config.schema import schema_text


@click.command()
def schema() -> None:
    """Print the JSON Schema of sync.yaml, for editors."""
    click.echo(schema_text(), nl=False)
