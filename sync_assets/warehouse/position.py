"""A target's position: the last entry published, the tables that it went into, and what it left there."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from sync_assets.model.hashing import Privacy
from sync_assets.model.identity import KeySignature
from sync_assets.model.manifest import Header
from sync_assets.model.value import Value
from sync_assets.warehouse.bookkeeping import Bookkeeping
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import TableNames
from sync_assets.warehouse.sql import instant, literal

COLUMNS = {
    "entry": "BIGINT",
    "extraction_id": "VARCHAR(32)",
    "read_at": "TIMESTAMPTZ",
    "target_oids": "VARCHAR(64)",
    "revision": "BIGINT",
    "row_counts": "VARCHAR(256)",
    "contents": "VARCHAR(65535)",
}
"""A position table of format 1 lacks the last two."""

ANY_NUMBER = 0
"""Stands for the number of a column that was not in the catalog yet when its position was written."""

_LABEL_BYTES = 20


class HistoryPosition(Value):
    """The last entry that a history took, and what that left it with."""

    entry: int
    extraction_id: str
    oid: int
    rows: int
    rules: str
    """A digest of the entry's key and hashing, for when its manifest can no longer be read."""
    counted: int = 0
    """The last entry at which `rows` was known to be right. Since then it has been kept by arithmetic."""
    counted_at: datetime | None = None

    @classmethod
    def at(cls, entry: Header, oid: int, rows: int, counted: int, counted_at: datetime) -> Self:
        return cls(
            entry=entry.number,
            extraction_id=entry.extraction_id,
            oid=oid,
            rows=rows,
            rules=_rules(entry),
            counted=counted,
            counted_at=counted_at,
        )

    def has_rules_of(self, entry: Header) -> bool:
        return self.rules == _rules(entry)


def _rules(entry: Header) -> str:
    privacy = entry.privacy or Privacy()
    rules = (entry.key_signature.model_dump_json(), privacy.hashed, privacy.key_fingerprint)
    return hashlib.sha256(repr(rules).encode()).hexdigest()[:16]


class Highest(Value):
    """A value of the cursor that no published row exceeds."""

    column: str
    value: int | datetime | None
    """None if no row has one."""

    def exceeds(self, other: Self) -> bool:
        values = [value for value in (other.value, self.value) if value is not None]
        return max(values, default=None) != other.value


class Contents(Value):
    """What the targets were left with, so that a change by hand can be noticed."""

    columns: dict[str, dict[str, int]] = {}
    """For each target, the catalog's number of each column, by `label`. A column that is added again gets another."""
    key: KeySignature | None = None
    files: str | None = None
    """The catalog's numbers of the files that the targets lie in. A target that was truncated may get another."""
    counted_at: datetime | None = None
    earned: int = 0
    """What the publications since then have earned toward the next whole count, in rows."""
    highest: Highest | None = None
    missing: int = 0
    surplus: int = 0
    """Rows that were removed or added by hand, and that no rebuild or repair has made good yet."""
    data_version: str | None = None
    history: HistoryPosition | None = None


def label(column: str) -> str:
    """A column's name, cut so that 1,600 of them fit in one value."""
    name = column.encode()
    if len(name) <= _LABEL_BYTES:
        return column
    return f"{name[: _LABEL_BYTES - 7].decode(errors='ignore')}~{hashlib.sha256(name).hexdigest()[:6]}"


@dataclass(frozen=True)
class Position:
    """The defaults stand for a position table with no row."""

    entry: int = 0
    extraction_id: str | None = None
    read_at: datetime | None = None
    target_oids: str | None = None
    revision: int = 0
    """Counts every transaction on the targets, so that a replay or a widening moves the position too."""
    row_counts: tuple[int, ...] | None = None
    """For each target. None in format 1."""
    contents: Contents = field(default_factory=Contents)

    @property
    def data_version(self) -> str | None:
        """An id that changes when the targets' rows do. Format 1 stored none, so its extraction stands for it."""
        return self.contents.data_version or self.extraction_id

    def after_replacing(self, target: str, column: str) -> Self:
        """The position after a transaction that puts a wider column in the place of this one."""
        columns = self.contents.columns
        if label(column) in columns.get(target, {}):
            columns = columns | {target: columns[target] | {label(column): ANY_NUMBER}}
        return replace(
            self, revision=self.revision + 1, contents=self.contents.model_copy(update={"columns": columns})
        )


def read_position(warehouse: Executor, names: Bookkeeping, held: Collection[str] = COLUMNS) -> Position:
    """Read the position from a table that has the columns `held`."""
    values = ", ".join(name if name in held else "NULL" for name in COLUMNS)
    rows = warehouse.query(f"SELECT {values} FROM {names.sql(names.position)}")
    if not rows:
        return Position()
    entry, extraction_id, read_at, oids, revision, counts, contents = rows[0]
    return Position(
        entry,
        extraction_id,
        read_at and instant(read_at),
        oids,
        revision,
        tuple(map(int, counts.split(","))) if counts else None,
        Contents.model_validate_json(contents or "{}"),
    )


def lock(names: Bookkeeping) -> str:
    """Keep other writers out. It must come first, or the snapshot would be older than the last one's commit."""
    return f"LOCK {names.sql(names.position)}"


def still_at(names: Bookkeeping, position: Position) -> str:
    """Abort the transaction, by dividing by zero, if the position has moved."""
    unmoved = f"CASE WHEN COALESCE(MAX(revision), 0) = {position.revision} THEN 1 ELSE 0 END"
    return f"SELECT 1 / {unmoved} FROM {names.sql(names.position)}"


def count_after(names: TableNames, row_counts: Iterable[int]) -> str:
    """Correct the row counts of the position."""
    return f"UPDATE {names.sql(names.position)} SET row_counts = {literal(','.join(map(str, row_counts)))}"


def move(names: TableNames, position: Position, *, recount: bool = False) -> list[str]:
    """Write the position. With `recount`, the targets' rows are counted as the transaction leaves them."""
    table = names.sql(names.position)
    if recount:
        counts = " || ',' || ".join(
            f"CAST((SELECT COUNT(*) FROM {names.sql(name)}) AS VARCHAR(20))" for name in names.table.targets
        )
    else:
        counts = literal(",".join(map(str, position.row_counts)) if position.row_counts else None)
    values = (
        *map(literal, (position.entry, position.extraction_id)),
        f"CAST({literal(position.read_at)} AS TIMESTAMPTZ)",
        *map(literal, (position.target_oids, position.revision)),
        counts,
        literal(position.contents.model_dump_json()),
    )
    return [f"DELETE FROM {table}", f"INSERT INTO {table} ({', '.join(COLUMNS)}) SELECT {', '.join(values)}"]
