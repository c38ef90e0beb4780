"""The two kinds of source, behind one shape."""

from sync_assets.sources.sql.settings import SqlSourceConfig, SqlTable
from sync_assets.sync.readers.base import ASK_FOR_FULL, Reader, Request
from sync_assets.sync.task import Task

__all__ = ["ASK_FOR_FULL", "Reader", "Request", "open_reader"]


def open_reader(task: Task) -> Reader:
    # A step pays for importing its own kind of source only.
    source, options = task.table.source, task.table.options
    if isinstance(source, SqlSourceConfig) and isinstance(options, SqlTable):
        from sync_assets.sync.readers.sql import SqlReader

        return SqlReader(task, source, options)
    from sync_assets.sync.readers.oneroster import OneRosterReader

    return OneRosterReader(task)
