"""A target's dist and sort keys, which must step aside while one of their columns is replaced."""

from collections.abc import Iterator
from contextlib import contextmanager

from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.place import Place
from sync_assets.warehouse.sql import literal, names, quote


def layout(warehouse: Executor, place: Place, target: str) -> tuple[str | None, list[str]]:
    """A target's dist key and sort key."""
    rows = warehouse.query(
        "SELECT CAST(a.attname AS VARCHAR(127)), a.attisdistkey, a.attsortkeyord FROM pg_attribute a "
        "JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace "
        f"WHERE n.nspname = {literal(place.schema)} AND c.relname = {literal(target)} "
        "AND a.attnum > 0 AND NOT a.attisdropped ORDER BY 3"
    )
    return next((name for name, spreads, _ in rows if spreads), None), [
        name for name, _, order in rows if order
    ]


@contextmanager
def released(warehouse: Executor, place: Place, target: str, columns: set[str]) -> Iterator[None]:
    """Redshift drops no dist or sort key column, so these stop being one for the length of the block."""
    # The catalog is asked, and not sync.yaml, since Redshift may have chosen these keys itself.
    distkey, sortkey = layout(warehouse, place, target) if columns else (None, [])
    alter = f"ALTER TABLE {place.sql(target)} ALTER"
    restore = []
    try:
        if distkey and distkey in columns:
            warehouse.query(f"{alter} DISTSTYLE EVEN")
            restore.append(f"{alter} DISTKEY {quote(distkey)}")
        if columns.intersection(sortkey):
            warehouse.query(f"{alter} SORTKEY NONE")
            restore.append(f"{alter} SORTKEY ({names(sortkey)})")
        yield
    finally:
        for statement in restore:
            warehouse.query(statement)


def restore(warehouse: Executor, place: Place) -> None:
    """Put back the keys that a killed run had released."""
