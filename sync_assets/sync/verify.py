"""Comparing a table with its source."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from sync_assets.errors import LostRace, SyncError, TransientError
from sync_assets.landing.log import new_extraction
from sync_assets.model.bounds import cursor_bounds
from sync_assets.model.manifest import Entry, Header, Manifest
from sync_assets.model.schema import LINEAGE
from sync_assets.model.window import Window
from sync_assets.sync import guards
from sync_assets.sync.backlog import published_entry, stray_position
from sync_assets.sync.extract import extract, manifest_of
from sync_assets.sync.publish import Publication, publish
from sync_assets.sync.readers import Reader, Request, open_reader
from sync_assets.sync.repair import land_repair
from sync_assets.sync.task import Task
from sync_assets.sync.transfer import Transfer
from sync_assets.warehouse import staging
from sync_assets.warehouse.catalog import inspect
from sync_assets.warehouse.diff import ROW, Differences, Sides, by_value
from sync_assets.warehouse.diff_by_key import KeyedDiff
from sync_assets.warehouse.work import Work, new_attempt

TRIES = 4


@dataclass(frozen=True)
class Verdict:
    differences: Differences
    repair: Publication | None = None

    @property
    def equal(self) -> bool:
        """Whether the table now equals its source."""
        return not self.differences.total or self.repair is not None

    def __str__(self) -> str:
        found = self.differences
        if not found.total:
            return f"equal, {found.source_rows:,} rows"
        counts = {"missing": found.missing, "extra": found.extra, "different": found.different}
        parts = [
            f"{n:,} {kind} (such as {'; '.join(found.samples[kind])})" for kind, n in counts.items() if n
        ]
        parts += [f"column {name} differs in {n:,}" for name, n in found.columns.items()]
        return ", ".join(parts) + (f". Repaired: {self.repair}" if self.repair else "")


def verify(task: Task, *, repair: bool = False, keys_only: bool = False, allow_drop: bool = False) -> Verdict:
    """With `keys_only`, only keys are read, which finds deleted rows and nothing else."""
    for _ in range(TRIES):
        if repair and (head := task.log.head()):
            publish(task, head)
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
    reading, table = _stage(reader, work, header, keys_only)
    pending = Window(start=at.complete_until, end=max(reader.now(), at.complete_until) + timedelta(seconds=1))
    schema = reading.table_schema
    bounds = cursor_bounds(pending, schema, reader.zone)
    again: tuple[Manifest, str] | None = None
    for _ in range(TRIES):
        head = task.log.head() or at
        if repair:
            publish(task, head)
        state = inspect(task.warehouse, task.place)
        sides = Sides(work, state, table, schema, reading.count())
        diff = KeyedDiff(sides, bounds, at.number) if schema.match else None
        found = diff.run(keys_only) if diff else by_value(sides)
        if diff and found.extra and reader.may_miss_rows:
            keys, keys_table = again = again or _stage(reader, work, header, True)
            found = diff.spare(Sides(work, state, keys_table, keys.table_schema, keys.count()))
        # A delta's rows carry its number and are left out. Other entries remove rows without a trace.
        since = task.log.chain(
            range(at.number + 1, (head.number if repair else _published(task).number) + 1), [head]
        )
        if any(entry.mode != "delta" for entry in since):
            return None
        if not repair or not found.total:
            return Verdict(found)
        with suppress(LostRace):
            if diff:
                entry = land_repair(
                    task, header, head, reading, task.log.staging / work.attempt, diff, allow_drop
                )
            else:
                entry = extract(task, Request(end=task.now()), allow_drop=allow_drop)
            return Verdict(found, publish(task, entry))
    return None


def _published(task: Task) -> Entry:
    state = inspect(task.warehouse, task.place)
    if not state.position.entry or state.displaced:
        problem = "was dropped or swapped" if state.displaced else "has never been published"
        raise SyncError(
            f"{task.table} {problem}, so there is nothing to compare. `sync-assets run {task.table}` loads it."
        )
    if entry := published_entry(task, state.position):
        return entry
    raise stray_position(task, state.position)


def _header(reader: Reader, at: Entry) -> Header:
    task, schema = reader.task, reader.describe()
    previous = task.log.manifest(at)
    guards.check_identity(task.table, previous, reader.identity(), schema)
    guards.check_schema(task, previous, schema, full=False)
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
        restrictions=restrictions,
        deletes="mark" if task.table.options.deletes == "mark" else "remove",
        unfit_values=task.table.options.unfit_values,
        run_id=task.run_id,
    )


def _stage(reader: Reader, work: Work, header: Header, keys_only: bool) -> tuple[Manifest, str]:
    """Read the whole source into a work table, by the path that every extraction takes."""
    task, schema = reader.task, header.table_schema
    if keys_only and schema.match:
        header = header.model_copy(update={"table_schema": (schema := schema.keys_only())})
    scratch = task.log.staging / work.attempt
    transfer = Transfer(
        reader, header, scratch, reader.slices(header.window, False), _numbered, keep_evidence=False
    )
    reading = manifest_of(header, transfer.run({}))
    table = staging.create_for(work, (*schema.columns, *LINEAGE, ROW))
    if reading.count():
        scratch.put(
            "rows.manifest",
            staging.copy_manifest((scratch.url(f.name), f.size) for f in reading.of_role("rows")),
        )
        staging.copy(task.warehouse, table, scratch.url("rows.manifest"))
        staging.check(task.warehouse, staging.Staged(table, schema, "rows", [reading]), str(task.table))
    return reading, table


def _numbered(batch: pa.RecordBatch, slice_index: int, before: int) -> pa.RecordBatch:
    ones = pa.repeat(pa.scalar(1, pa.int64()), batch.num_rows)
    return batch.append_column(ROW.name, pc.cumulative_sum(ones, start=(slice_index << 40) + before))


@contextmanager
def _workspace(task: Task) -> Iterator[Work]:
    work = Work(task.warehouse, task.place, new_attempt("diff", task.now()))
    try:
        yield work
    finally:
        with suppress(SyncError):
            work.drop()
        with suppress(SyncError):
            (task.log.staging / work.attempt).clear()
