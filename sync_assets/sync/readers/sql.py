"""Windows over a SQL table."""

from datetime import datetime
from zoneinfo import ZoneInfo

from sync_assets.landing.fit import fit
from sync_assets.model import clocks
from sync_assets.model.bounds import Bounds, cursor_bounds
from sync_assets.model.identity import Origin, Restriction
from sync_assets.model.manifest import Entry
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import (
    Mode,
    SourceClock,
    Window,
    complete_until,
    delta_window,
    held_back_by,
    overlap_for,
    resume_point,
    stamp,
)
from sync_assets.settings.fields import format_duration
from sync_assets.sources.base import Batches, Finding, Keep
from sync_assets.sources.sql.settings import SqlSourceConfig, SqlTable
from sync_assets.sources.sql.slices import Slice
from sync_assets.sources.sql.source import SqlSource
from sync_assets.sync.readers.base import Reader, Request, Span
from sync_assets.sync.task import Task

RANGE_ROWS = 10_000_000
"""A first or full load is cut into key ranges of about this size, which is what a kill can cost."""


class SqlReader(Reader):
    may_miss_rows = True

    def __init__(self, task: Task, config: SqlSourceConfig, options: SqlTable) -> None:
        super().__init__(task)
        self._config, self._options = config, options
        self._source = source = SqlSource(task.table)
        self.name, self.zone = source.reader, ZoneInfo(config.timezone)
        self.connections = options.slices if isinstance(options.slices, int) else len(options.slices)
        self.cancel, self.describe, self.diagnose = source.cancel, source.describe, self._diagnose

    def span(self, request: Request, mode: Mode, head: Entry | None) -> Span:
        config = self._config
        clock = self._source.clock()
        reached = complete_until(request.end, clock, config.settle)
        held = held_back_by(request.end, clock, config.settle)
        if self._options.strategy == "snapshot":
            reached = max(reached, head.complete_until) if head and mode != "full" else reached
            return Span(Window(), reached, clock, held_back_by=held)
        window = Window() if mode == "full" else Window(end=request.end, future=clock.now)
        best_effort = clock.best_effort
        if mode == "delta" and head:
            overlap = overlap_for(self._options.overlap, clock, last_was_best_effort=bool(head.best_effort))
            resumed = resume_point(head.complete_until, self._last_window(head), clock)
            window = delta_window(request.start, request.end, resumed, overlap, clock)
            if reached < head.complete_until:
                reached, best_effort = head.complete_until, best_effort or head.best_effort
        schema = self.describe()
        if schema.cursor and schema.column(schema.cursor).type.kind != "timestamptz":
            clocks.check_zone(
                self.task.table.source_name, clock, ZoneInfo(config.server_timezone or config.timezone)
            )
        clocks.check_skew(self.task.table.source_name, clock, self.task.now(), config.max_clock_skew)
        self._report_delays(clock, request.end)
        window = window.model_copy(update={"last_commit": clock.last_commit})
        return Span(window, reached, clock, best_effort, held if reached < request.end else None)

    def _report_delays(self, clock: SourceClock, end: datetime) -> None:
        table, logger = self.task.table, self.task.logger
        if clock.best_effort:
            overlap = format_duration(overlap_for(self._options.overlap, clock))
            logger.warning(
                f"{table}: late commits are best effort, caught by an overlap of {overlap}: {clock.best_effort}"
            )
        if (open_ := clock.oldest_open) and open_.started_at - self._config.settle < end:
            age = clock.now - open_.started_at
            (logger.warning if age > self._config.every else logger.info)(
                f"{table}: a transaction that has been open for {format_duration(age)} holds complete_until back: "
                f"{open_.description}. No row is lost, but each run reads from its start until it ends."
            )
        if (until := clock.replayed_until) and until - self._config.settle < end:
            (logger.warning if clock.now - until > self._config.every else logger.info)(
                f"{table}: a replica that is current until {stamp(until)} holds complete_until back: "
                f"{clock.replica_state}. No row is lost, but each run reads from there until it catches up."
            )

    def _last_window(self, entry: Entry) -> Window:
        while entry.mode == "repair":
            entry = self.task.log.entry(entry.number - 1)
        return entry.window

    def _diagnose(self) -> list[Finding]:
        table = self.task.table
        return self._source.diagnose(
            lambda batch: fit(batch, self.describe(), table.options.unfit_values, str(table))
        )

    def origin(self) -> Origin:
        return self._source.origin()

    def restrictions(self) -> tuple[Restriction, ...]:
        return self._source.restrictions()

    def config_findings(self) -> list[Finding]:
        return self._source.config_findings()

    def replayed_until(self) -> datetime | None:
        return self._source.clock().replayed_until

    def now(self) -> datetime:
        return self._source.clock().now

    def _bounds(self, window: Window) -> Bounds:
        return cursor_bounds(window, self.describe(), self.zone)

    def query(self, window: Window) -> str:
        return self._source.sql(self._bounds(window))

    def slices(self, window: Window, resumable: bool) -> list[str]:
        self._source.check_key(self._bounds(window))
        count = None
        if resumable and isinstance(self._options.slices, int) and self.describe().key:
            rounds = (self._source.estimated_rows() or 0) // (RANGE_ROWS * self.connections)
            count = self.connections * max(rounds, 1)
        return [part.model_dump_json() for part in self._source.slices(self._bounds(window), count)]

    def read(self, window: Window, part: str, keep: Keep, schema: TableSchema) -> Batches:
        return self._source.read(self._bounds(window), Slice.model_validate_json(part), schema)

    def remarks(self, window: Window, rows: int) -> None:
        table, schema = self.task.table, self.describe()
        cursor = schema.column(schema.cursor or "").source_name
        if schema.cursor_nullable and (nulls := self._source.null_cursors()):
            self.task.logger.warning(
                f"{table}: {nulls:,} rows have NULL in {cursor}, so no window sees them or their changes. "
                f"`sync-assets verify {table} --repair` loads them."
            )
        if rows:
            return
        newest = self._source.newest_cursor()
        if window.start == window.end and window.end:
            why = f"the table was already complete until {stamp(window.end)}"
        else:
            why = f"no row has {cursor} in {window}"
        found = (
            f"The newest {cursor} in the source is {newest}"
            if newest
            else f"The source has no row with a {cursor}"
        )
        self.task.logger.info(f"{table}: the window is empty: {why}. {found} (zone {self.zone.key}).")

    def close(self) -> None:
        self._source.__exit__(None, None, None)
