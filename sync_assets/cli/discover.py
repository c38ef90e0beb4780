"""sync-assets discover"""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from sync_assets.cli.project import config_file
from sync_assets.config import Config, load_config
from sync_assets.config.edit import add_tables
from sync_assets.config.table_lines import comment, table_lines
from sync_assets.config.targets import not_among, own_targets
from sync_assets.errors import SyncError
from sync_assets.settings import TableConfig
from sync_assets.sources import propose_tables
from sync_assets.sources.proposals import Proposals


@click.command()
@click.argument("source")
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option("--write", is_flag=True, help="Add the tables that sync.yaml lacks to it.")
def discover(source: str, patterns: tuple[str, ...], write: bool) -> None:
    """List a source's tables with the keys that each needs in sync.yaml.

    A PATTERN such as 'Sales.*' or Customer picks tables, in any letter case; none means all. A name without a
    schema matches in every schema.
    """
    path = _as_seen_from_here(config_file(source))
    config = load_config(path)
    if source not in config.sources and os.environ.get("SYNC_CONFIG"):
        click.echo(f"SYNC_CONFIG names {path}. Unset it to work on this folder's sync.yaml.", err=True)
    proposals = propose_tables(source, config.source(source), patterns, only_new=write)
    if write:
        _write(path, config, source, proposals)
    else:
        _print(config, source, proposals)


def _as_seen_from_here(path: Path) -> Path:
    real = path.resolve()
    return real.relative_to(Path.cwd()) if real.is_relative_to(Path.cwd()) else path


def _print(config: Config, source: str, proposals: Proposals) -> None:
    names = [table.listed_as for table in proposals.tables]
    targets = own_targets(config, source, names, staying=not_among(names, config.sources[source].tables))
    click.echo("tables:")
    for line in table_lines(proposals.tables, targets):
        click.echo(f"  {line}")
    _print_left_out(proposals)


def _write(path: Path, config: Config, source: str, proposals: Proposals) -> None:
    listed = len(proposals.already_listed)
    if not proposals.tables:
        _print_left_out(proposals)
        if not listed:
            raise SyncError(
                f"Source {source} has no such table that can be synced, so {path} was not changed."
            )
        click.echo(f"Nothing to add: {path} already lists {_tables(listed)} that matched.")
        return
    added = add_tables(path, source, proposals.tables)
    click.echo(f"Added {_tables(len(added.tables))} to {path}:")
    for line in added.lines:
        click.echo(f"  {line}")
    _print_left_out(proposals)
    if listed:
        click.echo(f"It already listed {_tables(listed)} that matched.")
    click.echo(f"Next: {_first_run(source, added.tables, all_new=not config.sources[source].tables)}")


def _print_left_out(proposals: Proposals) -> None:
    for reason in proposals.left_out:
        click.echo(comment(f"left out: {reason}"))


def _first_run(source: str, added: Sequence[TableConfig], all_new: bool) -> str:
    """The command that loads the new tables."""
    if all(table.traits.starts_unasked for table in added):
        return f"sync-assets run {source}"
    return f"sync-assets run {source if all_new else ' '.join(map(str, added))} --full"


def _tables(count: int) -> str:
    return "1 table" if count == 1 else f"{count:,} tables"
