"""Removing rows that no log entry can name."""

from collections.abc import Collection, Sequence

from sync_assets.model.schema import DELETED_AT, ENTRY
from sync_assets.warehouse.names import TableNames
from sync_assets.warehouse.sql import column_list, quote, same


def tidying(names: TableNames, target: str, columns: Collection[str], match: Sequence[str]) -> list[str]:
    """Statements that remove what only a hand can have put there: rows with no key, and copies of marked rows."""
    table, entry = names.sql(target), quote(ENTRY.name)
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
