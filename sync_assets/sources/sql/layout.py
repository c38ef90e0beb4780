"""A table's options in sync.yaml, applied to what the catalog says."""

from collections.abc import Iterable
from dataclasses import dataclass

from sync_assets.config import TableConfig
from sync_assets.config.tables import SqlTable
from sync_assets.errors import SyncError
from sync_assets.model.names import column_names, snake_case, suggest
from sync_assets.model.schema import DELETED_AT, LINEAGE, MAX_COLUMNS, Column, TableSchema, twin_name
from sync_assets.sources.sql.catalog import Catalogued, Expression, Relation, SourceColumn


@dataclass(frozen=True)
class Layout:
    table: Catalogued
    schema: TableSchema
    expressions: dict[str, Expression]
    """By target name."""
    key: tuple[SourceColumn, ...]
    cursor: SourceColumn | None


def matching(wanted: str, names: Iterable[str]) -> list[str]:
    """The name itself if it is there, else those that differ from it only in letter case."""
    alike = sorted({name for name in names if name.casefold() == wanted.casefold()})
    return [wanted] if wanted in alike else alike


def find_relation(subject: str, schema: str | None, name: str, known: list[Relation]) -> Relation | None:
    if schema is None:
        known = [r for r in known if r.search_rank is not None]
    else:
        known = [r for r in known if r.schema.casefold() == schema.casefold()]
    names = matching(name, (r.name for r in known))
    found = [r for r in known if r.name in names]
    if schema is None:
        nearest = min((r.search_rank or 0 for r in found), default=0)
        found = [r for r in found if r.search_rank == nearest]
    else:
        found = [r for r in found if r.schema == schema] or found
    if len(found) > 1:
        raise SyncError(
            f"{subject}: {' and '.join(map(str, found))} differ only in letter case. "
            "Write the name in sync.yaml exactly as the source has it."
        )
    return found[0] if found else None


def missing_relation(subject: str, listed_as: str, name: str, known: list[Relation]) -> SyncError:
    elsewhere = [str(r) for r in known if r.name.casefold() == name.casefold()]
    hint = f" Did you mean {elsewhere[0]}?" if elsewhere else suggest(listed_as, map(str, known))
    return SyncError(
        f"{subject}: the source has no table or view {listed_as} that this user can see.{hint} "
        "Check the URL's database and the SELECT grant; `sync-assets discover` lists what is there."
    )


def lay_out(subject: str, table: Catalogued, config: TableConfig) -> Layout:
    options = config.options
    assert isinstance(options, SqlTable)
    default = (config.source.defaults or {}).get("exclude", ())
    exclude_is_default = options.exclude == ((default,) if isinstance(default, str) else tuple(default or ()))

    def named(option: str, names: Iterable[str]) -> tuple[SourceColumn, ...]:
        return tuple(dict.fromkeys(_column(subject, table, option, name) for name in names))

    # A table need not have every column that `defaults` leaves out. In its own list, a miss is a typo.
    excluded = named(
        "exclude", (n for n in options.exclude if not exclude_is_default or _candidates(table, n))
    )
    listed = named("columns", options.columns) or table.columns
    key = named("key", options.key or table.natural_key)
    cursor = _cursor(subject, table, options)
    if options.strategy == "snapshot":
        kept = set(listed) - set(excluded)
        cursor = cursor if cursor in kept else None
        key = key if options.key or kept.issuperset(key) else ()
    elif not key:
        raise SyncError(
            f"{subject}: {table.relation} has no primary key, and no unique index on NOT NULL columns. "
            "Set `key` to the columns that identify a row, or use `strategy: snapshot`."
        )
    needed = dict.fromkeys(key, "part of the key") | ({cursor: "the cursor"} if cursor else {})
    for column in excluded:
        if column in needed:
            raise SyncError(
                f"{subject}: {column.name} is {needed[column]}, so it cannot be left out. "
                "Take it off `exclude`, or use `strategy: snapshot` without a `key`."
            )
    wanted = {*listed, *needed} - set(excluded)
    chosen = [c for c in table.columns if c in wanted]
    if not chosen:
        raise SyncError(f"{subject}: no column of {table.relation} is left. Check `columns` and `exclude`.")

    names = column_names(subject, (c.name for c in chosen))
    twins = {twin_name(i): c.twin for i, c in enumerate(key) if c.twin}
    columns = [
        Column(name=names[c.name], type=c.value.type, source_name=c.name, source_type=c.declared)
        for c in chosen
    ]
    columns += [Column(name=name, type=twin.type) for name, twin in twins.items()]
    room = MAX_COLUMNS - len(twins) - len((*LINEAGE, DELETED_AT))
    if len(chosen) > room:
        raise SyncError(
            f"{subject}: {len(chosen):,} columns are too many: Redshift allows {MAX_COLUMNS:,}, which leaves "
            f"{room:,} beside ours. Choose some with `columns` or `exclude`."
        )
    schema = TableSchema(
        columns=tuple(columns),
        key=tuple(names[c.name] for c in key),
        match=tuple(twin_name(i) if c.twin else names[c.name] for i, c in enumerate(key)),
        key_rules=tuple(c.key_rule for c in key),
        key_enforced=table.enforces(tuple(c.name for c in key)),
        cursor=names[cursor.name] if cursor else None,
        cursor_tick=cursor.tick if cursor and cursor.tick else "second",
        cursor_nullable=bool(cursor and cursor.nullable),
    )
    return Layout(table, schema, {names[c.name]: c.value for c in chosen} | twins, key, cursor)


def _candidates(table: Catalogued, name: str) -> list[SourceColumn]:
    names = matching(name, (c.name for c in table.columns))
    if not names and name[:1] + name[-1:] in ("[]", '""'):
        return _candidates(table, name[1:-1].replace(name[-1] * 2, name[-1]))
    return [c for c in table.columns if (c.name in names if names else snake_case(c.name) == name)]


def _column(subject: str, table: Catalogued, option: str, name: str) -> SourceColumn:
    found = _candidates(table, name)
    if len(found) > 1:
        raise SyncError(
            f"{subject}: {name} in `{option}` could be {' or '.join(c.name for c in found)}. "
            "Write it exactly as the source has it."
        )
    if found:
        return found[0]
    if option == "cursor":
        hint = _time_columns(table)
    else:
        names = [c.name for c in table.columns]
        hint = suggest(name, names) or f" Its columns are: {', '.join(names[:40])}."
    raise SyncError(f"{subject}: `{option}` names {name}, but {table.relation} has no such column.{hint}")


def _cursor(subject: str, table: Catalogued, options: SqlTable) -> SourceColumn | None:
    if not options.cursor:
        return None
    if options.strategy == "snapshot":
        return next((c for c in _candidates(table, options.cursor) if c.tick), None)
    cursor = _column(subject, table, "cursor", options.cursor)
    if cursor.tick is None:
        what = "a rowversion, which is a counter" if cursor.is_rowversion else cursor.declared
        raise SyncError(
            f"{subject}: the cursor {cursor.name} is {what}, not a date or a timestamp.{_time_columns(table)}"
        )
    return cursor


def _time_columns(table: Catalogued) -> str:
    if names := [c.name for c in table.columns if c.tick]:
        return f" Set `cursor` to one of: {', '.join(names)}; or use `strategy: snapshot`."
    return " No column of it holds a time, so use `strategy: snapshot`."
