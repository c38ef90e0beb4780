"""sync-assets run"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from typing import TYPE_CHECKING

import click

from sync_assets.cli.common import ALLOW_DROP, SELECT, home_instance, instance_in, progress_logger
from sync_assets.cli.table import print_table
from sync_assets.config import Config, load_config
from sync_assets.errors import ConfigError, SyncError
from sync_assets.model.window import stamp
from sync_assets.run import Run
from sync_assets.settings import TableConfig
from sync_assets.settings.fields import parse_instant
from sync_assets.settings.source import first_boundary

if TYPE_CHECKING:
    import dagster as dg


@click.command()
@SELECT
@click.option(
    "--until", type=parse_instant, metavar="UTC_TIME", help="Run the last partition that ends by then."
)
@click.option("--full", is_flag=True, help="Read each whole table and replace its target.")
@click.option("--dry-run", is_flag=True, help="Print each window and query, and write nothing.")
@click.option("--extract-only", is_flag=True, help="Land on S3, and leave publishing to a later run.")
@ALLOW_DROP
@click.option("--accept-move", is_flag=True, help="Confirm that the source or the target has moved.")
def run(
    select: tuple[str, ...],
    until: datetime | None,
    full: bool,
    dry_run: bool,
    extract_only: bool,
    allow_drop: bool,
    accept_move: bool,
) -> None:
    """Bring tables up to date in a Dagster run. SELECT is `source` or `source.table`; none means all."""
    config = load_config()
    tables = config.select(select)
    config.require_variables(tables)
    if dry_run:
        succeeded = _dry_run(config, tables, until, full, accept_move)
    else:
        succeeded = sync(
            tables,
            until,
            full=full,
            allow_drop=allow_drop,
            accept_move=accept_move,
            extract_only=extract_only,
        )
    if not succeeded:
        sys.exit(1)


def sync(
    tables: Sequence[TableConfig],
    until: datetime | None,
    *,
    full: bool = False,
    allow_drop: bool = False,
    accept_move: bool = False,
    quiet: bool = False,
    extract_only: bool = False,
) -> bool:
    """Run the tables, print what moved, and say whether all succeeded and passed their checks."""
    from sync_assets.defs.launch import launch

    sources = [list(group) for _, group in groupby(tables, lambda table: table.source_name)]
    partitions = [_partition(group[0], until) for group in sources]
    options = {
        "allow_drop": allow_drop,
        "accept_move": accept_move,
        **({"bulk_mode": "full"} if full else {}),
    }
    with _instance() as instance:
        outcomes = [
            o
            for group, at in zip(sources, partitions, strict=True)
            for o in launch(instance, group, at, options, quiet, extract_only, _is_current(until))
        ]
    print_table(
        ("table", "read", "rows", "inserted", "updated", "in target", "complete until"),
        (
            (
                o.table,
                "FAILED" if o.failure else o.landed["mode"],
                o.landed.get("rows"),
                *map(o.published.get, ("inserted", "updated", "dagster/row_count", "complete_until")),
            )
            for o in outcomes
        ),
    )
    if not quiet:
        for warning in (f"{o.table}: {text}" for o in outcomes for text in o.warnings):
            click.echo(f"warning: {warning}", err=True)
    errors = [o.failure for o in outcomes if o.failure]
    errors += [f"{o.table}: {text}" for o in outcomes for text in o.errors]
    for error in dict.fromkeys(errors):
        click.echo(f"error: {error}", err=True)
    return not errors


def _is_current(until: datetime | None) -> bool:
    return until is None or until >= datetime.now(UTC)


def _partition(table: TableConfig, until: datetime | None) -> datetime:
    from sync_assets.defs.partitions import last_closed

    now = datetime.now(UTC)
    # A partition that has not ended does not exist yet.
    by = min(until or now, now)
    if (start := last_closed(table.source, by)) is None:
        first_end = stamp(first_boundary(table.source) + table.source.every)
        raise ConfigError(
            f"No partition of {table.source_name} ends by {stamp(by)}: the first ends at {first_end}. Give a later "
            "--until, or an earlier `start` in sync.yaml."
        )
    return start


@contextmanager
def _instance() -> Iterator["dg.DagsterInstance"]:
    with home_instance() as home:
        if home:
            yield home
            return
    click.echo(
        "DAGSTER_HOME is not set, so neither the UI nor a schedule sees this run. Hold a scheduled table for a "
        "long read: each tick that overtakes it makes it start again.",
        err=True,
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        instance_in(folder, telemetry={"enabled": False}) as temporary,
    ):
        yield temporary


def _dry_run(
    config: Config, tables: Sequence[TableConfig], until: datetime | None, full: bool, accept_move: bool
) -> bool:
    from sync_assets.defs.resources import open_connections
    from sync_assets.sources.planning import Request
    from sync_assets.sync.extract import preview

    succeeded = True
    with open_connections(config) as connections:
        for table in tables:
            request = Request(
                _partition(table, until) + table.source.every,
                full=full,
                current=_is_current(until),
                accept_move=accept_move,
            )
            try:
                extraction = preview(
                    connections.log(table), connections.target(table), Run(progress_logger()), request
                )
            except SyncError as error:
                click.echo(f"error: {error}", err=True)
                succeeded = False
                continue
            header = extraction.header
            click.echo(f"-- {table}: {header.mode}, window {header.window}\n{header.query}\n")
    return succeeded
