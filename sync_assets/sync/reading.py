"""A reading of a whole source table, staged in the warehouse to be compared."""

from dataclasses import dataclass
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from sync_assets.model.bounds import Bounds, cursor_bounds
from sync_assets.model.manifest import Header, Manifest
from sync_assets.model.schema import LINEAGE
from sync_assets.model.window import Window
from sync_assets.sync.extract import manifest_of
from sync_assets.sync.readers import Reader
from sync_assets.sync.transfer import Transfer
from sync_assets.warehouse import staging
from sync_assets.warehouse.catalog import State
from sync_assets.warehouse.diff import ROW, Sides
from sync_assets.warehouse.work import Work


@dataclass(frozen=True)
class Reading:
    manifest: Manifest
    table: str
    keys_only: bool
    pending: Bounds
    """The stamps of rows that are in transit."""

    def sides(self, work: Work, state: State) -> Sides:
        return Sides(work, state, self.table, self.manifest.table_schema, self.manifest.count())


def read_whole(reader: Reader, work: Work, header: Header, keys_only: bool) -> Reading:
    """Read every row, or its key and cursor, by the path that every extraction takes."""
    task, schema = reader.task, header.table_schema
    if keys_only := keys_only and bool(schema.match):
        schema = schema.only({*schema.key, *schema.match, schema.cursor or ""})
        header = header.model_copy(update={"table_schema": schema})
    # Redshift ends a session that stays idle for as long as a large table takes to read.
    task.warehouse.close()
    scratch = task.log.staging / work.attempt
    transfer = Transfer(
        reader, header, scratch, reader.slices(header.window, False), _numbered, keep_evidence=False
    )
    manifest = manifest_of(header, transfer.run({}))
    since = header.complete_until
    pending = Window(start=since, end=max(reader.now(), since) + timedelta(seconds=1))
    table = staging.create_for(work, (*schema.columns, *LINEAGE, ROW))
    if manifest.count():
        scratch.put(
            "rows.manifest",
            staging.copy_manifest((scratch.url(f.name), f.size) for f in manifest.of_role("rows")),
        )
        staging.copy(task.warehouse, table, scratch.url("rows.manifest"))
        staging.check(task.warehouse, staging.Staged(table, schema, "rows", [manifest]), str(task.table))
    return Reading(manifest, table, keys_only, cursor_bounds(pending, schema, reader.zone))


def _numbered(batch: pa.RecordBatch, slice_index: int, before: int) -> pa.RecordBatch:
    ones = pa.repeat(pa.scalar(1, pa.int64()), batch.num_rows)
    return batch.append_column(ROW.name, pc.cumulative_sum(ones, start=(slice_index << 40) + before))
