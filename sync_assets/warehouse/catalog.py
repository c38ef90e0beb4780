"""What the warehouse holds for a table at this moment."""

import time
from dataclasses import dataclass, field

from sync_assets.errors import SyncError
from sync_assets.warehouse import ledger, position
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.place import LEDGER, Place
from sync_assets.warehouse.position import Position, read_position
from sync_assets.warehouse.sql import literal, quote


@dataclass(frozen=True)
class Relation:
    oid: int
    columns: dict[str, str]
    """Each column's type, as the catalog spells it."""


@dataclass(frozen=True)
class State:
    position: Position
    targets: dict[str, Relation | None]
    has_schema: bool = field(compare=False)
    has_bookkeeping: bool = field(compare=False)
    has_layout_note: bool = field(compare=False)
    work_tables: tuple[str, ...] = field(compare=False)

    @property
    def oids(self) -> str:
        return ",".join(str(target.oid if target else 0) for target in self.targets.values())

    @property
    def displaced(self) -> bool:
        """Whether a target was dropped or swapped since the position was written."""
        return self.position.entry > 0 and self.oids != self.position.target_oids


def relations(warehouse: Executor, place: Place) -> dict[str, Relation] | None:
    """The table's targets, bookkeeping and work tables; None if the schema does not exist."""
    wanted = ", ".join(map(literal, (*place.table.targets, place.position, place.layout_note, LEDGER)))
    rows = warehouse.query(
        "SELECT CAST(c.relname AS VARCHAR(127)), CAST(c.oid AS BIGINT), CAST(a.attname AS VARCHAR(127)), "
        "format_type(a.atttypid, a.atttypmod) FROM pg_namespace n "
        "LEFT JOIN pg_class c ON c.relnamespace = n.oid "
        f"AND (c.relname IN ({wanted}) OR c.relname LIKE {literal(place.work_prefix + '%')}) "
        "LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped "
        f"WHERE n.nspname = {literal(place.schema)} ORDER BY a.attnum"
    )
    found: dict[str, Relation] = {}
    for table, oid, column, type_ in rows:
        if table:
            found.setdefault(table, Relation(oid, {})).columns[column] = type_
    return found if rows else None


def inspect(warehouse: Executor, place: Place) -> State:
    listed = relations(warehouse, place)
    found = listed or {}
    return State(
        position=read_position(warehouse, place) if place.position in found else Position(),
        targets={name: found.get(name) for name in place.table.targets},
        has_schema=listed is not None,
        has_bookkeeping=place.position in found and LEDGER in found,
        has_layout_note=place.layout_note in found,
        work_tables=tuple(name for name in found if name.startswith(place.work_prefix)),
    )


def prepared(warehouse: Executor, place: Place) -> State:
    """The state, once the schema, the ledger and the position table exist."""
    tries = 3
    while not (state := inspect(warehouse, place)).has_bookkeeping:
        try:
            # CREATE SCHEMA needs a grant on the database even when the schema exists.
            if not state.has_schema:
                warehouse.query(f"CREATE SCHEMA IF NOT EXISTS {quote(place.schema)}")
            warehouse.query(f"CREATE TABLE IF NOT EXISTS {place.sql(LEDGER)} ({ledger.COLUMNS})")
            warehouse.query(f"CREATE TABLE IF NOT EXISTS {place.sql(place.position)} ({position.COLUMNS})")
        except SyncError:
            # IF NOT EXISTS does not cover another table's run that is creating the same thing.
            if not (tries := tries - 1):
                raise
            time.sleep(0.2)
    return state


def bound_views(warehouse: Executor, target: Relation, column: str) -> list[str]:
    rows = warehouse.query(
        "SELECT DISTINCT CAST(n.nspname AS VARCHAR(127)), CAST(v.relname AS VARCHAR(127)) FROM pg_depend d "
        "JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class v ON v.oid = r.ev_class "
        "JOIN pg_namespace n ON n.oid = v.relnamespace "
        "JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid "
        f"WHERE d.refobjid = {target.oid} AND a.attname = {literal(column)}"
    )
    return sorted(".".join(row) for row in rows)
