"""A target's dist and sort keys, which must step aside while one of their columns is replaced.

Each step commits by itself. So the keys are first written to a table, the note, from which any later run
can put them back.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from sync_assets.errors import SyncError, TransientError
from sync_assets.warehouse.causes import NO_GRANT, Refused
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import TableNames
from sync_assets.warehouse.sql import column_list, literal, parse_type, quote

Role = Literal["dist", "sort"]

_NOTE_COLUMNS = (
    "target VARCHAR(127), target_oid BIGINT, key_role VARCHAR(4), automatic BOOLEAN, "
    "key_order INTEGER, column_name VARCHAR(127)"
)
_AUTO_DIST_STYLES = (10, 11, 12)
_RELEASE: dict[Role, str] = {"dist": "DISTSTYLE EVEN", "sort": "SORTKEY NONE"}
_MAKE_AUTO: dict[Role, str] = {"dist": "DISTSTYLE AUTO", "sort": "SORTKEY AUTO"}


@dataclass(frozen=True)
class _Table:
    """What the catalog says of a table. The defaults stand for one that does not exist."""

    oid: int = 0
    distkey: tuple[str, ...] = ()
    sortkey: tuple[str, ...] = ()
    interleaved: bool = False
    eligible: frozenset[str] = frozenset()
    """The columns whose type can be a key."""

    def key(self, role: Role) -> tuple[str, ...]:
        return self.distkey if role == "dist" else self.sortkey


@dataclass(frozen=True)
class _Key:
    target: str
    oid: int
    role: Role
    automatic: bool
    """Whether Redshift chose the key, and may choose another."""
    columns: tuple[str, ...]


def layout(warehouse: Executor, names: TableNames, target: str) -> tuple[str | None, list[str]]:
    """A target's dist key and sort key."""
    table = _describe(warehouse, names, target)
    return next(iter(table.distkey), None), list(table.sortkey)


@contextmanager
def released(warehouse: Executor, names: TableNames, target: str, columns: set[str]) -> Iterator[None]:
    """Take these columns out of the dist and sort keys for the length of the block, since Redshift drops no key column.

    Putting a key back rewrites the table, so a run that is being terminated leaves that to the next.
    """
    keys = _keys_with(warehouse, names, target, columns) if columns else []
    if not keys:
        yield
        return
    _write_note(warehouse, names, keys)
    try:
        for key in keys:
            warehouse.query(f"ALTER TABLE {names.sql(target)} ALTER {_RELEASE[key.role]}")
        yield
    except SyncError as error:
        overtaken = False
        with suppress(SyncError):
            overtaken = not _describe(warehouse, names, names.layout_note).oid
            _put_back(warehouse, names, target, keys)
        if overtaken:
            raise TransientError(
                f"{names.schema}.{target}: another run put the dist or sort key back while this one was "
                "replacing its column. Run again."
            ) from error
        raise
    _put_back(warehouse, names, target, keys)


def restore(warehouse: Executor, names: TableNames) -> None:
    """Put back the keys that a killed run had released."""
    for key in _read_note(warehouse, names):
        _set(warehouse, names, key)
    warehouse.query(f"DROP TABLE IF EXISTS {names.sql(names.layout_note)}")


def _describe(warehouse: Executor, names: TableNames, name: str) -> _Table:
    rows = warehouse.query(
        "SELECT CAST(c.oid AS BIGINT), CAST(a.attname AS VARCHAR(127)), format_type(a.atttypid, a.atttypmod), "
        "a.attisdistkey, a.attsortkeyord FROM pg_attribute a "
        "JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace "
        f"WHERE n.nspname = {literal(names.schema)} AND c.relname = {literal(name)} "
        "AND a.attnum > 0 AND NOT a.attisdropped"
    )
    if not rows:
        return _Table()
    # An interleaved key's places alternate in sign.
    orders = {column: order for _, column, _, _, order in rows if order}
    types = {column: parse_type(described) for _, column, described, _, _ in rows}
    return _Table(
        oid=rows[0][0],
        distkey=tuple(column for _, column, _, spreads, _ in rows if spreads),
        sortkey=tuple(sorted(orders, key=lambda column: abs(orders[column]))),
        interleaved=any(order < 0 for order in orders.values()),
        eligible=frozenset(
            c for c, type_ in types.items() if not type_ or type_.kind not in ("binary", "json")
        ),
    )


def _keys_with(warehouse: Executor, names: TableNames, target: str, columns: set[str]) -> list[_Key]:
    """The dist and sort keys that hold one of these columns.

    The catalog is asked, and not sync.yaml, since Redshift or a person may have chosen these keys.
    """
    table = _describe(warehouse, names, target)
    roles = [role for role in _RELEASE if columns.intersection(table.key(role))]
    if roles and table.interleaved:
        raise SyncError(
            f"{names.schema}.{target}: a column of its dist or sort key must be replaced, and Redshift cannot "
            "set an interleaved sort key again. Nothing was changed. Make it a compound one with ALTER TABLE … "
            "ALTER SORTKEY, then run again."
        )
    keys = []
    for role in roles:
        automatic = _is_automatic(warehouse, table.oid, role)
        if automatic is None:
            # A target is created AUTO unless sync.yaml names a key.
            automatic = not (names.table.options.distkey if role == "dist" else names.table.options.sortkey)
        keys.append(_Key(target, table.oid, role, automatic, table.key(role)))
    return keys


def _is_automatic(warehouse: Executor, oid: int, role: Role) -> bool | None:
    """Whether Redshift chose the key.

    None if Redshift does not say: SVV_TABLE_INFO needs a grant, and omits empty tables.
    """
    if role == "dist":
        styles = warehouse.query(f"SELECT releffectivediststyle FROM pg_class_info WHERE reloid = {oid}")
        return styles[0][0] in _AUTO_DIST_STYLES if styles else None
    try:
        firsts = warehouse.query(f"SELECT sortkey1 FROM svv_table_info WHERE table_id = {oid}")
    except Refused as error:
        if error.cause != NO_GRANT:
            raise
        return None
    return str(firsts[0][0]).startswith("AUTO(") if firsts else None


def _write_note(warehouse: Executor, names: TableNames, keys: list[_Key]) -> None:
    note = names.sql(names.layout_note)
    rows = ", ".join(
        f"({literal(key.target)}, {key.oid}, {literal(key.role)}, {key.automatic}, {order}, {literal(column)})"
        for key in keys
        for order, column in enumerate(key.columns)
    )
    warehouse.transaction(
        [f"CREATE TABLE IF NOT EXISTS {note} ({_NOTE_COLUMNS})", f"INSERT INTO {note} VALUES {rows}"]
    )


def _read_note(warehouse: Executor, names: TableNames) -> list[_Key]:
    if not _describe(warehouse, names, names.layout_note).oid:
        return []
    rows = warehouse.query(
        "SELECT DISTINCT target, target_oid, key_role, automatic, key_order, column_name "
        f"FROM {names.sql(names.layout_note)} ORDER BY key_role, key_order"
    )
    columns: dict[tuple[str, int, Role, bool], list[str]] = {}
    for target, oid, role, automatic, _, column in rows:
        columns.setdefault((target, oid, role, automatic), []).append(column)
    return [_Key(*key, tuple(own)) for key, own in columns.items()]


def _put_back(warehouse: Executor, names: TableNames, target: str, keys: list[_Key]) -> None:
    note, noted = names.sql(names.layout_note), _read_note(warehouse, names)
    # The note may lack our keys, if another run dropped it, and may hold those of a killed run.
    for key in dict.fromkeys([*keys, *noted]):
        if key.target == target:
            _set(warehouse, names, key)
    # The clean and the raw table of an API source share the note.
    if any(key.target != target for key in noted):
        warehouse.query(f"DELETE FROM {note} WHERE target = {literal(target)}")
    else:
        warehouse.query(f"DROP TABLE IF EXISTS {note}")


def _set(warehouse: Executor, names: TableNames, key: _Key) -> None:
    """Do what is left of setting the key again, from those of its columns that can still be one."""
    table = _describe(warehouse, names, key.target)
    columns = tuple(column for column in key.columns if column in table.eligible)
    current = table.key(key.role)
    if table.oid != key.oid or current not in ((), columns):
        return  # Someone has replaced the table, or chosen another key.
    alter = f"ALTER TABLE {names.sql(key.target)} ALTER"
    if columns and not current:
        clause = f"DISTKEY {quote(columns[0])}" if key.role == "dist" else f"SORTKEY ({column_list(columns)})"
        warehouse.query(f"{alter} {clause}")
    # Redshift keeps a large table's key when it becomes AUTO.
    if (key.automatic or not columns) and not _is_automatic(warehouse, key.oid, key.role):
        warehouse.query(f"{alter} {_MAKE_AUTO[key.role]}")
