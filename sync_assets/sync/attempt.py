"""One attempt at applying landed entries to the targets, in one transaction."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from sync_assets.errors import Damaged, SyncError
from sync_assets.landing.store import in_parallel
from sync_assets.model.evolution import merged
from sync_assets.model.identity import KeySignature
from sync_assets.model.manifest import Manifest
from sync_assets.model.schema import Column, TableSchema
from sync_assets.sources.sql.settings import SqlTable
from sync_assets.sync.backlog import Backlog, published_entry
from sync_assets.sync.publication import Publication
from sync_assets.sync.stage import Restage, stage
from sync_assets.sync.task import Task
from sync_assets.warehouse import layout, ledger, position, shape, staging
from sync_assets.warehouse.catalog import Relation, State, relations
from sync_assets.warehouse.drift import Drift, still_holds
from sync_assets.warehouse.merge import Effect, Merge, tidying
from sync_assets.warehouse.position import ANY_PLACE, Contents, Position, label
from sync_assets.warehouse.work import Work


def publication_id(attempt: str) -> str:
    return attempt.removeprefix("load_")


@dataclass(frozen=True)
class _Change:
    at: Position
    oids: str
    contents: Contents
    ddl: Sequence[str] = ()
    statements: Sequence[tuple[Effect | None, str]] = ()
    repeats: int = 0


class Attempt:
    def __init__(
        self, task: Task, state: State, drift: Drift, backlog: Backlog, attempt: str, restage: Restage | None
    ) -> None:
        self.task, self.state, self.drift, self.backlog, self.restage = task, state, drift, backlog, restage
        self.work = Work(task.warehouse, task.place, attempt)
        self.scratch = task.log.staging / attempt
        self.replaces = bool(backlog.apply) and backlog.apply[0].replaces

    def run(self) -> Publication:
        task, entries, reached = self.task, self.backlog.apply, self.backlog.reaches
        if self.backlog.rebuilds:
            task.logger.warning(
                f"{task.table}: the target {self.backlog.rebuilds}, so it is rebuilt from S3."
            )
        manifests = in_parallel(task.log.manifest, entries)
        with self._cleaning_up(), ExitStack() as keys:
            if manifests:
                change = self._change(manifests, keys)
            else:
                change = _Change(self.state.position, self.state.oids, self.state.position.contents)
            recount = self.backlog.moves_rows or self.drift.row_counts is None
            moved = Position(
                reached.number,
                reached.extraction_id,
                reached.started_at,
                change.oids,
                change.at.revision + 1,
                self.drift.row_counts,
                self._with_drift(change.contents, recount),
            )
            opening = [position.lock(task.place), position.still_at(task.place, change.at)]
            # The new count would otherwise hide what a hand has done since the last.
            if recount and self.drift.row_counts and not self.replaces:
                opening.append(still_holds(task.place, self.drift.row_counts))
            opening += change.ddl
            closing = [
                ledger.record(self.work, self._ledger_rows()),
                *position.move(task.place, moved, recount=recount),
            ]
            counts = task.warehouse.transaction([*opening, *(sql for _, sql in change.statements), *closing])
        touched: Counter[Effect | None] = Counter()
        for (effect, _), count in zip(change.statements, counts[len(opening) :], strict=False):
            touched[effect] += count
        return Publication(
            position=reached.number,
            entries=range(entries[0].number, entries[-1].number + 1) if entries else range(0),
            inserted=max(touched["written"] - touched["overwritten"], 0),
            updated=min(touched["overwritten"], touched["written"]),
            deleted=touched["deleted"],
            replaced=touched["cleared"],
            repeats=change.repeats,
            rebuilt=bool(self.backlog.rebuilds),
            surplus=moved.contents.surplus,
            reached=manifests[-1] if manifests else None,
        )

    def _with_drift(self, contents: Contents, recount: bool) -> Contents:
        left = Drift() if self.replaces else self.drift
        counted_at = (
            self.task.now() if recount or self.drift.counted else self.state.position.contents.counted_at
        )
        return contents.model_copy(
            update={"missing": left.missing, "surplus": left.surplus, "counted_at": counted_at}
        )

    def _change(self, manifests: list[Manifest], keys: ExitStack) -> _Change:
        task, state, place = self.task, self.state, self.task.place
        schema = self._schema(manifests)
        targets = place.targets(schema, marks=any(m.deletes == "mark" for m in manifests))
        changes = [
            shape.needed_change(task.warehouse, place, name, held, targets[name], self.replaces)
            for name, held in state.targets.items()
            if held
        ]
        staged = list(stage(task.log, self.work, manifests, self.restage))
        repeats = sum(staging.check(task.warehouse, s, str(task.table)) for s in staged)
        changes = [
            shape.with_demands(task.warehouse, place, held, change, staged)
            for held, change in zip(filter(None, state.targets.values()), changes, strict=True)
        ]

        at, oids, ddl = state.position, [], []
        for name, held in state.targets.items():
            oid, appear = (held.oid, None) if held else shape.create_aside(self.work, name, targets[name])
            oids.append(str(oid))
            ddl += [appear] if appear else []
        for change in changes:
            at = shape.extend(task.warehouse, place, change, at)
            keys.enter_context(layout.released(task.warehouse, place, change.target, set(change.retype)))
            ddl += shape.retyping(place, change)
        merge = Merge(
            place,
            schema,
            staged,
            manifests[0] if self.replaces else None,
            reaches=self.backlog.reaches.number,
            marks_absent=not any(c.retype for c in changes) and self._keeps_absent_rows(manifests[0]),
            one_row_per_key=not repeats and sum(m.count() > 0 for m in manifests) == 1,
        )
        statements: list[tuple[Effect | None, str]] = []
        for name, columns in targets.items():
            counted = name == task.table.name
            statements += [
                (effect if counted else None, sql) for effect, sql in merge.statements(name, columns)
            ]
            held = state.targets[name]
            if held and merge.marks_absent and (self.backlog.rebuilds or self.drift.surplus):
                every = dict.fromkeys([*held.columns, *(c.name for c in columns)])
                statements += [(None, sql) for sql in tidying(place, name, every, schema.match)]
        contents = Contents(
            columns=self._numbers(targets, changes, manifests[-1]), key=manifests[-1].key_signature
        )
        return _Change(at, ",".join(oids), contents, ddl, statements, repeats)

    def _schema(self, manifests: list[Manifest]) -> TableSchema:
        """Every column of every entry, except those that sync.yaml has left out since it landed."""
        table, last = self.task.table, manifests[-1].table_schema
        needed, latest = {*last.key, *last.match, last.cursor}, {c.name for c in last.columns}
        target = self.state.targets[table.name]
        lists_columns = isinstance(table.options, SqlTable) and bool(table.options.columns)

        def is_left_out(column: Column) -> bool:
            if column.name in latest:
                # A name that only seems to fit may be that of a second column, which the reading did leave out.
                return column.name not in needed and table.excludes(column.source_name, surely=True)
            is_held = target is not None and column.name in target.columns
            return table.excludes(column.source_name) or (lists_columns and not is_held)

        versions = (
            [c for c in version if not is_left_out(c)]
            for version in dict.fromkeys(m.table_schema.columns for m in manifests)
        )
        return last.model_copy(update={"columns": merged(str(table), versions)})

    def _keeps_absent_rows(self, first: Manifest) -> bool:
        """Under another key no old row would be found again, and every one would stay as deleted."""
        if not self.replaces or first.deletes != "mark":
            return False
        held = self.state.position.contents.key or self._key_in_log()
        return held is None or (
            held.matches(first.key_signature) and not held.rounded_in(first.key_signature)
        )

    def _key_in_log(self) -> KeySignature | None:
        """A position of format 1 does not record the key."""
        with suppress(Damaged):
            if entry := published_entry(self.task, self.state.position):
                return self.task.log.manifest(entry).key_signature
        return None

    def _numbers(
        self, targets: Mapping[str, Sequence[Column]], changes: Sequence[shape.Change], last: Manifest
    ) -> dict[str, dict[str, int]]:
        """The catalog's numbers of the columns that are still synced. A user may drop any other."""
        held: Mapping[str, Relation | None] = self.state.targets
        if any(change.add or change.widen for change in changes):
            held = relations(self.task.warehouse, self.task.place) or {}
        retyped = {change.target: change.retype for change in changes}
        synced = {c.name for c in last.table_schema.columns}
        found = {}
        for name, columns in targets.items():
            target = held.get(name)
            numbers = target.numbers if target else {c.name: n for n, c in enumerate(columns, 1)}
            found[name] = {
                label(c.name): ANY_PLACE
                if c.name in retyped.get(name, ())
                else numbers.get(c.name, ANY_PLACE)
                for c in columns
                if c.name in synced or c.name.startswith("_")
            }
        return found

    def _ledger_rows(self) -> list[ledger.LedgerRow]:
        task, now = self.task, self.task.now()
        rows = []
        for number, action, entry in self.backlog.record:
            row = ledger.LedgerRow(
                task.table.name, number, action, publication_id(self.work.attempt), task.run_id, now
            )
            if entry:
                row = replace(
                    row,
                    extraction_id=entry.extraction_id,
                    mode=entry.mode,
                    watermark=task.log.files(entry).url(),
                    window_start=entry.window.start,
                    window_end=entry.window.end,
                    complete_until=entry.complete_until,
                    row_count=entry.rows,
                )
            rows.append(row)
        return rows

    @contextmanager
    def _cleaning_up(self) -> Iterator[None]:
        """Attempts that began before our commit expect the old position, so what they staged is dead too."""
        staging_area = self.task.log.staging
        earlier = [item.name for item in staging_area.list() if item.name.startswith("load_")]
        committed = False
        try:
            yield
            committed = True
        finally:
            loads = f"{self.task.place.work_prefix}load_"
            with suppress(SyncError):
                self.work.drop(
                    name for name in self.state.work_tables if committed and name.startswith(loads)
                )
            with suppress(SyncError):
                if self.work.tables or not committed:
                    self.scratch.clear()
                staging_area.delete(earlier if committed else [])
