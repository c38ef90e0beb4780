"""One table of a SQL source, for the length of one extraction."""

import threading
from collections.abc import Callable
from datetime import date, datetime, time
from itertools import takewhile
from typing import Self
from zoneinfo import ZoneInfo

import pyarrow as pa

from sync_assets.errors import SyncError
from sync_assets.model.bounds import Bounds, cursor_bounds, earlier_instant
from sync_assets.model.identity import Origin, Restriction
from sync_assets.model.names import split_table_name
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import EPOCH, SourceClock, Window
from sync_assets.settings import TableConfig
from sync_assets.sources.base import Finding
from sync_assets.sources.sql.address import address
from sync_assets.sources.sql.catalog import Catalogued
from sync_assets.sources.sql.database import Database
from sync_assets.sources.sql.diagnose import diagnose_table, failure, refusal
from sync_assets.sources.sql.dialect import Row
from sync_assets.sources.sql.drivers import scheme_of
from sync_assets.sources.sql.drivers.base import Stream
from sync_assets.sources.sql.exclusions import exclusion_findings
from sync_assets.sources.sql.faults import MissingGrant
from sync_assets.sources.sql.layout import find_relation, lay_out, missing_relation
from sync_assets.sources.sql.reads import Reads
from sync_assets.sources.sql.selects import Selects
from sync_assets.sources.sql.settings import SqlSourceConfig, SqlTable
from sync_assets.sources.sql.slices import Slice, key_ranges
from sync_assets.sources.sql.statement import Sql

SAMPLE_ROWS = 200_000
"""Key ranges of a larger table are cut from a sample of about this many rows."""
_SAMPLE_KEYS = 5
_LAST_DAY = datetime(9999, 12, 31)


class SqlSource:
    """Safe to call from several threads. It connects when first asked, and closes on leaving a `with`."""

    def __init__(self, table: TableConfig) -> None:
        assert isinstance(table.source, SqlSourceConfig)
        assert isinstance(table.options, SqlTable)
        self._table = table
        self._subject = str(table)
        self._listed_as = table.listed_as
        self._source = table.source
        self._options = table.options
        self._database = Database(self._subject, table.source)
        self._describing = threading.Lock()
        self._described: Reads | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    @property
    def reader(self) -> str:
        return scheme_of(self._source).reader

    def describe(self) -> TableSchema:
        return self._selects.layout.schema

    def clock(self) -> SourceClock:
        relation = self._selects.layout.table.relation
        with self._database.session() as query:
            clock = self._database.dialect.clock(query, relation)
        if clock.replayed_until == EPOCH:
            return clock.model_copy(update={"replayed_until": self._newest_stamp(clock.now) or EPOCH})
        return clock

    def origin(self) -> Origin:
        dialect, relation = self._database.dialect, self._selects.layout.table.relation
        with self._database.session() as query:
            server = dialect.server(query)
        return Origin(
            address=f"{address(self._source, dialect.default_port)}/{server.database}",
            database_id=server.database_id,
            server_id=server.server_id,
            table=str(relation),
        )

    def restrictions(self) -> tuple[Restriction, ...]:
        return self._reads.restrictions()

    def config_findings(self) -> list[Finding]:
        """Where sync.yaml likely does not say what was meant."""
        return exclusion_findings(self._database, self._table, self._selects.layout.table)

    def check_key(self, bounds: Bounds) -> None:
        """Where no constraint guards the key, a new row could silently replace an older one that shares it."""
        layout = self._selects.layout
        if not layout.key:
            return
        key = f"the key ({', '.join(c.name for c in layout.key)})"
        remedy = "Nothing was read. Set `key` to columns that identify a row, or correct the rows."
        if any(c.nullable for c in layout.key) and (
            nulls := self._rows(self._selects.null_keys(bounds))[0][0]
        ):
            raise SyncError(f"{key} is NULL in {nulls:,} rows", remedy, subject=self._subject)
        if layout.schema.key_enforced:
            return
        if repeats := self._rows(self._selects.repeated_keys(bounds, _SAMPLE_KEYS)):
            samples = "; ".join(
                f"{count:,} rows have ({', '.join(map(str, values))})" for count, *values in repeats
            )
            raise SyncError(f"{key} is not unique: {samples}", remedy, subject=self._subject)

    def slices(self, bounds: Bounds, count: int | None = None) -> list[Slice]:
        """`count` overrides a number in sync.yaml. A table with few distinct keys gives fewer ranges."""
        configured = self._options.slices
        if isinstance(configured, tuple):
            self._check_clauses(configured, bounds)
            return [Slice(clause=clause) for clause in configured]
        count = count or configured
        return self._key_ranges(bounds, count) if count > 1 else [Slice()]

    def sql(self, bounds: Bounds, slice: Slice | None = None) -> str:
        return str(self._selects.rows([c.name for c in self.describe().columns], bounds, slice))

    def read(self, bounds: Bounds, slice: Slice | None = None, schema: TableSchema | None = None) -> Stream:
        schema = schema or self.describe()
        select = self._selects.rows([c.name for c in schema.columns], bounds, slice)
        yield from self._reads.batches(select, schema)

    def first_row(self, slice: Slice) -> Stream:
        """One row, or none, by the path that a run's rows take."""
        yield from self._reads.batches(self._selects.first_row(slice), self.describe())

    def cancel(self) -> None:
        """End every running query on the server. From then on, this object starts none."""
        self._database.cancel()

    def newest_cursor(self) -> datetime | date | None:
        """Of those that Python can hold, which PostgreSQL's infinity is not."""
        cursor = self._selects.layout.cursor
        # SQL Server's smalldatetime ends in 2079, and so cannot be compared with the last day.
        return self._newest(Bounds() if cursor and cursor.tick == "minute" else Bounds(high=_LAST_DAY))

    def null_cursors(self) -> int:
        cursor = self._selects.layout.cursor
        if cursor is None or not cursor.nullable:
            return 0
        return int(self._rows(self._selects.null_cursors(cursor))[0][0])

    def estimated_rows(self) -> int | None:
        relation = self._selects.layout.table.relation
        with self._database.session() as query:
            return self._database.dialect.estimated_rows(query, relation)

    def diagnose(self, try_row: Callable[[pa.RecordBatch], object] = lambda _: None) -> list[Finding]:
        """Describes the table anew, runs each kind of query that a run does, and gives `try_row` a row."""
        self._described = None
        try:
            self.restrictions()
            self.check_key(Bounds())
            # In a list of clauses, the first may well match no row.
            for part in dict.fromkeys([self.slices(Bounds())[0], Slice()]):
                for batch in self.first_row(part):
                    try_row(batch)
            found = diagnose_table(self._database, self._reads, self._options, self.null_cursors)
            return [*found, *self.config_findings()]
        except MissingGrant as error:
            return [refusal(self._database, self._selects, error)]
        except SyncError as error:
            return [failure(self._subject, "table", error)]

    @property
    def _reads(self) -> Reads:
        with self._describing:
            if self._described is None:
                layout = lay_out(self._subject, self._look_up(), self._table)
                selects = Selects(self._subject, self._database.dialect, layout, self._options.where)
                self._described = Reads(self._database, selects, self._source, self._options)
            return self._described

    @property
    def _selects(self) -> Selects:
        return self._reads.selects

    def _look_up(self) -> Catalogued:
        dialect = self._database.dialect
        schema, name = split_table_name(self._listed_as)
        with self._database.session() as query:
            relation = find_relation(self._subject, schema, name, dialect.relations(query, name))
            if relation is None:
                known = dialect.relations(query)
                relation = find_relation(self._subject, schema, name, known)
                if relation is None:
                    raise missing_relation(self._subject, self._listed_as, name, known)
            columns = dialect.columns(query, relation).get(relation.id, [])
            indexes = dialect.indexes(query, relation).get(relation.id, [])
        return Catalogued(relation, tuple(columns), tuple(indexes))

    def _rows(self, select: Sql) -> list[Row]:
        return self._reads.rows(select)

    def _newest(self, bounds: Bounds) -> datetime | date | None:
        schema, cursor = self.describe(), self._selects.layout.cursor
        if cursor is None or schema.cursor is None:
            return None
        select = self._selects.newest_cursor(cursor, bounds)
        [batch] = self._reads.batches(select, schema.only({schema.cursor}), landed=False)
        newest: datetime | date | None = batch[0][0].as_py()
        return newest

    def _newest_stamp(self, now: datetime) -> datetime | None:
        """A replica that shows a row has replayed its primary at least until that row was stamped."""
        zone = ZoneInfo(self._source.timezone)
        newest = self._newest(cursor_bounds(Window(end=now), self.describe(), zone))
        if newest is None:
            return None
        moment = newest if isinstance(newest, datetime) else datetime.combine(newest, time())
        if moment.year < EPOCH.year:
            return None
        return moment if moment.tzinfo else earlier_instant(moment, zone)

    def _key_ranges(self, bounds: Bounds, count: int) -> list[Slice]:
        layout = self._selects.layout
        key = list(takewhile(lambda column: column.as_text, layout.key))
        if not key and layout.key and self._options.slices == 1:
            # Only the caller's count asked for ranges, and a float has no exact text to cut at.
            return [Slice()]
        if not key:
            raise SyncError(
                f"{layout.table.relation} has no key to cut into ranges",
                "Set `key`, give `slices` a list of WHERE clauses, or take `slices` out.",
                subject=self._subject,
            )
        wide = bounds.low is None and layout.table.relation.kind == "table"
        rows = (self.estimated_rows() if wide else None) or 0
        cuts = []
        if rows > SAMPLE_ROWS:
            with self._database.session() as query:
                sample = self._database.dialect.sample(query, layout.table.relation, 100 * SAMPLE_ROWS / rows)
            cuts = self._rows(self._selects.cuts(key, bounds, count, sample))
        cuts = cuts or self._rows(self._selects.cuts(key, bounds, count))
        return key_ranges(key, list(dict.fromkeys(cuts)))

    def _check_clauses(self, clauses: tuple[str, ...], bounds: Bounds) -> None:
        misfits = self._rows(self._selects.misfits(clauses, bounds, _SAMPLE_KEYS))
        complaints = []
        for fault, how_many in ((0, "none"), (2, "more than one")):
            if rows := [row for row in misfits if row[0] == fault]:
                keys = "; ".join(", ".join(map(str, row[2:])) for row in rows if row[2:])
                count = "1 row matches" if rows[0][1] == 1 else f"{rows[0][1]:,} rows match"
                complaints.append(
                    f"{count} {how_many} of the `slices`" + (f" (keys: {keys})" if keys else "")
                )
        if complaints:
            raise SyncError(
                " and ".join(complaints),
                "Every row must match exactly one clause, also a row with NULLs. Correct the clauses, or give "
                "`slices` a number.",
                subject=self._subject,
            )
