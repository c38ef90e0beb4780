"""Publication: applying landed entries to the targets in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from sync_assets.errors import Damaged, SyncError, TransientError
from sync_assets.landing.store import Folder, in_parallel
from sync_assets.model.evolution import merged
from sync_assets.model.manifest import Entry, File, Manifest, Role
from sync_assets.model.schema import LINEAGE, TableSchema
from sync_assets.sync.backlog import Backlog, backlog
from sync_assets.sync.task import Task
from sync_assets.warehouse import layout, ledger, position, shape, staging
from sync_assets.warehouse.catalog import State, inspect, prepared
from sync_assets.warehouse.merge import Effect, Merge
from sync_assets.warehouse.position import Position
from sync_assets.warehouse.staging import Staged
from sync_assets.warehouse.work import Work, new_attempt

TRIES = 8
_ROLES: tuple[Role, ...] = ("rows", "deletes")

Restage = Callable[[Manifest, Folder], Sequence[File] | None]
"""May write an entry's rows afresh into a folder, to be loaded in place of its landed parts."""


@dataclass(frozen=True)
class Publication:
    position: int
    entries: range = range(0)
    """The entries that were applied: none if the targets were at the watermark already."""
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    replaced: int = 0
    """The rows that the target held before an entry replaced it."""
    repeats: int = 0
    rebuilt: bool = False
    reached: Manifest | None = None
    """The manifest of the last entry applied."""

    @property
    def moved_rows(self) -> bool:
        return any((self.inserted, self.updated, self.deleted, self.replaced, self.rebuilt))

    def __str__(self) -> str:
        if not self.entries:
            return f"no row changed, and the position is entry {self.position}"
        first, last = self.entries[0], self.entries[-1]
        counts = [f"{self.inserted:,} inserted", f"{self.updated:,} updated"]
        counts += [f"{self.deleted:,} deleted"] if self.deleted else []
        counts += [f"in place of {self.replaced:,} rows"] if self.replaced else []
        counts += [f"{self.repeats:,} dropped that the scan returned twice"] if self.repeats else []
        verb = "rebuilt the dropped or swapped target from" if self.rebuilt else "published"
        return f"{verb} {f'entry {last}' if first == last else f'entries {first} to {last}'}: {', '.join(counts)}"


def publish(task: Task, watermark: Entry) -> Publication:
    return carry_out(task, lambda state, attempt: backlog(task, state, watermark))


def carry_out(
    task: Task, decide: Callable[[State, str], Backlog | None], restage: Restage | None = None
) -> Publication:
    """Decide and apply, again if the position or the targets changed meanwhile."""
    for _ in range(TRIES):
        state = prepared(task.warehouse, task.place)
        if state.has_layout_note:
            layout.restore(task.warehouse, task.place)
        attempt = new_attempt("load", task.now())
        work = decide(state, attempt)
        if work is None:
            return Publication(state.position.entry)
        try:
            return _Attempt(task, state, work, attempt, restage).run()
        except SyncError:
            # A lost reply to COMMIT looks the same: the position has moved, and nothing is left to do.
            if inspect(task.warehouse, task.place) == state:
                raise
            task.logger.info(
                f"{task.table}: the position moved during this publication, so it is planned again."
            )
    raise TransientError(
        f"{task.table}: other runs moved the position during each of {TRIES} tries. Run again."
    )


def publication_id(attempt: str) -> str:
    return attempt.removeprefix("load_")


class _Attempt:
    def __init__(
        self, task: Task, state: State, backlog: Backlog, attempt: str, restage: Restage | None
    ) -> None:
        self.task, self.state, self.backlog, self.restage = task, state, backlog, restage
        self.work = Work(task.warehouse, task.place, attempt)
        self.scratch = task.log.staging / attempt

    def run(self) -> Publication:
        task, entries = self.task, self.backlog.apply
        manifests = in_parallel(task.log.manifest, entries)
        with self._tidying(), ExitStack() as keys:
            change = (
                self._change(manifests, keys) if manifests else _Change(self.state.position, self.state.oids)
            )
            reached = self.backlog.reaches
            moved = Position(
                reached.number, reached.extraction_id, reached.started_at, change.oids, change.at.revision + 1
            )
            opening = [position.lock(task.place), position.still_at(task.place, change.at), *change.ddl]
            closing = [ledger.record(self.work, self._ledger_rows()), *position.move(task.place, moved)]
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
            rebuilt=self.state.displaced,
            reached=manifests[-1] if manifests else None,
        )

    def _change(self, manifests: list[Manifest], keys: ExitStack) -> "_Change":
        task, state, place = self.task, self.state, self.task.place
        columns = merged(str(task.table), dict.fromkeys(m.table_schema.columns for m in manifests))
        schema = manifests[-1].table_schema.model_copy(update={"columns": columns})
        replacing = manifests[0] if self.backlog.apply[0].replaces else None
        targets = place.targets(schema, marks=any(m.deletes == "mark" for m in manifests))
        changes = [
            shape.needed_change(task.warehouse, place, name, held, targets[name], replacing is not None)
            for name, held in state.targets.items()
            if held
        ]
        staged = list(self._stage(manifests))
        repeats = sum(staging.check(task.warehouse, s, str(task.table)) for s in staged)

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
            replacing,
            marks_absent=manifests[0].deletes == "mark" and not any(c.retype for c in changes),
            one_row_per_key=not repeats and sum(m.count() > 0 for m in manifests) == 1,
        )
        statements = [
            (effect if name == task.table.name else None, sql)
            for name, held in targets.items()
            for effect, sql in merge.statements(name, held)
        ]
        return _Change(at, ",".join(oids), ddl, statements, repeats)

    def _stage(self, manifests: list[Manifest]) -> Iterator[Staged]:
        """One COPY for each schema among the entries."""
        groups: dict[tuple[Role, TableSchema, str], list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            for role in _ROLES:
                if manifest.count(role):
                    groups[role, manifest.table_schema, manifest.deletes if role == "deletes" else ""].append(
                        manifest
                    )
        for index, ((role, schema, _), group) in enumerate(groups.items()):
            files = [located for manifest in group for located in self._files(manifest, role)]
            self.scratch.put(
                f"{index}.manifest", staging.copy_manifest((at.url(f.name), f.size) for at, f in files)
            )
            table = staging.create_for(self.work, (*group[0].columns(role), *LINEAGE))
            try:
                staging.copy(self.task.warehouse, table, self.scratch.url(f"{index}.manifest"))
            except TransientError:
                raise
            except SyncError:
                self._name_lost_file(group, role)
                raise
            yield Staged(table, schema, role, group)

    def _files(self, manifest: Manifest, role: Role) -> list[tuple[Folder, File]]:
        fresh = self.restage(manifest, self.scratch) if self.restage and role == "rows" else None
        folder = self.task.log.files(manifest) if fresh is None else self.scratch
        return [(folder, file) for file in (manifest.of_role(role) if fresh is None else fresh)]

    def _name_lost_file(self, manifests: list[Manifest], role: Role) -> None:
        for manifest in manifests:
            folder = self.task.log.files(manifest)
            sizes = {item.name: item.size for item in folder.list()}
            for file in manifest.of_role(role):
                if sizes.get(file.name) != file.size:
                    raise Damaged(
                        f"{self.task.table} cannot be published from S3: {folder.url(file.name)} of entry "
                        f"{manifest.number} {'was changed' if file.name in sizes else 'is missing'}. Restore the "
                        'file, or reload the table with bulk_mode: "full".'
                    ) from None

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
    def _tidying(self) -> Iterator[None]:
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


@dataclass(frozen=True)
class _Change:
    at: Position
    oids: str
    ddl: Sequence[str] = ()
    statements: Sequence[tuple[Effect | None, str]] = ()
    repeats: int = 0
