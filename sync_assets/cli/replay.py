"""sync-assets replay"""

from typing import TYPE_CHECKING

import click

from sync_assets.cli.common import home_instance, progress_logger
from sync_assets.cli.project import Selection
from sync_assets.errors import ConfigError, redact
from sync_assets.run import Run

if TYPE_CHECKING:
    from sync_assets.defs.specs.pipeline import Pipeline
    from sync_assets.defs.specs.tables import SyncedTable


@click.command()
@click.argument("prefix")
@click.option("--accept-move", is_flag=True, help="Confirm that the target has moved.")
def replay(prefix: str, accept_move: bool) -> None:
    """Publish a landed extraction again, without contacting its source. PREFIX is its `watermark`."""
    from sync_assets.defs.mending import materializations_of
    from sync_assets.defs.resources.connections import open_connections
    from sync_assets.sync.replay import replay as publish_again

    pipeline, table, url = _locate(prefix)
    run = Run(progress_logger())
    with open_connections(pipeline) as connections:
        click.echo(f"Checking the files of {url}", err=True)
        log, target = connections.log(table), connections.target(table)
        publication = publish_again(log, target, run, url, accept_move=accept_move)
        click.echo(f"{table}: {publication}.")
        # A replay is a way to recover, so it does not depend on Dagster's instance.
        try:
            with home_instance() as instance:
                if instance:
                    [table] = Selection(pipeline, [table]).keyed_as_in(instance).tables
                    for event in materializations_of(connections, table, run, publication):
                        instance.report_runless_asset_event(event)
        except Exception as error:
            run.warn(table, redact(f"the replay is done, but Dagster was not told of it: {error}"))


def _locate(prefix: str) -> tuple["Pipeline", "SyncedTable", str]:
    """The pipeline and the table that the prefix belongs to, and the prefix as a URL."""
    from sync_assets.defs.project.load import load_pipelines
    from sync_assets.defs.resources.connections import open_connections
    from sync_assets.sync.replay import locate

    refusals = []
    for pipeline in load_pipelines():
        try:
            table, url = locate(pipeline.config, open_connections(pipeline).root, prefix)
        except ConfigError as error:
            refusals.append(str(error))
        else:
            return pipeline, pipeline.synced(table), url
    raise ConfigError("\n".join(dict.fromkeys(refusals)))
