"""Removing every trace of a column that was synced by mistake."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from sync_assets.errors import ConfigError, Damaged, SyncError
from sync_assets.landing.log import Log, number_in
from sync_assets.landing.store import in_parallel
from sync_assets.model.names import column_name, named_alike, suggest
from sync_assets.sources.sql.settings import SqlSourceConfig
from sync_assets.sync.backlog import published_entry
from sync_assets.sync.prune import prune
from sync_assets.sync.readers import open_reader
from sync_assets.sync.task import Task
from sync_assets.warehouse import layout, position
from sync_assets.warehouse.catalog import bound_views, inspect
from sync_assets.warehouse.sql import quote


def held_columns(task: Task, wanted: Sequence[str], *, named: bool) -> list[str]:
    """Those of the columns that must be removed from this table. It refuses, before any change, what cannot be.

    For a table that was `named` itself, an excluded column counts even if no trace of it is found.
    """
    table = task.table
    if not isinstance(table.source, SqlSourceConfig):
        raise ConfigError(f"{table} lands whole records, so no field can be removed from it.")
    target = inspect(task.warehouse, task.place).targets[table.name]
    held = [name for name in target.columns if not name.startswith("_")] if target else []
    stored = sorted({*held, *_landed_columns(task.log)})
    meant = {
        w: _meant(w, stored) or ([column_name(w)] if named and table.excludes(w) else []) for w in wanted
    }
    if named and (unknown := [w for w in wanted if not meant[w]]):
        raise ConfigError(f"{table} has no column {unknown[0]}.{suggest(column_name(unknown[0]), stored)}")
    found = list(dict.fromkeys(name for names in meant.values() for name in names))
    if not found:
        return []
    with open_reader(task) as reader:
        synced = {column.name: column.source_name for column in reader.describe().columns}
    for name in found:
        if name in synced:
            raise ConfigError(
                f"{table} still syncs {synced[name]}, so the next run would bring it back. Nothing was changed. "
                "Add it to `exclude` in sync.yaml first, and deploy that."
            )
        if target and (views := bound_views(task.warehouse, target, name)):
            raise SyncError(
                f"{table}: the view {', '.join(views)} is bound to column {name}. Nothing was changed. "
                "Recreate the view without it, or drop the view."
            )
    return found


def _meant(wanted: str, stored: Sequence[str]) -> list[str]:
    return [column_name(wanted)] if column_name(wanted) in stored else named_alike(wanted, stored)


def _landed_columns(log: Log) -> set[str]:
    """The columns of the entries that still have data on S3, whether or not the target has them."""

    def columns(number: int) -> list[str]:
        with suppress(Damaged):
            return [c.name for c in log.manifest(log.entry(number)).table_schema.columns if c.source_name]
        return []

    parts = (item.name for item in log.folder.list() if item.name.endswith(".parquet"))
    numbers = {number for part in parts if (number := number_in("/".join(part.split("/")[:2])))}
    return {name for names in in_parallel(columns, numbers) for name in names}


def drop_columns(task: Task, columns: Sequence[str], reloaded_since: datetime) -> int:
    """After a full run without the columns: remove all older data, and then them. Returns the files removed."""
    warehouse, place, log = task.warehouse, task.place, task.log
    state = inspect(warehouse, place)
    at = published_entry(task, state.position)
    kept = log.chain(range(at.base, log.length() + 1)) if at else []
    if not kept or any(c.name in columns for entry in kept for c in log.manifest(entry).table_schema.columns):
        raise SyncError(
            f"{task.table}: another run has landed the column again, so it was not removed. Deploy the `exclude` "
            "wherever Dagster runs, and run this again."
        )
    # S3 first: while the target has the column, running this again finishes the work.
    pruned = prune(task, timedelta(0), abandoned_after=task.now() - reloaded_since)
    target = state.targets[task.table.name]
    held = {name for name in columns if target and name in target.columns}
    with layout.released(warehouse, place, task.table.name, held):
        drops = [
            f"ALTER TABLE {place.sql(task.table.name)} DROP COLUMN {quote(name)}" for name in sorted(held)
        ]
        warehouse.transaction([position.lock(place), *drops])
    return len(pruned.uncommitted) + len(pruned.superseded)
