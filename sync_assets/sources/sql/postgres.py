"""All SQL that is particular to PostgreSQL."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sync_assets.model.schema import MAX_DECIMAL_DIGITS, Kind, Tick
from sync_assets.model.window import BEST_EFFORT_OVERLAP, OpenTransaction, SourceClock
from sync_assets.sources.base import Finding
from sync_assets.sources.sql.catalog import Expression, Index, Relation, RelationKind, SourceColumn
from sync_assets.sources.sql.dialect import (
    APPLICATION_NAME,
    TWIN_END,
    Dialect,
    Query,
    binary,
    fixed,
    group_indexes,
    text,
)
from sync_assets.sources.sql.statement import Param, Sql

_FIXED: dict[str, tuple[Kind, str]] = {
    "bool": ("bool", "{}"),
    "int2": ("int16", "{}"),
    "int4": ("int32", "{}"),
    "int8": ("int64", "{}"),
    "oid": ("int64", "CAST({} AS bigint)"),
    "float4": ("float32", "{}"),
    "float8": ("float64", "{}"),
    "date": ("date", "{}"),
    "time": ("time", "to_char({}, 'HH24:MI:SS.US')"),
    "timestamp": ("timestamp", "{}"),
    # Setting the session's zone to UTC instead would change what views and `where` mean.
    "timestamptz": ("timestamptz", "({} AT TIME ZONE INTERVAL '0')"),
}
_TEXT_BYTES = {
    "uuid": 36, "name": 63, "char": 4, "inet": 49, "cidr": 49, "macaddr": 17, "macaddr8": 23,
    "timetz": 24, "interval": 100, "pg_lsn": 17,
}  # fmt: skip
"""Types that arrive as their text and have a longest one. Every other type is text of any length."""
_ENUM_BYTES = 63
_ONE_SPELLING = {"uuid", "macaddr", "macaddr8", "pg_lsn"}
_TICKS: dict[str, Tick] = {"date": "day", "timestamp": "second", "timestamptz": "second"}
_KINDS: dict[str, RelationKind] = {
    "r": "table", "p": "table", "v": "view", "m": "materialized view", "f": "foreign table",
}  # fmt: skip
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_BEGIN = """BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL statement_timeout = {milliseconds}; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = hex; SET LOCAL cursor_tuple_fraction = 1"""

_LISTED = """c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND n.nspname <> 'information_schema' AND left(n.nspname, 3) <> 'pg_'"""

_RELATIONS = f"""
SELECT c.oid::bigint, n.nspname::text, c.relname::text, c.relkind::text,
  array_position(current_schemas(false), n.nspname),
  EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)::int
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE {_LISTED}"""

# A domain may rest on another domain.
_COLUMNS = f"""
WITH RECURSIVE col AS (
  SELECT a.attrelid, a.attnum, a.attname, a.attnotnull, a.attcollation, a.atttypid AS type_id,
    a.atttypmod AS modifier, format_type(a.atttypid, a.atttypmod) AS declared
  FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE a.attnum > 0 AND NOT a.attisdropped AND {_LISTED}{{only}}
  UNION ALL
  SELECT attrelid, attnum, attname, attnotnull, attcollation, t.typbasetype, t.typtypmod, declared
  FROM col JOIN pg_type t ON t.oid = type_id AND t.typtype = 'd'
)
SELECT attrelid::bigint, attname::text, declared,
  CASE WHEN t.typtype = 'e' THEN 'enum'
    WHEN t.typnamespace = 'pg_catalog'::regnamespace OR t.typname = 'citext' THEN t.typname::text
    ELSE 'other' END,
  format_type(t.oid, -1), modifier, attnotnull::int, coalesce(NOT o.collisdeterministic, false)::int
FROM col JOIN pg_type t ON t.oid = type_id AND t.typtype <> 'd'
LEFT JOIN pg_collation o ON o.oid = attcollation
ORDER BY attrelid, attnum"""

# A query of a parent table also reads the children that inherit from it, which its indexes do not cover.
_INDEXES = f"""
SELECT i.indrelid::bigint, i.indexrelid::bigint, i.indisprimary::int,
  (i.indisunique AND i.indpred IS NULL AND NOT (c.relkind = 'r' AND c.relhassubclass))::int, a.attname::text
FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL unnest(i.indkey) WITH ORDINALITY AS k(attnum, place)
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
WHERE i.indisvalid AND i.indexprs IS NULL AND k.place <= i.indnkeyatts AND {_LISTED}{{only}}
ORDER BY 1, 2, k.place"""

_NOW = """
SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, extract(timezone FROM now())::int,
  pg_is_in_recovery()::int, pg_has_role('pg_read_all_stats', 'USAGE')::int,
  current_setting('track_activities')::bool::int, quote_ident(current_user),
  EXISTS (SELECT FROM pg_subscription_rel)::int"""

# A transaction that has written nothing yet counts: whatever it writes later, now() stamps with its start.
_OLDEST_RUNNING = f"""
SELECT (extract(epoch FROM xact_start) * 1000000)::bigint,
  concat('pid ', pid, ', user ', usename, ', program ', coalesce(nullif(application_name, ''), 'unnamed'))
FROM pg_stat_activity
WHERE datname = current_database() AND xact_start IS NOT NULL AND pid <> pg_backend_pid()
  AND backend_type NOT IN ('autovacuum worker', 'parallel worker', 'walsender')
  AND NOT (backend_xid IS NULL AND application_name IN ('{APPLICATION_NAME}', 'pg_dump'))
  AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
ORDER BY xact_start LIMIT 1"""

_OLDEST_PREPARED = """
SELECT (extract(epoch FROM prepared) * 1000000)::bigint,
  concat('prepared transaction ', quote_literal(gid), ', user ', owner)
FROM pg_prepared_xacts WHERE database = current_database() ORDER BY prepared LIMIT 1"""

_ESTIMATE = """
WITH RECURSIVE family AS (
  SELECT {id}::oid AS id UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
)
SELECT sum(CASE WHEN c.reltuples > 0 THEN c.reltuples ELSE pg_stat_get_live_tuples(c.oid) END::bigint)::bigint
FROM family JOIN pg_class c ON c.oid = id WHERE c.relkind IN ('r', 'm')"""


class _Attribute(NamedTuple):
    name: str
    declared: str
    base: str
    base_sql: str
    modifier: int
    not_null: int
    loose_collation: int


class Postgres(Dialect):
    def __init__(self, *, values_as_text: bool) -> None:
        """`values_as_text` is for psqlODBC, which turns infinity into the year 9999 and drops BC."""
        from sqlalchemy.dialects.postgresql.base import PGDialect

        self._preparer = PGDialect(paramstyle="qmark").identifier_preparer  # type: ignore[no-untyped-call]
        self._values_as_text = values_as_text

    def quote(self, name: str) -> str:
        return self._preparer.quote_identifier(name)

    def begin(self, query: Query, timeout: timedelta | None) -> None:
        # Only SET LOCAL: behind PgBouncer, a session's settings would pass to other clients.
        query(
            _BEGIN.format(milliseconds=min(int(timeout.total_seconds() * 1000), 2**31 - 1) if timeout else 0)
        )

    def isolate(self, query: Query, relation: Relation) -> None:
        """Every statement of PostgreSQL does."""

    def end(self, query: Query) -> None:
        query("ROLLBACK")

    def relations(self, query: Query, name: str | None = None) -> list[Relation]:
        only = Sql(" AND c.relname = CAST(", Param(name), " AS name)") if name else ""
        return [
            Relation(id_, schema, table, _KINDS[kind], rank, bool(inherits))
            for id_, schema, table, kind, rank, inherits in query(Sql(_RELATIONS, only))
        ]

    def columns(self, query: Query, relation: Relation | None = None) -> dict[int, list[SourceColumn]]:
        found = defaultdict(list)
        for relation_id, *attribute in query(_COLUMNS.format(only=_only(relation))):
            found[relation_id].append(self._column(_Attribute(*attribute)))
        return found

    def indexes(self, query: Query, relation: Relation | None = None) -> dict[int, list[Index]]:
        return group_indexes(query(_INDEXES.format(only=_only(relation))))

    def _column(self, attribute: _Attribute) -> SourceColumn:
        quoted = self.quote(attribute.name)
        value = _value(attribute, quoted)
        twin = _twin(attribute, quoted, value)
        if self._values_as_text and value.type.kind not in (
            "text",
            "binary",
            "time",
            "int16",
            "int32",
            "int64",
        ):
            value = Expression(f"CAST({value.sql} AS text)", value.type, value.max_bytes)
        elif self._values_as_text and value.type.kind == "text":
            # Unlike a cast, format() is the type's own output: it keeps the blanks of a char(n).
            value = text(
                f"CASE WHEN num_nulls({quoted}) = 0 THEN format('%s', {quoted}) END", value.max_bytes
            )
        return SourceColumn(
            name=attribute.name,
            quoted=quoted,
            declared=attribute.declared,
            nullable=not attribute.not_null,
            value=value,
            cast=("CAST(", f" AS {attribute.base_sql})"),
            as_text=f"CAST({quoted} AS text)",
            twin=twin,
            tick=_TICKS.get(attribute.base),
        )

    def clock(self, query: Query, server_zone: ZoneInfo) -> SourceClock:
        [(now, offset, standby, granted, tracked, user, subscribes)] = query(_NOW)
        # In this order, a transaction that is prepared meanwhile is seen at least once.
        running = [(_instant(at), who) for at, who in query(_OLDEST_RUNNING)]
        # PostgreSQL forgets when a prepared transaction began, and its stamps are older than the PREPARE.
        prepared = [(_instant(at) - BEST_EFFORT_OVERLAP, who) for at, who in query(_OLDEST_PREPARED)]
        oldest = min(running + prepared, default=None)
        blind_reason = None
        if standby:
            blind_reason = "the server is a standby, whose data lags its clock; read the primary to be exact"
        elif subscribes:
            blind_reason = "the database subscribes to another, so its data lags its clock; read that one"
        elif not granted:
            blind_reason = f"other users' transactions are hidden; run GRANT pg_read_all_stats TO {user}"
        elif not tracked:
            blind_reason = "the server does not record transactions' starts; set track_activities = on"
        return SourceClock(
            now=_instant(now),
            utc_offset=timedelta(seconds=offset),
            oldest_open=OpenTransaction(started_at=oldest[0], description=oldest[1]) if oldest else None,
            blind_reason=blind_reason,
        )

    def estimated_rows(self, query: Query, relation: Relation) -> int | None:
        rows: int | None = query(_ESTIMATE.format(id=relation.id))[0][0]
        return rows

    def sample(self, percent: float) -> str:
        return f" TABLESAMPLE SYSTEM ({percent:.6f})"

    def count(self) -> str:
        return "count"

    def server_findings(self, query: Query, subject: str) -> list[Finding]:
        [(version, database, user)] = query(
            "SELECT current_setting('server_version'), current_database()::text, current_user::text"
        )
        return [
            Finding(f"{subject} connection", f"PostgreSQL {version}, database {database}, user {user}"),
            Finding(f"{subject} isolation", "each read sees one snapshot"),
        ]

    def table_findings(self, query: Query, subject: str, relation: Relation) -> list[Finding]:
        if not query(f"SELECT row_security_active({relation.id}::oid)::int")[0][0]:
            return []
        return [
            Finding(
                f"{subject} row security",
                f"policies on {relation} decide which rows this user sees, and only those are synced",
                "If every row is wanted, give the user BYPASSRLS.",
            )
        ]

    def grant_select(self, query: Query, relation: Relation) -> str:
        user = query("SELECT quote_ident(current_user)")[0][0]
        return (
            f"GRANT USAGE ON SCHEMA {self.quote(relation.schema)} TO {user}; "
            f"GRANT SELECT ON {self.qualified(relation)} TO {user};"
        )

    def create_index(self, relation: Relation, column: SourceColumn) -> str:
        return f"CREATE INDEX CONCURRENTLY ON {self.qualified(relation)} ({column.quoted});"


def copy_as_csv(select: Sql) -> Sql:
    return Sql("COPY (", select, "\n) TO STDOUT (FORMAT csv)")


def declare_cursor(select: Sql) -> Sql:
    return Sql("DECLARE sync_assets NO SCROLL CURSOR FOR ", select)


def fetch(rows: int) -> str:
    return f"FETCH {rows} FROM sync_assets"


def _only(relation: Relation | None) -> str:
    return f" AND c.oid = {relation.id}" if relation else ""


def _instant(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def _value(attribute: _Attribute, column: str) -> Expression:
    base, modifier = attribute.base, attribute.modifier
    if base in _FIXED:
        kind, template = _FIXED[base]
        return fixed(template.format(column), kind)
    if base == "numeric" and modifier >= 0:
        # The scale is an 11-bit signed number: it may be negative, or exceed the precision.
        precision, scale = (modifier - 4) >> 16, (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400
        digits, scale = max(precision - min(scale, 0), scale), max(scale, 0)
        # Redshift's largest scale is one less than its largest precision.
        if digits <= MAX_DECIMAL_DIGITS and scale < MAX_DECIMAL_DIGITS:
            return fixed(column, "decimal", digits, scale)
        return text(column, digits + len("-0."))
    if base == "money":
        # lc_monetary decides how many of its 19 digits are a fraction.
        return fixed(f"CAST({column} AS numeric)", "decimal", 23, 4)
    if base == "bytea":
        return binary(f"encode({column}, 'hex')", None)
    if base in ("varchar", "bpchar") and modifier >= 0:
        return text(column, 4 * (modifier - 4))
    if base in ("bit", "varbit") and modifier >= 0:
        return text(column, modifier)
    return text(column, _ENUM_BYTES if base == "enum" else _TEXT_BYTES.get(base))


def _twin(attribute: _Attribute, column: str, value: Expression) -> Expression | None:
    if value.type.kind != "text" or attribute.base in _ONE_SPELLING:
        return None
    spelling = f"CAST({column} AS text)"
    if attribute.base == "numeric":
        spelling = f"CAST(trim_scale({column}) AS text)"
    elif attribute.base == "interval":
        spelling = f"CAST(justify_interval({column}) AS text)"
    elif attribute.base == "citext":
        # This is how citext defines its `=`, which is not on the search path of every session.
        spelling = f'lower({spelling} COLLATE "default")'
    elif attribute.loose_collation:
        spelling = _fold(spelling)
    # Lower case can be half as long again in UTF-8.
    folded = attribute.loose_collation and value.max_bytes
    size = value.max_bytes and value.max_bytes * (2 if folded else 1) + len(TWIN_END)
    return text(f"{spelling} || '{TWIN_END}'", size)


def _fold(key: str) -> str:
    """The plainest spelling that the key's own collation finds equal to it."""

    def unaccented(value: str) -> str:
        marks = "'[' || chr(768) || '-' || chr(879) || ']'"
        return f"""regexp_replace(normalize({value}, NFD) COLLATE "C", {marks}, '', 'g')"""

    lower = f"lower({key})"
    spellings = (unaccented(lower), lower, unaccented(key), key)
    # Leaving a subquery makes a collation implicit, and an implicit default yields to the column's.
    folds = [f'(SELECT normalize({spelling}, NFC) COLLATE "default")' for spelling in spellings]
    return "CASE " + " ".join(f"WHEN {key} = {fold} THEN {fold}" for fold in folds) + f" ELSE {key} END"
