"""Busy rows: those that are stamped again before every read, and so are always past the window's end.

The rows past the end are the window's tail. A read notes their keys and stamps, and lands a row of the tail only
if the last period noted its key with another stamp. So a row that changed once is left to its own window.
"""

from collections.abc import Mapping
from contextlib import suppress
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from sync_assets.errors import Damaged
from sync_assets.landing.log import Log
from sync_assets.landing.parts import PartWriter, read_part
from sync_assets.model.bounds import window_bounds
from sync_assets.model.manifest import Header, Manifest

MOST_KEYS = 100_000
"""The rows of a larger tail cannot all be noted, so the rest are landed, and read again by their window."""

Stamps = Mapping[tuple[object, ...], object]


def noted_stamps(log: Log, previous: Manifest | None) -> Stamps:
    """Each key of the last tail, with its stamp. Losing them delays a busy row by one period."""
    if previous is None or previous.tail is None:
        return {}
    with suppress(Damaged):
        number = previous.tail.entry
        manifest = previous if previous.number == number else log.manifest(log.entry(number))
        batches = (b for file in manifest.of_role("tail") for b in read_part(log.read(manifest, file)))
        return {row[:-1]: row[-1] for batch in batches for row in _rows(batch)}
    return {}


class TailFilter:
    """Takes the tail out of one slice's batches, except for its busy rows."""

    def __init__(self, header: Header, before: Stamps, notes: PartWriter, slices: int) -> None:
        schema = header.table_schema
        self._bounds = window_bounds(header.window, schema, ZoneInfo(header.identity.timezone))
        self._match, self._cursor = schema.match, schema.cursor
        self._before, self._notes, self._room = before, notes, MOST_KEYS // slices

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        indices = self._indices_in_tail(batch.column(self._cursor))[: self._room]
        if not len(indices):
            return batch
        self._room -= len(indices)
        noted = pa.record_batch(
            [batch.column(name).take(indices) for name in (*self._match, self._cursor)],
            names=[*(f"key_{i}" for i in range(len(self._match))), "stamp"],
        )
        self._notes.write(noted)
        lands = [True] * batch.num_rows
        for index, row in zip(indices.to_pylist(), _rows(noted), strict=True):
            lands[index] = self._before.get(row[:-1], row[-1]) != row[-1]
        return batch.filter(pa.array(lands))

    def _indices_in_tail(self, cursor: pa.Array) -> pa.Array:
        cursor = cursor.cast(pa.timestamp("us")) if pa.types.is_date(cursor.type) else cursor
        past = pc.greater_equal(cursor, pa.scalar(self._bounds.high, cursor.type))
        if self._bounds.low:
            # When the clocks go back, later stamps are lower ones.
            past = pc.or_(past, pc.less(cursor, pa.scalar(self._bounds.low, cursor.type)))
        if self._bounds.future:
            past = pc.and_(past, pc.less(cursor, pa.scalar(self._bounds.future, cursor.type)))
        return pc.indices_nonzero(past)


def _rows(batch: pa.RecordBatch) -> list[tuple[object, ...]]:
    """The rows as tuples. Text is taken as bytes, since it has not been checked yet and may not be UTF-8."""
    columns = (c.view(pa.binary()) if pa.types.is_string(c.type) else c for c in batch.columns)
    return list(zip(*(column.to_pylist() for column in columns), strict=True))
