"""sync-assets verify"""

import sys
from typing import TYPE_CHECKING

import click

from sync_assets.cli.common import ALLOW_DROP, SELECT, home_instance, progress_logger
from sync_assets.cli.project import select_tables
from sync_assets.cli.table import print_table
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
    from sync_assets.defs.mending import materializations_of
    from sync_assets.defs.metadata import of_verdict
    from sync_assets.defs.resources.connections import open_connections
    from sync_assets.sync.verify import verify as compare

    selections = select_tables(select)
    for selection in selections:
        selection.require_variables()
    count = sum(len(selection.tables) for selection in selections)
    run = Run(progress_logger())
    verdicts: dict[str, Verdict | SyncError] = {}
    with home_instance() as instance:
        for selection in [selection.keyed_as_in(instance) for selection in selections]:
            with open_connections(selection.pipeline) as connections:
                for table in selection.tables:
                    click.echo(f"Comparing {table} ({len(verdicts) + 1} of {count})", err=True)
                    try:
                        log, target = connections.log(table), connections.target(table)
                        found = compare(
                            log, target, run, repair=repair, keys_only=keys_only, allow_drop=allow_drop
                        )
                        verdicts[str(table)], mended = found, found.repair
                    except SyncError as error:
                        verdicts[str(table)], mended = error, None
                    if instance:
                        for event in materializations_of(connections, table, run, mended):
                            instance.report_runless_asset_event(event)
                        instance.report_runless_asset_event(
                            of_verdict(table, verdicts[str(table)], keys_only)
                        )
    print_table(
        ("table", "result", "source rows", "missing", "extra", "different", "in transit"),
        (_row(*v) for v in verdicts.items()),
    )
    for name, verdict in verdicts.items():
        if isinstance(verdict, SyncError):
            click.echo(f"error: {verdict}", err=True)
        elif verdict.differences.total:
            click.echo(f"{name}: {verdict}")
    if any(isinstance(verdict, SyncError) or not verdict.equal for verdict in verdicts.values()):
        sys.exit(1)


def _row(name: str, verdict: "Verdict | SyncError") -> tuple[object, ...]:
    if isinstance(verdict, SyncError):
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
