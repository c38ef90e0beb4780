"""An extraction: planning it, then landing and committing it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sync_assets.errors import Damaged, LostRace, SyncError
from sync_assets.landing.checkpoint import Checkpoint, Plan, Receipt
from sync_assets.landing.log import new_extraction, sha256
from sync_assets.landing.store import in_parallel
from sync_assets.model import clocks
from sync_assets.model.manifest import Entry, Header, Manifest
from sync_assets.model.window import REPLACING, Mode, stamp
from sync_assets.sync import guards
from sync_assets.sync.readers import Reader, Request, open_reader
from sync_assets.sync.task import Task
from sync_assets.sync.transfer import Transfer

RESUME_WITHIN = timedelta(days=3)


@dataclass(frozen=True)
class Extraction:
    """A read that is planned and has written nothing. `land` carries it out and closes the reader."""

    reader: Reader
    header: Header
    head: Entry | None
    allow_drop: bool = False


def plan(task: Task, request: Request, *, allow_drop: bool = False) -> Extraction:
    reader = open_reader(task)
    try:
        return Extraction(reader, *_header(task, reader, request), allow_drop)
    except BaseException:
        reader.close()
        raise


def _header(task: Task, reader: Reader, request: Request) -> tuple[Header, Entry | None]:
    table, log = task.table, task.log
    # The number is fixed before the source is asked anything, so that numbers order the readings.
    number = log.length() + 1
    head = previous = None
    with suppress(*([Damaged] if request.full else [])):
        head = log.entry(number - 1) if number > 1 else None
        previous = log.manifest(head) if head else None
    mode: Mode = (
        "full"
        if request.full
        else "snapshot"
        if table.strategy == "snapshot"
        else "delta"
        if head
        else "initial"
    )

    schema, identity = reader.describe(), reader.identity()
    guards.check_options(table, schema)
    restrictions = reader.restrictions()
    guards.check_restrictions(task, previous, restrictions)
    for finding in reader.config_findings():
        task.logger.warning(f"{finding.subject}: {finding.detail}. {finding.fix}")
    if previous:
        if mode == "delta":
            guards.check_identity(table, previous, identity, schema)
        guards.check_schema(task, previous, schema, request.full)
    span = reader.span(request, mode, head)
    now = task.now()
    beginning = " It has never completed, so it is read from the beginning." if number == 1 else ""
    task.logger.info(
        f"{table}: {mode} read with {reader.name}. "
        f"{clocks.describe(span.window, request.end, reader.zone, span.clock, now)}{beginning}"
    )
    extraction_id, prefix = new_extraction(number, now)
    same_key = bool(schema.key) and (previous is None or previous.identity.key == identity.key)
    header = Header(
        source=table.source_name,
        table=table.name,
        number=number,
        previous=head.extraction_id if head else None,
        base=head.base if head and mode not in REPLACING else number,
        extraction_id=extraction_id,
        prefix=prefix,
        mode=mode,
        window=span.window,
        complete_until=span.complete_until,
        started_at=now,
        identity=identity,
        table_schema=schema,
        query=reader.query(span.window),
        reader=reader.name,
        deletes=table.options.deletes if same_key else "ignore",
        unfit_values=table.options.unfit_values,
        best_effort=span.best_effort,
        held_back_by=span.held_back_by,
        origin=reader.origin(),
        restrictions=restrictions,
        run_id=task.run_id,
    )
    return header, head


def land(extraction: Extraction) -> tuple[Entry, Manifest]:
    with extraction.reader as reader:
        task, header = reader.task, extraction.header
        if header.mode in ("initial", "full"):
            return _land_resumably(reader, header)
        try:
            receipt = Transfer(
                reader, header, task.log.files(header), reader.slices(header.window, False)
            ).run({})
            manifest = manifest_of(header, receipt)
            if header.mode == "delta":
                reader.remarks(header.window, manifest.count())
            elif (head := extraction.head) and not extraction.allow_drop:
                before = (head if head.replaces else task.log.entry(head.base)).rows
                guards.check_drop(task.table, "snapshot", before - manifest.count(), before)
        except Exception:
            _discard(task, header)
            raise
        return commit(task, manifest)


def _land_resumably(reader: Reader, header: Header) -> tuple[Entry, Manifest]:
    task, checkpoint = reader.task, Checkpoint(reader.task.log)
    options = sha256(f"{reader.origin().address} {task.table.options.model_dump_json()}".encode())
    earlier = checkpoint.plan(header.number)
    landed: dict[int, Receipt] = {}
    if earlier and earlier.options == options and _continues(header, earlier.header):
        found = in_parallel(partial(checkpoint.receipt, earlier.header), range(len(earlier.slices)))
        landed = {index: receipt for index, receipt in enumerate(found) if receipt}
    if earlier and landed:
        header, slices = earlier.header.model_copy(update={"run_id": task.run_id}), earlier.slices
        task.logger.info(
            f"{task.table}: resuming the load of {stamp(header.started_at)}, which landed {len(landed)} of "
            f"{len(slices)} slices. Its complete_until stays {stamp(header.complete_until)}."
        )
    else:
        slices = tuple(reader.slices(header.window, True))
    transfer = Transfer(reader, header, task.log.files(header), slices)
    if len(slices) == 1:
        return commit(task, manifest_of(header, transfer.run({})))
    if not landed:
        checkpoint.start(Plan(header=header, options=options, slices=slices))
    transfer.on_slice = partial(checkpoint.record, header)
    committed = commit(task, manifest_of(header, transfer.run(landed)))
    with suppress(SyncError):
        checkpoint.folder.clear()
    return committed


def _continues(header: Header, earlier: Header) -> bool:
    """Only under the same number: an entry in between would be a newer reading than the landed slices."""
    same = ("number", "previous", "mode", "identity", "table_schema")
    fresh = header.started_at - earlier.started_at < RESUME_WITHIN
    return fresh and all(getattr(header, name) == getattr(earlier, name) for name in same)


def manifest_of(header: Header, receipt: Receipt) -> Manifest:
    return Manifest(**dict(header), files=receipt.files, unfit=receipt.unfit)


def commit(task: Task, manifest: Manifest) -> tuple[Entry, Manifest]:
    try:
        entry, manifest = task.log.commit(manifest)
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
