"""An extraction: planning it, then landing and committing it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sync_assets.errors import Damaged, LostRace, SyncError, TransientError
from sync_assets.landing.checkpoint import Checkpoint, Plan, Receipt
from sync_assets.landing.log import new_extraction
from sync_assets.landing.store import in_parallel
from sync_assets.model import clocks
from sync_assets.model.bounds import from_whole_tick
from sync_assets.model.manifest import Entry, Header, Manifest, Tail
from sync_assets.model.schema import DELETED_AT, coarsest
from sync_assets.model.window import REPLACING, Mode, stamp
from sync_assets.settings import TableConfig
from sync_assets.sync import guards, ownership, tail
from sync_assets.sync.readers import Reader, Request, open_reader
from sync_assets.sync.task import Task
from sync_assets.sync.transfer import Transfer
from sync_assets.warehouse import drift, probes
from sync_assets.warehouse.catalog import inspect

RESUME_WITHIN = timedelta(days=3)


@dataclass(frozen=True)
class Extraction:
    """A read that is planned and has written nothing. `land` carries it out and closes the reader."""

    reader: Reader
    header: Header
    previous: Manifest | None
    allow_drop: bool = False
    accept_move: bool = False


def plan(task: Task, request: Request, *, allow_drop: bool = False) -> Extraction:
    reader = open_reader(task)
    try:
        return Extraction(reader, *_header(task, reader, request), allow_drop, request.accept_move)
    except BaseException:
        reader.close()
        raise


def _header(task: Task, reader: Reader, request: Request) -> tuple[Header, Manifest | None]:
    table, log = task.table, task.log
    # The number is fixed before the source is asked anything, so that numbers order the readings.
    number = log.length() + 1
    head = previous = None
    with suppress(*([Damaged] if request.full else [])):
        head = log.entry(number - 1) if number > 1 else None
        previous = log.manifest(head) if head else None
    mode = _mode(table, request, head)
    schema, identity, origin = reader.describe(), reader.identity(), reader.origin()
    guards.check_options(table, schema)
    if previous:
        if mode == "delta":
            guards.check_identity(table, previous, identity, schema)
            guards.check_key_values(table, previous, identity, schema)
        ownership.check_owners(task, previous, origin, accept_move=request.accept_move, full=request.full)
        guards.check_schema(task, previous, schema, request.full)
    restrictions = reader.restrictions()
    guards.check_restrictions(task, previous, restrictions)
    for finding in reader.config_findings():
        task.logger.warning(f"{finding.subject}: {finding.detail}. {finding.fix}")
    span = reader.span(request, mode, head)
    window, earlier_tick = span.window, None
    if (
        previous
        and mode == "delta"
        and coarsest(previous.resume_tick, schema.cursor_tick) != schema.cursor_tick
    ):
        window = from_whole_tick(window, previous.resume_tick, reader.zone)
        earlier_tick = previous.resume_tick if request.end < previous.complete_until else None
    described, query = window, reader.query(window)
    noted = previous.tail if previous and mode == "delta" else None
    # Once a period, so that a second run within it moves nothing.
    if request.current and span.clock and window.end and not (noted and noted.end >= window.end):
        noted = Tail(entry=number, end=window.end)
        window = window.model_copy(update={"tail_end": max(span.clock.now, window.end) + tail.REACH})
        query = f"{reader.query(window)}\n-- From {stamp(noted.end)} on, only busy rows are landed."
    now = task.now()
    beginning = " It has never completed, so it is read from the beginning." if number == 1 else ""
    task.logger.info(
        f"{table}: {mode} read with {reader.name}. "
        f"{clocks.describe(described, request.end, reader.zone, span.clock, now)}{beginning}"
    )
    extraction_id, prefix = new_extraction(number, now)
    header = Header(
        source=table.source_name,
        table=table.name,
        number=number,
        previous=head.extraction_id if head else None,
        base=head.base if head and mode not in REPLACING else number,
        extraction_id=extraction_id,
        prefix=prefix,
        mode=mode,
        window=window,
        complete_until=span.complete_until,
        started_at=now,
        identity=identity,
        table_schema=schema,
        query=query,
        reader=reader.name,
        deletes=table.options.deletes if schema.key else "ignore",
        unfit_values=table.options.unfit_values,
        best_effort=span.best_effort,
        held_back_by=span.held_back_by,
        origin=origin,
        destination=ownership.destination_of(task),
        tail=noted,
        earlier_tick=earlier_tick,
        restrictions=restrictions,
        run_id=task.run_id,
    )
    return header, previous


def _mode(table: TableConfig, request: Request, head: Entry | None) -> Mode:
    if request.full:
        return "full"
    if table.strategy == "snapshot":
        return "snapshot"
    return "delta" if head else "initial"


def land(extraction: Extraction) -> tuple[Entry, Manifest]:
    with extraction.reader as reader:
        if extraction.header.mode in ("initial", "full"):
            committed = _land_resumably(reader, extraction.header)
        else:
            committed = _land_at_once(extraction)
    if extraction.accept_move:
        ownership.hand_over(reader.task)
    return committed


def _land_at_once(extraction: Extraction) -> tuple[Entry, Manifest]:
    reader, header, previous = extraction.reader, extraction.header, extraction.previous
    task = reader.task
    noted = tail.noted_stamps(task.log, previous) if header.window.tail_end else {}
    try:
        slices = reader.slices(header.window, False)
        manifest = manifest_of(
            header, Transfer(reader, header, task.log.files(header), slices, noted=noted).run({})
        )
        if header.mode == "delta":
            reader.remarks(header.window, manifest.count())
        elif previous and not extraction.allow_drop:
            before = _rows_after(task, previous)
            guards.check_drop(task.table, "snapshot", before - manifest.count(), before)
    except Exception:
        _discard(task, header)
        raise
    return commit(task, manifest)


def _rows_after(task: Task, previous: Manifest) -> int:
    """The table's size. Only the target knows what deltas and repairs have made of it."""
    if previous.mode in REPLACING:
        return previous.count()
    state = inspect(task.warehouse, task.place)
    if state.position.entry < previous.base or state.loss or not (target := state.targets[task.table.name]):
        return task.log.entry(previous.base).rows
    by_hand = drift.measure(task.warehouse, task.place, state, whole=True)
    live = probes.row_count(task.warehouse, task.place, live_only=DELETED_AT.name in target.columns)
    return live + by_hand.missing - by_hand.surplus


def _land_resumably(reader: Reader, header: Header) -> tuple[Entry, Manifest]:
    task, checkpoint = reader.task, Checkpoint(reader.task.log)
    options = task.table.options.model_dump_json(include={"slices"})
    earlier = checkpoint.plan(header.number)
    landed: dict[int, Receipt] = {}
    if earlier and earlier.options == options and _continues(header, earlier.header):
        found = in_parallel(partial(checkpoint.receipt, earlier.header), range(len(earlier.slices)))
        landed = {index: receipt for index, receipt in enumerate(found) if receipt}
    if earlier and landed:
        current = {name: getattr(header, name) for name in ("run_id", "origin", "destination", "deletes")}
        header, slices = earlier.header.model_copy(update=current), earlier.slices
        task.logger.warning(
            f"{task.table}: resuming the interrupted load of {stamp(header.started_at)}, which landed {len(landed)} "
            f"of {len(slices)} slices. Those are not read again, and complete_until stays "
            f"{stamp(header.complete_until)}."
        )
    else:
        slices = tuple(reader.slices(header.window, True))
    transfer = Transfer(reader, header, task.log.files(header), slices)
    if len(slices) == 1:
        return commit(task, manifest_of(header, transfer.run({})))
    if not landed:
        checkpoint.start(Plan(header=header, options=options, slices=slices))
    transfer.on_slice = partial(checkpoint.record, header)
    try:
        receipt = transfer.run(landed)
    except TransientError:
        raise
    except SyncError:
        # Someone must now correct something, perhaps rows of the slices that have landed.
        with suppress(SyncError):
            checkpoint.abandon(header)
        raise
    committed = commit(task, manifest_of(header, receipt))
    with suppress(SyncError):
        checkpoint.folder.clear()
    return committed


def _continues(header: Header, earlier: Header) -> bool:
    """Only under the same number: an entry in between would be a newer reading than the landed slices."""

    def reading(of: Header) -> tuple[object, ...]:
        # A restart of the server is a common cause of the interruption.
        origin = of.origin and of.origin.model_copy(update={"server_id": None})
        rules = (of.identity, of.table_schema, of.unfit_values, of.restrictions)
        return of.number, of.previous, of.mode, origin, *rules

    return header.started_at - earlier.started_at < RESUME_WITHIN and reading(header) == reading(earlier)


def manifest_of(header: Header, receipt: Receipt) -> Manifest:
    return Manifest(**dict(header), files=receipt.files, unfit=receipt.unfit)


def commit(task: Task, manifest: Manifest) -> tuple[Entry, Manifest]:
    try:
        entry, manifest = task.log.commit(manifest.model_copy(update={"finished_at": task.now()}))
    except LostRace:
        # Only here is it certain that no entry names these files. After any other error the PUT may have landed.
        with suppress(SyncError):
            task.log.files(manifest).clear()
        raise
    if manifest.unfit:
        counts = ", ".join(f"{count:,} in {column}" for column, count in manifest.unfit.items())
        task.logger.warning(
            f"{task.table}: unfit_values: {manifest.unfit_values} changed values that Redshift cannot "
            f"hold: {counts}. The originals are in {task.log.files(entry).url('originals/')}."
        )
    return entry, manifest


def _discard(task: Task, header: Header) -> None:
    folder = task.log.files(header)
    with suppress(SyncError):
        folder.delete(item.name for item in folder.list() if item.name.endswith(".parquet"))


def extract(task: Task, request: Request, *, allow_drop: bool = False) -> Entry:
    return land(plan(task, request, allow_drop=allow_drop))[0]
