"""sync-assets verify"""

import sys
from typing import TYPE_CHECKING

import click

from sync_assets.cli.common import ALLOW_DROP, SELECT, home_instance, progress_logger
from sync_assets.cli.table import print_table
from sync_assets.config import load_config
from sync_assets.errors import SyncError
from sync_assets.run import Run

if TYPE_CHECKING:
    from sync_assets.sync.comparison.verdict import Verdict


@click.command()
@SELECT
@click.option("--repair", is_flag=True, help="Land and publish the rows that differ.")
@click.option(
    "--keys-only", is_flag=True, help="Compare only the keys, which finds missing and deleted rows."
)
@ALLOW_DROP
def verify(select: tuple[str, ...], repair: bool, keys_only: bool, allow_drop: bool) -> None:
    """Compare tables with their sources, row by row. Exit 1 if one differs and was not repaired."""
    from sync_assets.defs.metadata import of_verdict
    from sync_assets.defs.resources import open_connections
    from sync_assets.sync.verify import verify as compare

    config = load_config()
    tables = config.select(select)
    config.require_variables(tables)
    verdicts: dict[str, Verdict | str] = {}
    with open_connections(config) as connections, home_instance() as instance:
        for index, table in enumerate(tables, 1):
            click.echo(f"Comparing {table} ({index} of {len(tables)})", err=True)
            try:
                verdicts[str(table)] = compare(
                    connections.log(table),
                    connections.target(table),
                    Run(progress_logger()),
                    repair=repair,
                    keys_only=keys_only,
                    allow_drop=allow_drop,
                )
            except SyncError as error:
                verdicts[str(table)] = str(error)
            if instance:
                instance.report_runless_asset_event(of_verdict(table, verdicts[str(table)], keys_only))
    print_table(
        ("table", "result", "source rows", "missing", "extra", "different", "in transit"),
        (_row(*v) for v in verdicts.items()),
    )
    for name, verdict in verdicts.items():
        if isinstance(verdict, str):
            click.echo(f"error: {verdict}", err=True)
        elif verdict.differences.total:
            click.echo(f"{name}: {verdict}")
    if any(isinstance(verdict, str) or not verdict.equal for verdict in verdicts.values()):
        sys.exit(1)


def _row(name: str, verdict: "Verdict | str") -> tuple[object, ...]:
    if isinstance(verdict, str):
        return name, "FAILED"
    found = verdict.differences
    return (
        name,
        _result(verdict),
        found.source_rows,
        found.missing,
        found.extra,
        found.different,
        found.in_transit,
    )


def _result(verdict: "Verdict") -> str:
    if verdict.repair:
        return "repaired"
    if verdict.differences.total:
        return "DIFFERS"
    return "in transit" if verdict.differences.in_transit else "equal"
