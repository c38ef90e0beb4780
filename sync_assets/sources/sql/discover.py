"""Every table and view of a source, with what sync.yaml would need for it."""

import logging
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from sync_assets.errors import SyncError, TransientError
from sync_assets.model.bounds import Bounds
from sync_assets.model.names import MAX_NAME_BYTES, column_name, columns_named, listed_names, split_table_name
from sync_assets.run import Run
from sync_assets.settings import TableConfig
from sync_assets.settings.fitting import fitting_options
from sync_assets.sources.opening import open_source
from sync_assets.sources.patterns import matching_tables
from sync_assets.sources.proposals import Proposal, Proposals
from sync_assets.sources.sql.catalog import Catalogued, Relation, SourceColumn
from sync_assets.sources.sql.cursors import likely_cursors
from sync_assets.sources.sql.database import Database
from sync_assets.sources.sql.faults import MissingGrant
from sync_assets.sources.sql.layout import lay_out, matching_relations, room_for_columns
from sync_assets.sources.sql.settings import SqlSourceConfig, SqlTable
from sync_assets.sources.sql.slices import Slice
from sync_assets.sources.sql.source import SqlSource


@dataclass
class Discovered:
    listed_as: str
    options: dict[str, Any] = field(default_factory=dict)
    """What the table must set for itself, on top of the source's `defaults`."""
    key: tuple[str, ...] = ()
    cursor: str | None = None
    """The time column that `defaults` names, or whose name says that it is stamped on every change."""
    why_not_incremental: str | None = None
    """None if the table can use `strategy: window` with this key and cursor."""
    remarks: list[str] = field(default_factory=list)
    why_left_out: str | None = None
    """Set if a run would fail on it."""
    is_partition: bool = False
    is_listed: bool = False
    """Set if it was not tried, because sync.yaml lists it."""


def propose(name: str, config: SqlSourceConfig, patterns: Sequence[str], only_new: bool) -> Proposals:
    proposals, found = Proposals(), discover(name, config, patterns, only_new)
    for table in found:
        if table.is_listed:
            proposals.already_listed.append(table.listed_as)
        elif table.why_left_out:
            proposals.left_out.append(f"{table.listed_as}: {table.why_left_out}")
        elif not table.is_partition:
            why = table.why_not_incremental
            first = f"not incremental: {why}" if why else f"key: {', '.join(table.key)}"
            proposals.tables.append(Proposal(table.listed_as, table.options, [first, *table.remarks]))
    if partitions := sum(table.is_partition for table in found):
        proposals.left_out.append(
            f"partitions and inheriting tables ({partitions:,}), whose parents return their rows"
        )
    return proposals


def discover(
    name: str, source: SqlSourceConfig, patterns: Sequence[str] = (), only_new: bool = False
) -> list[Discovered]:
    with closing(Database(name, source)) as database, database.session() as query:
        relations = database.dialect.relations(query)
        columns = database.dialect.columns(query)
        indexes = database.dialect.indexes(query)
    in_order = sorted(relations, key=lambda r: (r.schema.casefold(), r.name.casefold(), str(r)))
    by_name = {f"{_written(r.schema)}.{_written(r.name)}": r for r in in_order}
    listed = _listed_relations(source, relations) if only_new else set()
    found = []
    for listed_as in matching_tables(name, patterns, list(by_name)):
        relation = by_name[listed_as]
        table = Catalogued(relation, tuple(columns.get(relation.id, ())), tuple(indexes.get(relation.id, ())))
        if relation in listed:
            found.append(Discovered(listed_as, is_listed=True))
        elif relation.is_partition:
            found.append(Discovered(listed_as, is_partition=True))
        else:
            found.append(_Chooser(name, source, listed_as, table).make())
    return found


def _listed_relations(source: SqlSourceConfig, relations: list[Relation]) -> set[Relation]:
    """The relations that sync.yaml lists, found as a run finds them."""
    listed = set()
    for listed_as in source.tables:
        # With a `target` of its own, a table loads from sync.yaml whatever its name is.
        with suppress(ValueError):
            listed.update(matching_relations(*split_table_name(listed_as), relations))
    return listed


class _Chooser:
    """Chooses one table's options, and tries them as a run would. It syncs nothing that `defaults` keeps out."""

    def __init__(self, source_name: str, source: SqlSourceConfig, listed_as: str, table: Catalogued) -> None:
        self._source_name, self._source, self._table = source_name, source, table
        self._found = Discovered(listed_as)
        self._defaults = SqlTable.model_validate({**(source.defaults or {}), "strategy": "snapshot"})
        self._by_name = {c.name: c for c in table.columns}

    def make(self) -> Discovered:
        found = self._found
        try:
            self._choose()
            self._try()
        except SyncError as error:
            # A view or a foreign table may lead to another server, whose faults are its own.
            if isinstance(error, TransientError) and self._table.relation.kind == "table":
                raise
            found.why_left_out = error.explanation
        return found

    def _choose(self) -> None:
        by_default = self._named(self._defaults.exclude)
        everywhere = self._source.excluded(self._by_name)
        allowed = [c for c in self._table.columns if c not in by_default and c.name not in everywhere]
        usable = self._nameable(allowed)
        key, cursor = self._choose_key(usable), self._choose_cursor(usable)
        self._choose_strategy(key, cursor)

        needed = {*key, *filter(None, [cursor])}
        listed = self._choose_columns()
        wanted = [c for c in allowed if c in listed or c in needed]
        kept = [c for c in wanted if c in usable]
        if clashing := [c.name for c in wanted if c not in usable]:
            self._found.remarks.append(
                f"no Redshift name of its own for {', '.join(clashing)}: a view can rename"
            )
        if (excess := len(kept) - room_for_columns(key)) > 0:
            last = [c for c in kept if c not in needed][-excess:]
            kept = [c for c in kept if c not in last]
            self._found.remarks.append("too many columns for Redshift, so the last are left out")
        dropped = set(wanted) - set(kept)
        if dropped or not self._is_exact(self._defaults.exclude, optional=True):
            # The table's own list replaces the default, so it repeats it.
            self._found.options["exclude"] = [
                c.name for c in self._table.columns if c in {*dropped, *by_default}
            ]

    def _nameable(self, columns: Sequence[SourceColumn]) -> list[SourceColumn]:
        """Of columns that share a target name, the key's is kept, else the one that is spelled like it."""
        key = self._table.natural_key
        owners: dict[str, SourceColumn] = {}
        for column in sorted(columns, key=lambda c: (c.name not in key, *_unlikeness(c.name))):
            name = column_name(column.name)
            if 0 < len(name.encode()) <= MAX_NAME_BYTES:
                owners.setdefault(name, column)
        kept = {column.name for column in owners.values()}
        return [column for column in columns if column.name in kept]

    def _choose_key(self, usable: Sequence[SourceColumn]) -> list[SourceColumn]:
        natural = [self._by_name[name] for name in self._table.natural_key]
        key = natural if set(usable).issuperset(natural) else []
        if not self._defaults.key:
            return key
        default = self._named(self._defaults.key)
        fits = self._is_exact(self._defaults.key) and set(usable).issuperset(default)
        if fits and (not key or self._table.enforces(tuple(c.name for c in default))):
            return default
        self._found.options["key"] = [c.name for c in key]
        return key

    def _choose_cursor(self, usable: Sequence[SourceColumn]) -> SourceColumn | None:
        likely = likely_cursors(self._table.relation.name, usable)
        named = columns_named(self._defaults.cursor, self._by_name) if self._defaults.cursor else []
        default = [c for c in usable if c.tick and [c.name] == named]
        candidates = list(dict.fromkeys(default + likely))
        if len(candidates) > 1:
            others = " or ".join(c.name for c in candidates[1:])
            self._found.remarks.append(
                f"unsure of the cursor: check that it is {candidates[0].name}, not {others}"
            )
        return candidates[0] if candidates else None

    def _choose_strategy(self, key: Sequence[SourceColumn], cursor: SourceColumn | None) -> None:
        found, table = self._found, self._table
        found.key, found.cursor = tuple(c.name for c in key), cursor.name if cursor else None
        reasons = []
        if not key and table.natural_key:
            reasons.append("a column of its key is left out (set `key` if others identify a row)")
        elif not key:
            lacks = "a view declares no key" if table.relation.kind == "view" else "no key"
            reasons.append(f"{lacks} (set `key` if some columns identify a row)")
        if not cursor:
            reasons += _why_no_cursor(table)
        if (self._source.defaults or {}).get("strategy") == "snapshot" and cursor and not reasons:
            reasons.append(f"`defaults` says so (`strategy: window` with `cursor: {cursor.name}` would work)")
        found.why_not_incremental = "; ".join(reasons) or None
        first: dict[str, Any] = {"strategy": "snapshot"} if reasons else {"cursor": found.cursor}
        found.options = first | found.options
        if cursor and cursor.nullable and not reasons:
            found.remarks.append("the cursor may be NULL, and no window holds such a row")

    def _choose_columns(self) -> Sequence[SourceColumn]:
        if not self._defaults.columns:
            return self._table.columns
        listed = self._named(self._defaults.columns)
        if not listed:
            raise SyncError("it has none of the `columns` under `defaults`.")
        if not self._is_exact(self._defaults.columns):
            self._found.options["columns"] = [c.name for c in listed]
        return listed

    def _try(self) -> None:
        options = SqlTable.model_validate(
            {**(self._source.defaults or {}), **self._found.options, "slices": 1}
        )
        name = self._found.listed_as
        config = TableConfig(self._source_name, name, name, self._source, options)
        layout = lay_out(str(config), self._table, config)
        self._found.options |= fitting_options(self._defaults, layout.schema)
        slices = self._defaults.slices
        if isinstance(slices, tuple) or (slices > 1 and not (layout.key and layout.key[0].as_text)):
            self._found.options["slices"] = 1
        source = open_source(config, Run(logging.getLogger(__name__)))
        assert isinstance(source, SqlSource)
        with source:
            try:
                list(source.first_row(Slice()))
            except MissingGrant as error:
                fixes = " ".join(finding.fix or "" for finding in source.diagnose() if finding.fatal)
                raise SyncError(f"this user may not read it, or not every column. {fixes}") from error
            source.check_key(Bounds())
            self._found.remarks += [
                f"{r.kind.replace('_', ' ')} on {r.on} shows this user less than the source holds"
                for r in source.restrictions()
            ]

    def _named(self, entries: Sequence[str]) -> list[SourceColumn]:
        names = listed_names(entries, self._by_name)
        return [self._by_name[found] for name in names for found in columns_named(name, self._by_name)]

    def _is_exact(self, entries: Sequence[str], optional: bool = False) -> bool:
        """Whether each name means one column; with `optional`, at most one."""
        counts = {len(columns_named(name, self._by_name)) for name in listed_names(entries, self._by_name)}
        return counts <= ({0, 1} if optional else {1})


def _unlikeness(source_name: str) -> tuple[bool, bool]:
    """How far a column's name is from its target name, for sorting."""
    name = column_name(source_name)
    return source_name.lower() != name, source_name != name


def _why_no_cursor(table: Catalogued) -> list[str]:
    reasons = ["no time column"]
    if times := ", ".join(c.name for c in table.columns if c.tick):
        reasons = [
            f"unsure whether a time column is stamped on every change (set `cursor` if one is: {times})"
        ]
    return reasons + [
        f"{c.name} is a rowversion, which is no time cursor" for c in table.columns if c.is_rowversion
    ]


def _written(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else f"[{name.replace(']', ']]')}]"
