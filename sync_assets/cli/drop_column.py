"""sync-assets drop-column"""

import sys
from datetime import UTC, datetime

import click

from sync_assets.cli.common import progress_logger
from sync_assets.cli.run import sync
from sync_assets.config import load_config
from sync_assets.errors import ConfigError


@click.command("drop-column")
@click.argument("select")
@click.argument("columns", nargs=-1, required=True, metavar="COLUMN...")
def drop_column(select: str, columns: tuple[str, ...]) -> None:
    """Remove excluded columns from targets and from S3. It reads each table that has one again, in full."""
    from sync_assets.defs.resources import Connections
    from sync_assets.sync.drop_column import drop_columns, held_columns

    config = load_config()
    tables = config.select([select])
    config.require_variables(tables)
    with Connections(config) as connections:
        tasks = [connections.task(table, progress_logger()) for table in tables]
        found = [(task, held_columns(task, columns, named=len(tasks) == 1)) for task in tasks]
        if not (due := [(task, held) for task, held in found if held]):
            raise ConfigError(f"No table of {select} has {' or '.join(columns)}. Check the spelling.")
        started = datetime.now(UTC)
        connections.warehouse.close()
        if not sync([task.table for task, _ in due], None, full=True):
            click.echo("error: no column was removed. Mend the run above, and run this again.", err=True)
            sys.exit(1)
        for task, held in due:
            files = drop_columns(task, held, started)
            click.echo(
                f"{task.table}: removed {', '.join(held)} from the target, and {files:,} files from S3."
            )
            if (versions := task.log.folder.old_versions()) != 0:
                kept = "may keep old versions" if versions is None else f"keeps {versions:,} old versions"
                click.echo(
                    f"warning: the bucket {kept} of files under {task.log.folder.url()}, and those may hold the "
                    "values. Delete them, or expire them with a lifecycle rule.",
                    err=True,
                )
