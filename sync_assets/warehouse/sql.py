"""Names, values and types, as Redshift spells them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from sync_assets.model.schema import MAX_BINARY_BYTES, MAX_TEXT_BYTES, Column, Kind, Type

# Each kind's name in DDL, and the name that the catalog's format_type gives it.
_TYPES: dict[Kind, tuple[str, str]] = {
    "bool": ("BOOLEAN", "boolean"),
    "int16": ("SMALLINT", "smallint"),
    "int32": ("INTEGER", "integer"),
    "int64": ("BIGINT", "bigint"),
    "decimal": ("DECIMAL", "numeric"),
    "float32": ("REAL", "real"),
    "float64": ("DOUBLE PRECISION", "double precision"),
    "date": ("DATE", "date"),
    "time": ("TIME", "time without time zone"),
    "timestamp": ("TIMESTAMP", "timestamp without time zone"),
    "timestamptz": ("TIMESTAMPTZ", "timestamp with time zone"),
    "text": ("VARCHAR", "character varying"),
    "binary": ("VARBYTE", "binary varying"),
    "json": ("SUPER", "super"),
}
_KINDS = {catalog: kind for kind, (_, catalog) in _TYPES.items()}
_STAGED: dict[Kind, Type] = {
    "time": Type(kind="text", length=15),
    "json": Type(kind="binary", length=MAX_BINARY_BYTES),
}


def quote(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def column_list(columns: Iterable[str], of: str = "") -> str:
    return ", ".join(f"{of}.{quote(c)}" if of else quote(c) for c in columns)


def same(columns: Iterable[str], left: str, right: str) -> str:
    return " AND ".join(f"{left}.{quote(c)} = {right}.{quote(c)}" for c in columns)


def literal(value: str | int | datetime | None) -> str:
    """A value as SQL.

    The Data API binds neither NULL nor an empty string, and COPY binds nothing, so values are inlined.
    """
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(value)
    text = value.astimezone(UTC).isoformat(" ") if isinstance(value, datetime) else value
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def instant(value: object) -> datetime:
    """A timestamp from a result. The Data API returns it as text."""
    moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def type_sql(type_: Type) -> str:
    name = _TYPES[type_.kind][0]
    if type_.kind == "decimal":
        return f"{name}({type_.precision},{type_.scale})"
    if type_.kind in ("text", "binary"):
        return f"{name}({type_.length or (MAX_TEXT_BYTES if type_.kind == 'text' else MAX_BINARY_BYTES)})"
    return name


def parse_type(described: str) -> Type | None:
    """The type that the catalog describes.

    None for a type that no source maps to, as in a column that a user added.
    """
    kind = _KINDS.get(re.sub(r"\(.*\)", "", described))
    sizes = [int(n) for n in re.findall(r"\d+", described)]
    if kind == "decimal":
        return Type(kind=kind, precision=sizes[0], scale=sizes[1]) if len(sizes) == 2 else None
    if kind in ("text", "binary"):
        return Type(kind=kind, length=sizes[0]) if sizes else None
    return Type(kind=kind) if kind else None


def column_sql(name: str, type_: Type, *, sorted_by: bool = False) -> str:
    sql = f"{quote(name)} {type_sql(type_)}"
    if type_.kind == "text":
        # Left to itself Redshift may pick BYTEDICT, and such a column can never be widened.
        sql += " ENCODE RAW" if sorted_by else " ENCODE ZSTD"
    # A comparison key's bytes are the key, also in a database that was created case-insensitive.
    return f"{sql} COLLATE CASE_SENSITIVE" if name.startswith("_key_") else sql


def staged_type(type_: Type) -> Type:
    """The type in a work table, which is the one in the parquet file."""
    return _STAGED.get(type_.kind, type_)


def from_staged(column: Column, of: str) -> str:
    value = f"{of}.{quote(column.name)}"
    if column.type.kind == "time":
        return f"CAST({value} AS TIME)"
    return f"JSON_PARSE({value})" if column.type.kind == "json" else value
