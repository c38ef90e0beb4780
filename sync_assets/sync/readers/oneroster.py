"""Windows over a OneRoster collection."""

from datetime import datetime, timedelta

from sync_assets.errors import SyncError
from sync_assets.model.identity import Origin
from sync_assets.model.manifest import Entry
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import (
    Mode,
    Window,
    floor,
    modified_since_window,
)
from sync_assets.sources.base import Batches, Keep
from sync_assets.sources.oneroster import OneRosterSource
from sync_assets.sync.readers.base import ASK_FOR_FULL, Reader, Request, Span
from sync_assets.sync.task import Task
from sync_assets.warehouse import probes
from sync_assets.warehouse.catalog import inspect


class OneRosterReader(Reader):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._source = source = OneRosterSource(task.table)
        self.name = source.reader
        self.cancel, self.describe, self.diagnose = source.cancel, source.describe, source.diagnose

    def span(self, request: Request, mode: Mode, head: Entry | None) -> Span:
        now = self.now()
        if mode in ("full", "snapshot"):
            return Span(Window(), now)
        task, cursor = self.task, self.describe().cursor or ""
        state = inspect(task.warehouse, task.place) if head else None
        if not state or not state.position.entry or not state.targets[task.table.name]:
            raise SyncError(
                f"{task.table} has no published table to take its watermark from, and it is never read in full "
                f"unasked. {ASK_FOR_FULL}"
                + (" Or run the load job, which rebuilds it from S3." if head else "")
            )
        newest, rows = probes.newest(task.warehouse, task.place, cursor)
        published = task.log.find(state.position.entry)
        if published is None or published.extraction_id != state.position.extraction_id:
            raise SyncError(f"{task.table}: the warehouse's position is not in the log. {ASK_FOR_FULL}")
        if rows and newest is None:
            raise SyncError(
                f"{task.table} has no watermark: {cursor} is NULL in every published row. {ASK_FOR_FULL}"
            )
        return Span(modified_since_window(newest, published.complete_until, now), now)

    def origin(self) -> Origin:
        return Origin(address=self.task.table.source.url.get(), database_id="")

    def now(self) -> datetime:
        return floor(self.task.now(), timedelta(milliseconds=1))

    def query(self, window: Window) -> str:
        return self._source.filter(window)

    def slices(self, window: Window, resumable: bool) -> list[str]:
        return [""]

    def read(self, window: Window, part: str, keep: Keep, schema: TableSchema) -> Batches:
        return self._source.read(window, keep, schema)

    def close(self) -> None:
        self._source.__exit__(None, None, None)
