"""A trial load: values of every type go the way of a publication, and are compared with SQL's own literals."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa

from sync_assets.model.arrow import arrow_schema
from sync_assets.model.schema import LINEAGE, MAX_BINARY_BYTES, MAX_TEXT_BYTES, Column, Type
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.grants import has_schema
from sync_assets.warehouse.sql import column_sql, from_staged, literal, quote, staged_type, type_sql
from sync_assets.warehouse.staging import copy_sql

LINEAGE_VALUES = ("trial", 1)

_LARGEST_REAL = 3.4028234663852886e38
_LARGEST_DOUBLE = 1.7976931348623157e308
_MOMENTS = (datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 123456))
_ROW = Column(name="n", type=Type(kind="int32"))


def _decimals(precision: int, scale: int) -> tuple[Type, tuple[Decimal, ...]]:
    largest = f"{'9' * precision}e-{scale}"
    values = (Decimal(f"-{largest}"), Decimal(largest), Decimal(f"1e-{scale}"))
    return Type(kind="decimal", precision=precision, scale=scale), values


# Three values of each type, as a batch holds them. A fourth row is all NULL.
_SAMPLES: tuple[tuple[Type, tuple[object, ...]], ...] = (
    (Type(kind="bool"), (False, True, True)),
    (Type(kind="int16"), (-(2**15), 2**15 - 1, 0)),
    (Type(kind="int32"), (-(2**31), 2**31 - 1, 0)),
    (Type(kind="int64"), (-(2**63), 2**63 - 1, 0)),
    # Parquet gives each precision a width of its own, and Redshift changes its width after 19 digits.
    _decimals(5, 2),
    _decimals(18, 4),
    _decimals(38, 10),
    (Type(kind="float32"), (-_LARGEST_REAL, _LARGEST_REAL, 0.15625)),
    (Type(kind="float64"), (-_LARGEST_DOUBLE, _LARGEST_DOUBLE, 0.1)),
    (Type(kind="date"), tuple(moment.date() for moment in _MOMENTS)),
    (Type(kind="time"), tuple(f"{moment:%H:%M:%S.%f}" for moment in _MOMENTS)),
    (Type(kind="timestamp"), _MOMENTS),
    (Type(kind="timestamptz"), tuple(moment.replace(tzinfo=UTC) for moment in _MOMENTS)),
    (Type(kind="text", length=MAX_TEXT_BYTES), ("", "€" * (MAX_TEXT_BYTES // 3), "Zoë's 学校 😀 \\ \n  ")),
    (Type(kind="binary", length=MAX_BINARY_BYTES), (b"", bytes(range(256)), b"\0")),
    (Type(kind="json"), (b"{}", '{"Name": "Zoë 😀", "list": [1, 2.5, null, true]}'.encode(), b'"text"')),
)
_ROWS = 4
_VALUES: dict[Column, tuple[object, ...]] = {
    _ROW: tuple(range(_ROWS)),
    **{Column(name=f"c{n}", type=type_): (*values, None) for n, (type_, values) in enumerate(_SAMPLES)},
}


def batch() -> pa.RecordBatch:
    """The rows to land, before they get their lineage."""
    return pa.record_batch({c.name: values for c, values in _VALUES.items()}, schema=arrow_schema(_VALUES))


def changed_types(warehouse: Executor, manifest_url: str, schema: str) -> list[str]:
    """Load the landed `batch`, and name the types whose values did not arrive as they were.

    It is one transaction that drops what it makes, so even a killed process leaves nothing behind.
    """
    name = f"_sync_trial_{uuid.uuid4().hex}"
    # A run has temporary work tables only where calls share a session.
    create, home = ("CREATE TEMP TABLE", ()) if warehouse.keeps_session else ("CREATE TABLE", (schema,))
    own_schema = bool(home) and not has_schema(warehouse, schema)
    if own_schema:
        home = (name,)
    staged, target = quote(*home, f"{name}_staged"), quote(*home, name)
    expected = _VALUES | {c: (value,) * _ROWS for c, value in zip(LINEAGE, LINEAGE_VALUES, strict=True)}
    loading = [
        *([f"CREATE SCHEMA {quote(name)}"] if own_schema else []),
        f"{create} {staged} ({', '.join(column_sql(c.name, staged_type(c.type)) for c in expected)})",
        f"{create} {target} ({', '.join(column_sql(c.name, c.type) for c in expected)})",
        copy_sql(warehouse, staged, manifest_url),
        f"INSERT INTO {target} SELECT {', '.join(from_staged(c, '_s') for c in expected)} FROM {staged} _s",
    ]
    # A transaction returns no rows, only counts, so each comparison is an UPDATE of the rows that are right.
    comparing = [
        f"UPDATE {target} SET n = n WHERE {' OR '.join(_conditions(column, values))}"
        for column, values in expected.items()
    ]
    dropping = [f"DROP TABLE {staged}, {target}", *([f"DROP SCHEMA {quote(name)}"] if own_schema else [])]
    counts = warehouse.transaction([*loading, *comparing, *dropping])[len(loading) :]
    wrong = [column for column, count in zip(expected, counts, strict=False) if count != _ROWS]
    return list(dict.fromkeys(type_sql(column.type) for column in wrong))


def _conditions(column: Column, values: tuple[object, ...]) -> Iterator[str]:
    for row, value in enumerate(values):
        yield f"(n = {row} AND {_holds(column, value)})"


def _holds(column: Column, value: object) -> str:
    name, kind = quote(column.name), column.type.kind
    match value:
        case None:
            return f"{name} IS NULL"
        case bool():
            return f"{name} = {value}"
        case bytes() if kind == "json":
            return f"{name} = JSON_PARSE({literal(value.decode())})"
        case bytes():
            return f"TO_HEX({name}) = {literal(value.hex())}"
        case str() if kind == "text":
            # `=` ignores trailing blanks.
            return f"{name} = {literal(value)} AND OCTET_LENGTH({name}) = {len(value.encode())}"
        case Decimal():
            text = f"{value:f}"
        case _:
            text = str(value)
    return f"{name} = CAST({literal(text)} AS {type_sql(column.type)})"
