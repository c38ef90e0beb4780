"""Where a `modified_since` table resumes: by its target, or without one by its log."""

from datetime import datetime

import pyarrow.compute as pc

from sync_assets.errors import SyncError
from sync_assets.landing.parts import read_part
from sync_assets.model.manifest import Entry
from sync_assets.model.window import MODIFIED_SINCE_OVERLAP
from sync_assets.sync.readers.base import ASK_FOR_FULL
from sync_assets.sync.task import Task
from sync_assets.warehouse import probes
from sync_assets.warehouse.catalog import inspect


def watermark(task: Task, head: Entry, cursor: str) -> tuple[datetime | None, datetime]:
    """The table's newest stamp, unless it has no rows, and the start of the read that brought it there."""
    state = inspect(task.warehouse, task.place)
    if not state.position.entry:
        return _landed(task, head, cursor)
    published = task.log.find(state.position.entry)
    if published is None or published.extraction_id != state.position.extraction_id:
        raise SyncError(f"{task.table}: the warehouse's position is not in the log. {ASK_FOR_FULL}")
    target = state.targets[task.table.name]
    if state.loss or target is None or cursor not in target.columns:
        return _landed(task, head, cursor)
    newest, rows = probes.newest(task.warehouse, task.place, cursor)
    if not rows:
        return _landed(task, head, cursor)
    if newest is None:
        raise _no_stamps(task, cursor)
    return newest, published.complete_until


def _landed(task: Task, head: Entry, cursor: str) -> tuple[datetime | None, datetime]:
    """No later than the target would give once publication has built it from the log."""
    entry = head
    while entry.mode == "repair":
        entry = task.log.entry(entry.number - 1)
    if entry.window.start:
        return entry.window.start + MODIFIED_SINCE_OVERLAP, entry.complete_until
    manifest = task.log.manifest(entry)
    stamps = [
        pc.max(batch.column(cursor)).as_py()
        for file in manifest.of_role("rows")
        for batch in read_part(task.log.read(manifest, file), [cursor])
    ]
    if stamps and not any(stamps):
        raise _no_stamps(task, cursor)
    return max(filter(None, stamps), default=None), entry.complete_until


def _no_stamps(task: Task, cursor: str) -> SyncError:
    return SyncError(
        f"{task.table} has no watermark: {cursor} is NULL in every row. If the server sends no stamps, use "
        f"`strategy: snapshot`; else reload the table. {ASK_FOR_FULL}"
    )
