"""The table that keeps a target's history, and the drafts from which it is made anew."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sync_assets.model.history import VALID_FROM, VALID_TO, holds_values_of
from sync_assets.model.reshaping import Columns, Reshaping
from sync_assets.model.schema import LINEAGE, Column
from sync_assets.warehouse import shape
from sync_assets.warehouse.catalog import Relation, State
from sync_assets.warehouse.drift import GLANCE_ROWS, count_sql, is_overdue
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import TableNames
from sync_assets.warehouse.position import HistoryPosition
from sync_assets.warehouse.sql import column_list, instant, literal, parse_type, quote
from sync_assets.warehouse.versions import INSTANT
from sync_assets.warehouse.work import Work

OWN_COLUMNS = (*LINEAGE, VALID_FROM, VALID_TO)
_OWN_NAMES = tuple(column.name for column in OWN_COLUMNS)

Look = Literal["catalog", "glance", "count"]
"""How closely a history is checked: by no row, by a bounded number of them, or by all."""


@dataclass(frozen=True)
class Draft:
    """A whole history in a work table."""

    table: str
    columns: Columns
    oid: int
    rename: str
    """The statement that makes it the history, where there is none."""


def value_columns(relation: Relation) -> Columns:
    types = {name: parse_type(type_) for name, type_ in relation.columns.items() if name not in _OWN_NAMES}
    return {name: type_ for name, type_ in types.items() if type_}


def every_column(columns: Columns) -> tuple[Column, ...]:
    return (*(Column(name=name, type=type_) for name, type_ in columns.items()), *OWN_COLUMNS)


def traces_of(relation: Relation | None, columns: Collection[str]) -> set[str]:
    """The columns of a history that have values of these."""
    held = relation.columns if relation else ()
    return {name for name in held if any(holds_values_of(name, column) for column in columns)}


def count_is_due(recorded: HistoryPosition, entry: int, now: datetime) -> bool:
    """Whether a publication of rows up to this entry counts the history whole. Each entry pays for a glance."""
    entries = entry - recorded.counted
    return entries < 0 or is_overdue(recorded.counted_at, now) or entries * GLANCE_ROWS >= recorded.rows


def loss(warehouse: Executor, names: TableNames, state: State, look: Look) -> str | None:
    """What has happened to the history since the position was written. Only a rebuild makes it good."""
    recorded, held = state.position.contents.history, state.history
    if held is None:
        return "was dropped" if recorded else None
    if recorded is None or recorded.oid != held.oid:
        return "is not the table that was last written"
    if lost := [name for name in _OWN_NAMES if name not in held.columns]:
        return f"lost its column {lost[0]}"
    if look == "catalog":
        return None
    count = count_sql(names, names.history, whole=look == "count")
    # In one statement, so that another run's publication is not taken for a hand's.
    [(revision, rows)] = warehouse.query(
        f"SELECT (SELECT MAX(revision) FROM {names.sql(names.position)}), {count}"
    )
    expected = recorded.rows if look == "count" else min(recorded.rows, GLANCE_ROWS)
    if revision == state.position.revision and rows != expected:
        return f"has {rows:,} rows in place of {recorded.rows:,}"
    return None


def after_all_versions(warehouse: Executor, table: str, earliest: datetime) -> datetime:
    """The first instant from `earliest` on at which every version can have ended."""
    [(last,)] = warehouse.query(f"SELECT MAX(COALESCE(_valid_to, _valid_from + {INSTANT})) FROM {table}")
    return max(earliest, instant(last)) if last else earliest


def draft(work: Work, old: str | None, change: Reshaping, ends_at: datetime | None = None) -> Draft:
    """A draft with the versions of the table `old`, reshaped. With `ends_at`, none of them stays current."""
    oid, rename = shape.create_aside(work, work.names.history, every_column(change.columns))
    table = work.tables[-1]
    if old:
        end = quote(VALID_TO.name)
        if ends_at:
            end = f"COALESCE({end}, CAST({literal(ends_at)} AS TIMESTAMPTZ))"
        work.warehouse.query(
            f"INSERT INTO {table} ({column_list((*change.origins, *_OWN_NAMES))}) "
            f"SELECT {column_list((*change.origins.values(), *_OWN_NAMES[:-1]))}, {end} FROM {old}"
        )
    return Draft(table, change.columns, oid, rename)


def drop_ended(warehouse: Executor, of: Draft) -> None:
    warehouse.query(f"DELETE FROM {of.table} WHERE _valid_to IS NOT NULL")


def row_count(warehouse: Executor, of: Draft) -> int:
    return int(warehouse.query(f"SELECT COUNT(*) FROM {of.table}")[0][0])


def has_other_versions(warehouse: Executor, names: TableNames, than: Draft, up_to: int | None) -> bool:
    """Whether the history has versions from an extraction of which the draft has none.

    The entries after `up_to` do not count, since rows that the history had lost by then made them versions anew.
    """
    trusted = f" WHERE _entry <= {up_to}" if up_to else ""
    return bool(
        warehouse.query(
            f"SELECT 1 FROM (SELECT DISTINCT _extraction_id FROM {names.sql(names.history)}{trusted}) _h "
            f"LEFT JOIN (SELECT DISTINCT _extraction_id FROM {than.table}) _d ON _d._extraction_id = _h._extraction_id "
            "WHERE _h._extraction_id IS NOT NULL AND _d._extraction_id IS NULL LIMIT 1"
        )
    )


def refilling(names: TableNames, source: Draft) -> Iterator[str]:
    """Put a draft's rows in the place of the history's, so that its views and grants survive."""
    table, columns = names.sql(names.history), column_list((*source.columns, *_OWN_NAMES))
    yield f"DELETE FROM {table}"
    yield f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source.table}"
