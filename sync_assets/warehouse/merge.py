"""The statements that bring staged rows into a target."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sync_assets.model.manifest import Manifest
from sync_assets.model.schema import DELETED_AT, ENTRY, LINEAGE, Column, TableSchema
from sync_assets.warehouse.names import Place
from sync_assets.warehouse.sql import column_list, from_staged, literal, quote, same, staged_type, type_sql
from sync_assets.warehouse.staging import Staged

Effect = Literal["cleared", "overwritten", "written", "deleted"]

_MARK = (DELETED_AT, *LINEAGE)


def _mark(table: str, *values: str) -> str:
    return f"UPDATE {table} SET {', '.join(f'{quote(c.name)} = {v}' for c, v in zip(_MARK, values, strict=True))}"


@dataclass(frozen=True)
class Merge:
    place: Place
    schema: TableSchema
    """Every column of every entry, at its widest."""
    staged: Sequence[Staged]
    replacing: Manifest | None
    reaches: int
    """The entry at which the target will stand. A row with a higher number is from another log."""
    marks_absent: bool
    """Whether the rows that `replacing` lacks are marked and not removed."""
    one_row_per_key: bool

    def statements(self, target: str, columns: Sequence[Column]) -> Iterator[tuple[Effect, str]]:
        table = self.place.sql(target)
        rows = [s for s in self.staged if s.role == "rows"]
        if self.replacing and not self.marks_absent:
            # TRUNCATE would commit.
            yield "cleared", f"DELETE FROM {table}"
        else:
            for staged in rows:
                yield (
                    "overwritten",
                    f"DELETE FROM {table} USING {staged.table} _s WHERE {self._same_key(target)}",
                )
            if self.replacing:
                by = self.replacing
                mark = _mark(table, literal(by.started_at), literal(by.extraction_id), literal(by.number))
                yield "deleted", f"{mark} WHERE {quote(DELETED_AT.name)} IS NULL"
        if rows:
            filled = [c for c in columns if c != DELETED_AT]
            values = ", ".join(from_staged(c, "_s") for c in filled)
            yield (
                "written",
                f"INSERT INTO {table} ({column_list(c.name for c in filled)}) "
                f"SELECT {values} FROM {self._winners(rows)}",
            )
        for staged in self.staged:
            if staged.role == "deletes":
                yield "deleted", self._bury(target, staged)

    def _same_key(self, target: str) -> str:
        columns = map(self.schema.column, self.schema.match)
        return " AND ".join(f"{quote(target, c.name)} = {from_staged(c, '_s')}" for c in columns)

    def _bury(self, target: str, staged: Staged) -> str:
        """A deleted key wins only over rows of earlier entries: a later one may have brought it back."""
        table, entry = self.place.sql(target), quote(ENTRY.name)
        held = f"COALESCE({quote(target, ENTRY.name)}, 0)"
        older = f"{self._same_key(target)} AND ({held} < _s.{entry} OR {held} > {self.reaches})"
        if staged.manifests[0].deletes != "mark":
            return f"DELETE FROM {table} USING {staged.table} _s WHERE {older}"
        mark = _mark(table, *(f"_s.{quote(c.name)}" for c in _MARK))
        return f"{mark} FROM {self._ranked(staged.table, None)} WHERE _s._rank = 1 AND {older}"

    def _winners(self, rows: Sequence[Staged]) -> str:
        if len(rows) == 1 and len(rows[0].schema.columns) == len(self.schema.columns):
            every = rows[0].table
        else:
            every = f"({' UNION ALL '.join(map(self._aligned, rows))})"
        if self.one_row_per_key:
            return f"{every} _s"
        return f"{self._ranked(every, self.schema.cursor)} WHERE _s._rank = 1"

    def _ranked(self, rows: str, cursor: str | None) -> str:
        newest = f"{quote(ENTRY.name)} DESC" + (f", {quote(cursor)} DESC NULLS LAST" if cursor else "")
        rank = f"ROW_NUMBER() OVER (PARTITION BY {column_list(self.schema.match)} ORDER BY {newest})"
        return f"(SELECT _a.*, {rank} AS _rank FROM {rows} _a) _s"

    def _aligned(self, staged: Staged) -> str:
        kinds = {c.name: c.type.kind for c in (*staged.schema.columns, *LINEAGE)}

        def value(column: Column) -> str:
            name = quote(column.name)
            if kinds.get(column.name) == column.type.kind != "decimal":
                return name
            return f"CAST({name if column.name in kinds else 'NULL'} AS {type_sql(staged_type(column.type))}) AS {name}"

        return f"SELECT {', '.join(map(value, (*self.schema.columns, *LINEAGE)))} FROM {staged.table}"


def tidying(place: Place, target: str, columns: Collection[str], match: Sequence[str]) -> list[str]:
    """Statements that remove what only a hand can have put there: rows with no key, and copies of marked rows."""
    table, entry = place.sql(target), quote(ENTRY.name)
    statements = [f"DELETE FROM {table} WHERE {' OR '.join(f'{quote(c)} IS NULL' for c in match)}"]
    if DELETED_AT.name not in columns:
        return statements
    marked, others = f"{quote(DELETED_AT.name)} IS NOT NULL", [c for c in columns if c != ENTRY.name]
    rank = f"ROW_NUMBER() OVER (PARTITION BY {column_list(match)} ORDER BY {entry} DESC)"
    # Equal rows cannot be told apart, so one more is written with its entry negated, and the rest are deleted.
    return [
        *statements,
        f"INSERT INTO {table} ({column_list(others)}, {entry}) SELECT {column_list(others)}, -COALESCE({entry}, 1) "
        f"FROM (SELECT _a.*, {rank} AS _rank FROM {table} _a WHERE {marked}) _s WHERE _rank = 2",
        f"DELETE FROM {table} USING (SELECT {column_list(match)} FROM {table} WHERE {entry} < 0) _s "
        f"WHERE {same(match, quote(target), '_s')} AND {marked} AND COALESCE({entry}, 0) >= 0",
        f"UPDATE {table} SET {entry} = -{entry} WHERE {entry} < 0",
    ]
