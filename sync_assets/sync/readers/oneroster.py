"""Windows over a OneRoster collection."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

import pyarrow.compute as pc

from sync_assets.errors import Damaged, SyncError
from sync_assets.landing.fit import fit
from sync_assets.model.identity import Origin
from sync_assets.model.manifest import Entry
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import MODIFIED_SINCE_OVERLAP, Mode, Window, floor, modified_since_window
from sync_assets.sources.base import Batches, Finding, Keep
from sync_assets.sources.oneroster.collections import STAMP_FIELD
from sync_assets.sources.oneroster.source import OneRosterSource
from sync_assets.sync.readers.base import ASK_FOR_FULL, Reader, Request, Span
from sync_assets.sync.readers.watermark import watermark
from sync_assets.sync.task import Task


class OneRosterReader(Reader):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._source = source = OneRosterSource(task.table)
        self.name = source.reader
        self.cancel, self.describe, self.diagnose = source.cancel, cache(self._describe), self._try_reading

    def span(self, request: Request, mode: Mode, head: Entry | None) -> Span:
        now = self.now()
        if mode in ("full", "snapshot"):
            return Span(Window(), now)
        if head is None:
            raise SyncError(
                f"{self.task.table} has never been read, so it has no watermark, and it is never read in full "
                f"unasked. {ASK_FOR_FULL}"
            )
        newest, last_read = watermark(self.task, head, self.describe().cursor or "")
        window = modified_since_window(newest, last_read, now)
        # A busy record is stamped again before its page is asked for, and so would always lie past `now`.
        took = (head.finished_at or head.started_at) - head.started_at
        lead = max(2 * took, timedelta(0))
        return Span(Window(start=window.start, end=now + lead), now)

    def origin(self) -> Origin:
        return self._source.origin()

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

    def _describe(self) -> TableSchema:
        """A frozen table does not gain a column just because a release has built one in."""
        task, schema = self.task, self._source.describe()
        unwanted: set[str] = set()
        if self._source.late_columns and task.table.options.on_schema_change == "fail":
            # A full run must get past a damaged log, and any other fails on it by itself.
            with suppress(Damaged):
                if head := task.log.head():
                    held = {column.name for column in task.log.manifest(head).table_schema.columns}
                    unwanted = set(self._source.late_columns) - held
        return schema.only({column.name for column in schema.columns} - unwanted)

    def _try_reading(self) -> list[Finding]:
        """Begin a full read, and for `modified_since` a delta too. It raises what a run would."""
        table = self.task.table
        rows, newest = self._sample(Window())
        if table.strategy != "modified_since" or not rows:
            return []
        if newest is None:
            raise SyncError(
                f"{table}: its first {rows:,} records have no {STAMP_FIELD}. Use `strategy: snapshot`."
            )
        # This window has a record, so that a cursor is tried, and leaves out the older ones.
        start = min(newest, self.now())
        self._sample(Window(start=start, end=start + MODIFIED_SINCE_OVERLAP))
        return []

    def _sample(self, window: Window) -> tuple[int, datetime | None]:
        """How many records the first pages have, and their newest stamp."""
        table, schema = self.task.table, self.describe()
        rows, stamps = 0, []
        for read in self._source.sample(window, schema):
            batch, _ = fit(read, schema, table.options.unfit_values, str(table))
            rows += batch.num_rows
            if schema.cursor:
                stamps.append(pc.max(batch.column(schema.cursor)).as_py())
        return rows, max(filter(None, stamps), default=None)
