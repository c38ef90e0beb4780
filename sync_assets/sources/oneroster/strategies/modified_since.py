"""`strategy: modified_since`: each read takes the records stamped since shortly before the target's newest."""

from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from sync_assets.errors import ASK_FOR_FULL, SyncError
from sync_assets.model.mark import Span, TimeMark
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import Mode, Window, inverted
from sync_assets.sources.base import CheckRows, Finding, accept_rows
from sync_assets.sources.oneroster.collections import STAMP_FIELD
from sync_assets.sources.oneroster.filters import OVERLAP
from sync_assets.sources.oneroster.source import OneRosterSource
from sync_assets.sources.planning import Newest, Progress, ReadPlan, Request


class ModifiedSinceSource(OneRosterSource):
    """Reads by `dateLastModified`. Its mark is the time at which a read began."""

    plans_from_target = True

    def plan(self, request: Request, mode: Mode, progress: Progress | None) -> ReadPlan:
        now = self.now()
        if mode == "full":
            return ReadPlan(TimeMark(until=now), now)
        if progress is None:
            raise SyncError(
                f"{self.table} has never been read, so it has no stamp to resume from, and it is never read in "
                f"full unasked. {ASK_FOR_FULL}"
            )
        newest = self._newest_stamp(progress)
        start = window_start(newest.value, TimeMark.of(newest.mark).until, now)
        # A busy record is stamped again before its page is asked for, and so would always lie past `now`.
        last = progress.last
        lead = max(2 * ((last.finished_at or last.started_at) - last.started_at), timedelta(0))
        return ReadPlan(TimeMark(until=now), now, Window(start=start, end=now + lead))

    def report(self, span: Span, rows: int) -> None:
        if not rows:
            self.run.info(self.table, f"the window is empty: no record was modified in {span.window}.")

    def diagnose(
        self, check_rows: CheckRows = accept_rows, earlier: TableSchema | None = None
    ) -> list[Finding]:
        """Begin a full read and a delta. It raises what a run would."""
        schema = self.schema_after(earlier)
        batches = self.sample(Window(), schema, check_rows)
        rows = sum(batch.num_rows for batch in batches)
        if not rows:
            return []
        newest = pc.max(pa.chunked_array(batch.column(schema.cursor) for batch in batches)).as_py()
        if newest is None:
            raise SyncError(
                f"{self.table}: its first {rows:,} records have no {STAMP_FIELD}. Use `strategy: snapshot`."
            )
        # This window has a record, so that a cursor is tried, and leaves out the older ones.
        start = min(newest, self.now())
        self.sample(Window(start=start, end=start + OVERLAP), schema, check_rows)
        return []

    def _newest_stamp(self, progress: Progress) -> Newest:
        cursor = self.describe().cursor or ""
        newest = progress.newest_published(cursor) or _newest_in_log(progress, cursor)
        if newest.has_rows and newest.value is None:
            raise SyncError(
                f"{self.table} has no stamp to resume from: {cursor} is NULL in every row. If the server sends no "
                f"stamps, use `strategy: snapshot`; else reload the table. {ASK_FOR_FULL}"
            )
        return newest


def _newest_in_log(progress: Progress, cursor: str) -> Newest:
    """A stamp that is no later than the target's newest will be, once it has been built from the log."""
    reading = progress.last_reading()
    if reading.window.start:
        return Newest(reading.window.start + OVERLAP, True, reading.mark)
    return progress.newest_landed(reading, cursor)


def window_start(newest: datetime | None, last_read: datetime, now: datetime) -> datetime:
    """Where a delta starts, for a target whose newest stamp came from a read that began at `last_read`."""
    if last_read > now:
        raise inverted(
            last_read,
            now,
            "The last read lies ahead of this worker's clock. Correct the clock, or start again with "
            'bulk_mode: "full".',
        )
    # A long read, or one record dated in the future, would put the newest stamp past unread changes.
    return min(newest or last_read, last_read) - OVERLAP
