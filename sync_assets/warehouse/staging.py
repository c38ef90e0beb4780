"""COPY into a work table, and the checks that staged rows must pass."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sync_assets.errors import BadRows, RepeatedKey
from sync_assets.model.manifest import Manifest, Role
from sync_assets.model.schema import CHANGE, ENTRY, EXTRACTION_ID, Column, TableSchema
from sync_assets.warehouse.executor import Executor, Row
from sync_assets.warehouse.sql import column_list, column_sql, literal, quote, same, staged_type, type_sql
from sync_assets.warehouse.work import Work

SAMPLES = 5
_RANGED = ("int16", "int32", "int64", "decimal", "date", "timestamp", "timestamptz")
_WAY_OUT = 'Correct `key` in sync.yaml or the rows at the source, then run the table with bulk_mode: "full".'


@dataclass(frozen=True)
class Staged:
    table: str
    schema: TableSchema
    role: Role
    manifests: Sequence[Manifest]
    key_range: Mapping[str, str] = field(default_factory=dict)
    """For key columns, a `BETWEEN` that holds for every staged value. Redshift skips a target's blocks by it."""
    repeats: int = 0
    """How many rows one scan returned a second time."""

    @property
    def ordered(self) -> bool:
        return self.manifests[0].ordered


def copy_manifest(files: Iterable[tuple[str, int]]) -> bytes:
    """The file that tells COPY what to load. Without `mandatory`, COPY skips a missing file in silence."""
    entries = [{"url": url, "mandatory": True, "meta": {"content_length": size}} for url, size in files]
    return json.dumps({"entries": entries}).encode()


def create_for(work: Work, columns: Iterable[Column]) -> str:
    types = {column.name: staged_type(column.type) for column in columns}
    spread_by = types.get(work.distkey or "")
    attributes = f" DISTKEY({quote(work.distkey or '')})" if spread_by and spread_by.kind != "binary" else ""
    return work.create(
        ", ".join(column_sql(name, type_) for name, type_ in types.items()), attributes=attributes
    )


def copy_sql(warehouse: Executor, table: str, manifest_url: str) -> str:
    role = warehouse.config.iam_role.get()
    role_sql = "default" if role.lower() == "default" else literal(role)
    return f"COPY {table} FROM {literal(manifest_url)} IAM_ROLE {role_sql} FORMAT AS PARQUET MANIFEST STATUPDATE OFF"


def copy(warehouse: Executor, table: str, manifest_url: str) -> None:
    warehouse.query(copy_sql(warehouse, table, manifest_url))


def check(warehouse: Executor, staged: Staged, label: str) -> Staged:
    """Check counts, lineage and keys, and give the same with its repeats and its key range.

    One statement settles the usual case, which is one entry whose key is a number or a time.
    """
    schema, first = staged.schema, staged.manifests[0]
    # Text has no range, since how it sorts need not agree with when it is equal.
    ranged = [name for name in schema.match if schema.column(name).type.kind in _RANGED]
    of_first = f"{quote(ENTRY.name)} = {first.number} AND {quote(EXTRACTION_ID.name)} = {literal(first.extraction_id)}"
    no_key = " OR ".join(f"{quote(c)} IS NULL" for c in schema.match) or "1 = 0"
    facts = [
        "COUNT(*)",
        *(f"SUM(CASE WHEN {condition} THEN 1 ELSE 0 END)" for condition in (of_first, no_key)),
        f"COUNT(DISTINCT {quote(ranged[0])})" if ranged and not staged.ordered else "0",
        *(f"CAST({end}({quote(name)}) AS VARCHAR(64))" for name in ranged for end in ("MIN", "MAX")),
    ]
    [(rows, rows_of_first, nulls, distinct, *ends)] = warehouse.query(
        f"SELECT {', '.join(facts)} FROM {staged.table}"
    )
    if len(staged.manifests) > 1 or not rows == rows_of_first == first.count(staged.role):
        _check_lineage(warehouse, staged, label)
    if nulls:
        raise BadRows(
            f"{label}: the key ({', '.join(schema.key)}) is NULL in {nulls:,} rows. Nothing was published. {_WAY_OUT}"
        )
    may_repeat = schema.match and not staged.ordered and distinct != rows
    # Deleted keys come from the target, whose columns may be wider.
    types = {column.name: type_sql(column.type) for column in first.columns(staged.role)}
    key_range = {
        name: f"BETWEEN CAST({literal(low)} AS {types[name]}) AND CAST({literal(high)} AS {types[name]})"
        for name, low, high in zip(ranged, ends[::2], ends[1::2], strict=True)
    }
    return replace(
        staged, repeats=_repeats(warehouse, staged, label) if may_repeat else 0, key_range=key_range
    )


def _check_lineage(warehouse: Executor, staged: Staged, label: str) -> None:
    lineage = column_list((ENTRY.name, EXTRACTION_ID.name))
    rows = warehouse.query(f"SELECT {lineage}, COUNT(*) FROM {staged.table} GROUP BY {lineage}")
    found = {(entry, extraction): count for entry, extraction, count in rows}
    promised = {(m.number, m.extraction_id): m.count(staged.role) for m in staged.manifests}
    for origin in (*promised, *found):
        if found.get(origin, 0) != promised.get(origin, 0):
            raise BadRows(
                f"{label}: COPY staged {found.get(origin, 0):,} rows of entry {origin[0]} (extraction {origin[1]}), "
                f"but the manifests promise {promised.get(origin, 0):,}. Nothing was published. `sync-assets replay` "
                'names a changed file; bulk_mode: "full" gets past it.'
            )


def keep_last_changes(warehouse: Executor, tables: Sequence[Staged]) -> None:
    """Drop each row and each deleted key that a later row of the same entry outdates.

    A row that was deleted afterwards stays, so that `deletes: mark` marks its last values.
    """
    change = quote(CHANGE.name)
    for rows in (staged for staged in tables if staged.ordered and staged.role == "rows"):
        identity, entries = (*rows.schema.match, ENTRY.name), {m.number for m in rows.manifests}
        columns = column_list(identity)
        last = f"SELECT {columns}, MAX({change}) AS {change} FROM {rows.table} GROUP BY {columns}"
        for staged in tables:
            if entries.intersection(manifest.number for manifest in staged.manifests):
                later = f"{last} HAVING COUNT(*) > 1" if staged is rows else last
                warehouse.query(
                    f"DELETE FROM {staged.table} USING ({later}) _l "
                    f"WHERE {same(identity, staged.table, '_l')} AND {staged.table}.{change} < _l.{change}"
                )


def _repeats(warehouse: Executor, staged: Staged, label: str) -> int:
    schema = staged.schema
    identity = (*schema.match, ENTRY.name)
    columns = column_list(identity)
    groups = f"(SELECT {columns}, COUNT(*) AS _n FROM {staged.table} GROUP BY {columns} HAVING COUNT(*) > 1)"
    repeats = int(warehouse.query(f"SELECT COALESCE(SUM(_n - 1), 0) FROM {groups} d")[0][0])
    # A scan sees a few moving rows twice. If most rows repeat, something in between has made their keys alike.
    implausible = 2 * repeats > sum(manifest.count(staged.role) for manifest in staged.manifests)
    if repeats and (implausible or not schema.key_enforced):
        samples = warehouse.query(
            f"SELECT DISTINCT {column_list(schema.key, 's')} FROM {staged.table} s "
            f"JOIN {groups} d ON {same(identity, 's', 'd')} LIMIT {SAMPLES}"
        )
        raise RepeatedKey(
            f"{label}: the key ({', '.join(schema.key)}) is not unique: {repeats:,} rows repeat one, such as "
            f"{'; '.join(format_key(schema.key, row) for row in samples)}. Nothing was published. {_WAY_OUT}"
        )
    return repeats


def inside(key_range: Mapping[str, str], table: str) -> str:
    """The condition that a table's key is in the range. It is empty for a range that holds every key."""
    return " AND ".join(f"{table}.{quote(name)} {between}" for name, between in key_range.items())


def format_key(columns: Iterable[str], row: Row) -> str:
    return ", ".join(
        f"{c}={v[:80]!r}" if isinstance(v, str) else f"{c}={v}" for c, v in zip(columns, row, strict=False)
    )
