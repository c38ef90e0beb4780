"""Comparing a table with its source."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sync_assets.errors import LostRace, SyncError, TransientError
from sync_assets.landing.log import new_extraction
from sync_assets.model.manifest import Entry, Header
from sync_assets.model.window import Window, stamp
from sync_assets.sync import guards, ownership
from sync_assets.sync.backlog import published_entry, stray_position
from sync_assets.sync.extract import extract
from sync_assets.sync.publish import Publication, publish
from sync_assets.sync.readers import Reader, Request, open_reader
from sync_assets.sync.reading import Reading, read_whole
from sync_assets.sync.repair import land_repair
from sync_assets.sync.task import Task
from sync_assets.warehouse import drift
from sync_assets.warehouse.catalog import inspect
from sync_assets.warehouse.diff import Differences, by_value
from sync_assets.warehouse.diff_by_key import KeyedDiff
from sync_assets.warehouse.merge import tidying
from sync_assets.warehouse.work import Work, new_attempt

TRIES = 4


@dataclass(frozen=True)
class Verdict:
    differences: Differences
    repair: Publication | None = None

    @property
    def equal(self) -> bool:
        """Whether the table now equals its source, but for rows in transit."""
        return not self.differences.total or self.repair is not None

    def __str__(self) -> str:
        found = self.differences
        transit = f"{found.in_transit:,} in transit"
        if not found.total:
            rows = f"{found.source_rows:,} rows"
            return f"{transit}, and no other of {rows} differs" if found.in_transit else f"equal, {rows}"
        counts = {"missing": found.missing, "extra": found.extra, "different": found.different}
        parts = [
            f"{n:,} {kind} (such as {'; '.join(found.samples[kind])})" for kind, n in counts.items() if n
        ]
        parts += [f"column {name} differs in {n:,}" for name, n in found.columns.items()]
        parts += [transit] if found.in_transit else []
        return ", ".join(parts) + (f". Repaired: {self.repair}" if self.repair else "")


def verify(task: Task, *, repair: bool = False, keys_only: bool = False, allow_drop: bool = False) -> Verdict:
    """With `keys_only`, only keys are compared, which finds missing, repeated and deleted rows."""
    for _ in range(TRIES):
        if repair and (head := task.log.head()):
            publish(task, head, restore_rows=False)
        with open_reader(task) as reader, _workspace(task) as work:
            if verdict := _compare(reader, work, repair, keys_only, allow_drop):
                return verdict
    raise TransientError(
        f"{task.table} was replaced or repaired during each of {TRIES} comparisons. Hold it while it is verified."
    )


def _compare(reader: Reader, work: Work, repair: bool, keys_only: bool, allow_drop: bool) -> Verdict | None:
    """None if the reading was overtaken and must be made again."""
    task = reader.task
    at = _published(task)
    header = _header(reader, at)
    reading = read_whole(reader, work, header, keys_only)
    other: Reading | None = None
    tries = TRIES
    while tries:
        head = task.log.head() or at
        if repair:
            publish(task, head, restore_rows=False)
        state = inspect(task.warehouse, task.place)
        drifted = drift.measure(task.warehouse, task.place, state, whole=True)
        if drifted.loss:
            raise _lost(task, drifted.loss)
        sides = reading.sides(work, state)
        diff = KeyedDiff(sides, reading.pending, at.number, head.number) if sides.schema.match else None
        found = diff.run(keys_only) if diff else by_value(sides)
        if diff and repair and reading.keys_only and diff.needs_rows():
            other, reading = reading, read_whole(reader, work, header, False)
            continue
        if diff and found.extra and reader.may_miss_rows:
            other = other or read_whole(reader, work, header, True)
            found = diff.spare(other.sides(work, state))
        # A delta's rows carry its number and are left out. Other entries remove rows without a trace.
        since = task.log.chain(
            range(at.number + 1, (head.number if repair else _published(task).number) + 1), [head]
        )
        if any(entry.mode != "delta" for entry in since):
            return None
        if found.total and not repair:
            return Verdict(found)
        publication = None
        if found.total:
            scratch = task.log.staging / work.attempt
            try:
                if diff:
                    entry = land_repair(task, header, head, reading.manifest, scratch, diff, allow_drop)
                else:
                    entry = extract(task, Request(end=task.now()), allow_drop=allow_drop)
            except LostRace:
                tries -= 1
                continue
            publication = publish(task, entry, restore_rows=False)
        # The keys say nothing about a raw table.
        seen_all = not keys_only or len(state.targets) == 1
        if seen_all and (drifted.missing or drifted.surplus or (diff and found.extra and diff.has_strays())):
            _account_for(task, drifted, sides.schema.match if repair else ())
        return Verdict(found, publication)
    return None


def _account_for(task: Task, compared: drift.Drift, match: tuple[str, ...]) -> None:
    """Forget the rows that a hand had removed or added before the comparison, which has dealt with them all."""
    warehouse, place = task.warehouse, task.place
    state = inspect(warehouse, place)
    now = drift.measure(warehouse, place, state, whole=True)
    if now.loss or now.missing > compared.missing or now.surplus > compared.surplus:
        return
    statements = [
        sql
        for name, held in state.targets.items()
        if held and match
        for sql in tidying(place, name, held.columns, match)
    ]
    try:
        drift.forget(warehouse, place, state, now, statements)
    except SyncError:
        if inspect(warehouse, place) == state:
            raise
        _account_for(task, compared, match)


def _lost(task: Task, loss: str) -> SyncError:
    return SyncError(
        f"{task.table} {loss}, so there is nothing to compare. `sync-assets run {task.table}` loads it."
    )


def _published(task: Task) -> Entry:
    state = inspect(task.warehouse, task.place)
    if not state.position.entry or state.loss:
        raise _lost(task, state.loss or "has never been published")
    if entry := published_entry(task, state.position):
        return entry
    raise stray_position(task, state.position)


def _header(reader: Reader, at: Entry) -> Header:
    task, schema = reader.task, reader.describe()
    previous = task.log.manifest(at)
    guards.check_identity(task.table, previous, reader.identity(), schema)
    origin = reader.origin()
    ownership.check_owners(task, previous, origin)
    guards.check_schema(task, previous, schema, full=False)
    if (replayed := reader.replayed_until()) and replayed < at.complete_until:
        raise TransientError(
            f"{task.table}: the source is a replica that has replayed only until {stamp(replayed)}, and the target "
            f"is complete until {stamp(at.complete_until)}. Nothing was compared. Run again when it has caught up."
        )
    restrictions = reader.restrictions()
    guards.check_restrictions(task, previous, restrictions)
    now = task.now()
    extraction_id, prefix = new_extraction(at.number + 1, now)
    return Header(
        **{
            name: getattr(previous, name)
            for name in ("source", "table", "base", "complete_until", "identity", "best_effort")
        },
        number=at.number + 1,
        previous=at.extraction_id,
        extraction_id=extraction_id,
        prefix=prefix,
        mode="repair",
        window=Window(),
        started_at=now,
        table_schema=schema,
        query=reader.query(Window()),
        reader=reader.name,
        origin=origin,
        destination=ownership.destination_of(task),
        restrictions=restrictions,
        deletes="mark" if task.table.options.deletes == "mark" else "remove",
        unfit_values=task.table.options.unfit_values,
        run_id=task.run_id,
    )


@contextmanager
def _workspace(task: Task) -> Iterator[Work]:
    work = Work(task.warehouse, task.place, new_attempt("diff", task.now()), permanent=True)
    try:
        yield work
    finally:
        with suppress(SyncError):
            work.drop()
        with suppress(SyncError):
            (task.log.staging / work.attempt).clear()
