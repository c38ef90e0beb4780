"""The watermark up to which a run publishes."""

import dagster as dg

from sync_assets.defs.history.materializations import Watermark, watermark_in
from sync_assets.defs.specs.partitions import key_of, partition_range
from sync_assets.defs.specs.tables import SyncedTable
from sync_assets.errors import SyncError

_MOST_PARTITIONS = 10_000
_RECORDS_PER_PARTITION = 20
_MOST_RECORDS = 1_000


def watermark_for(instance: dg.DagsterInstance, run: dg.DagsterRun, table: SyncedTable) -> Watermark:
    """The run's own watermark, else the highest of its partitions, else the newest if it has no partition."""
    partitions = _partition_keys(run, table)
    own = [found for found in _recorded(instance, table, partitions[-1:]) if found.run_id == run.run_id]
    if candidates := own or _recorded(instance, table, partitions):
        return max(candidates, key=lambda watermark: watermark.entry)
    asset = table.s3_key.to_user_string()
    if not partitions:
        raise SyncError(
            f"{asset} has no watermark: this Dagster instance has not materialized it. Materialize both assets, "
            f"or use `sync-assets run {table}`."
        )
    span = partitions[0] if len(partitions) == 1 else f"{partitions[0]} to {partitions[-1]}"
    raise SyncError(
        f"{asset} has no watermark for partition {span}: this Dagster instance has not materialized it. "
        "Materialize both assets, or load a partition that has been extracted."
    )


def _partition_keys(run: dg.DagsterRun, table: SyncedTable) -> list[str]:
    """The run's partitions, oldest first. Of a very long range, only the latest."""
    if not (found := partition_range(run.tags)):
        return []
    first, last = found
    every = table.source.every
    count = min((last - first) // every + 1, _MOST_PARTITIONS)
    return [key_of(last - back * every) for back in reversed(range(count))]


def _recorded(instance: dg.DagsterInstance, table: SyncedTable, partitions: list[str]) -> list[Watermark]:
    """The latest watermarks of these partitions, or of any if none is given."""
    found = instance.fetch_materializations(
        dg.AssetRecordsFilter(table.s3_key, asset_partitions=partitions or None),
        limit=min(_RECORDS_PER_PARTITION * max(len(partitions), 1), _MOST_RECORDS),
    )
    return [watermark for record in found.records if (watermark := watermark_in(record))]
