"""sync-assets replay"""

import click

from sync_assets.cli.common import progress_logger
from sync_assets.config import load_config
from sync_assets.run import Run


@click.command()
@click.argument("prefix")
@click.option("--accept-move", is_flag=True, help="Confirm that the target has moved.")
def replay(prefix: str, accept_move: bool) -> None:
    """Publish a landed extraction again, without contacting its source. PREFIX is its `watermark`."""
    from sync_assets.defs.resources import open_connections
    from sync_assets.sync.replay import locate
    from sync_assets.sync.replay import replay as publish_again

    config = load_config()
    with open_connections(config) as connections:
        table, url = locate(config, connections.root, prefix)
        click.echo(f"Checking the files of {url}", err=True)
        publication = publish_again(
            connections.log(table),
            connections.target(table),
            Run(progress_logger()),
            url,
            accept_move=accept_move,
        )
        click.echo(f"{table}: {publication}.")
