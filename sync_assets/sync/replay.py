"""Replay: publishing a landed extraction again, without the source."""

from collections.abc import Iterator, Sequence
from functools import partial
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from sync_assets.config import Config
from sync_assets.errors import ConfigError, SyncError
from sync_assets.landing.fit import describe_key, fit
from sync_assets.landing.log import MANIFEST, Missing
from sync_assets.landing.parts import PartWriter, read_part, with_lineage
from sync_assets.landing.store import Folder
from sync_assets.landing.uploads import Uploads
from sync_assets.model.bounds import cursor_bounds
from sync_assets.model.manifest import Entry, File, Manifest
from sync_assets.settings import TableConfig
from sync_assets.sync import ownership
from sync_assets.sync.attempt import publication_id
from sync_assets.sync.backlog import Backlog, published_entry, stray_position
from sync_assets.sync.publish import Publication, carry_out, publish
from sync_assets.sync.task import Task, log_of
from sync_assets.warehouse import ledger
from sync_assets.warehouse.catalog import State, inspect
from sync_assets.warehouse.drift import Drift, measure


def locate(config: Config, root: Folder, prefix: str) -> tuple[TableConfig, str]:
    """The table that a prefix belongs to, and the prefix as a URL. It may be given without s3://bucket/."""
    path = prefix.strip().removesuffix(MANIFEST).strip("/")
    url = f"{path if path.startswith('s3://') else f's3://{root.bucket}/{path}'}/"
    for table in config.tables:
        if url.startswith(log_of(root, table).folder.url()):
            return table, url
    raise ConfigError(
        f"{prefix} belongs to no table in sync.yaml. Give an extraction's `watermark`, which looks like "
        f"{root.url()}<source>/<table>/<date>/<extraction id>/; `sync-assets status TABLE` lists them."
    )


def replay(task: Task, url: str, *, accept_move: bool = False) -> Publication:
    log = task.log
    entry = log.at(url)
    if accept_move:
        ownership.hand_over(task)
    checked: set[int] = set()
    attempts: list[str] = []

    def check(entries: Sequence[Entry]) -> None:
        for one in entries:
            if one.number not in checked:
                _check_files(task, log.manifest(one), rebuild=one == entry)
                checked.add(one.number)

    def decide(state: State, drift: Drift, attempt: str) -> Backlog | None:
        if any(ledger.has_publication(task.warehouse, task.place, publication_id(a)) for a in attempts):
            return None
        attempts.append(attempt)
        at = published_entry(task, state.position)
        if at is None:
            raise stray_position(task, state.position)
        if drift.loss:
            raise SyncError(f"{task.table}: the target {drift.loss} during the replay. Run it again.")
        if at.base > entry.number:
            task.logger.info(
                f"{task.table}: entry {entry.number} is superseded by entry {at.base}; no row changes."
            )
            return Backlog([], [(entry.number, "superseded", entry)], at)
        # The later entries come along, or the replay would put old rows over theirs.
        entries = log.chain(range(entry.number, at.number + 1), [entry, at])
        check(entries)
        return Backlog(entries, [(entry.number, "replayed", entry)], at)

    try:
        check([entry])
    except Missing:
        if (head := log.head()) and head.base > entry.number:
            raise SyncError(
                f"{task.table}: the data of entry {entry.number} was pruned, since entry {head.base} replaced the "
                f"table. Nothing was published. Entries from {head.base} on can be replayed."
            ) from None
        raise
    state = inspect(task.warehouse, task.place)
    if state.position.entry < entry.number or measure(task.warehouse, task.place, state, whole=True).loss:
        check(
            log.chain(range(max(entry.base, min(state.position.entry, entry.number) + 1), entry.number + 1))
        )
        publish(task, entry, restore_rows=False)
    return carry_out(task, decide, partial(_restage, task, entry))


def _check_files(task: Task, manifest: Manifest, rebuild: bool) -> None:
    for file in manifest.files:
        if rebuild or file.role in ("rows", "deletes"):
            data = task.log.read(manifest, file)
            if rebuild and file.role == "rows" and not manifest.of_role("evidence"):
                _check_window(task, manifest, file, data)


def _check_window(task: Task, manifest: Manifest, file: File, data: bytes) -> None:
    schema = manifest.table_schema
    bounds = cursor_bounds(manifest.window, schema, ZoneInfo(manifest.identity.timezone))
    if schema.cursor is None or bounds.high is None:
        return
    for batch in read_part(data, list(dict.fromkeys([schema.cursor, *schema.key]))):
        cursor = batch.column(schema.cursor)
        cursor = cursor.cast(pa.timestamp("us")) if pa.types.is_date(cursor.type) else cursor
        inside = pc.less(cursor, pa.scalar(bounds.high, cursor.type))
        if bounds.low:
            inside = pc.and_(inside, pc.greater_equal(cursor, pa.scalar(bounds.low, cursor.type)))
        if bounds.future:
            inside = pc.or_(inside, pc.greater_equal(cursor, pa.scalar(bounds.future, cursor.type)))
        row = pc.index(inside.fill_null(bounds.future is not None), False).as_py()
        if row >= 0:
            raise SyncError(
                f"{task.log.files(manifest).url(file.name)}: the row with {describe_key(batch, schema, row)} lies "
                f'outside the window {manifest.window}. Nothing was published. Reload with bulk_mode: "full".'
            )


def _restage(task: Task, entry: Entry, manifest: Manifest, scratch: Folder) -> list[File] | None:
    """An API extraction's rows are made again from the bodies that the server sent."""
    if manifest.number != entry.number or not manifest.of_role("evidence"):
        return None
    with Uploads(scratch) as uploads:
        parts = PartWriter(uploads, "rebuilt", "rows")
        for batch in _rebuilt(task, manifest):
            batch, _ = fit(batch, manifest.table_schema, manifest.unfit_values, str(task.table))
            parts.write(with_lineage(batch, manifest.extraction_id, manifest.number))
        parts.flush()
        return uploads.files()


def _rebuilt(task: Task, manifest: Manifest) -> Iterator[pa.RecordBatch]:
    from sync_assets.sources.oneroster.evidence import rebuild

    evidence = {file.name: file for file in manifest.of_role("evidence")}

    def fetch(name: str) -> bytes:
        if name not in evidence:
            raise SyncError(
                f"{task.log.files(manifest).url(name)} is not in its manifest. Nothing was published."
            )
        return task.log.read(manifest, evidence[name])

    return rebuild(manifest.table_schema, manifest.window, list(evidence), fetch)
