"""The IO manager between a table's two assets. What passes through it is the watermark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import dagster as dg

from sync_assets.defs import metadata
from sync_assets.defs.failures import reported
from sync_assets.defs.naming import CONNECTIONS
from sync_assets.errors import SyncError
from sync_assets.run import Run
from sync_assets.settings import TableConfig
from sync_assets.sync.connections import Connections

if TYPE_CHECKING:
    from sync_assets.sources.planning import Request

_MOST_PARTITIONS = 10_000


@dataclass(frozen=True)
class Watermark:
    prefix: str
    entry: int
    run_id: str


@dataclass(frozen=True)
class ExtractionOrder:
    """What the S3 asset asks the IO manager to read and land."""

    table: TableConfig
    request: "Request"
    run: Run
    retry_number: int


class LandingIOManager(dg.IOManager):
    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def handle_output(self, context: dg.OutputContext, obj: ExtractionOrder) -> None:
        """Stream the rows into parquet on S3, commit the log entry and record its prefix."""
        from sync_assets.sync.extract import extract

        with reported(obj.retry_number):
            log, target = self._connections.log(obj.table), self._connections.target(obj.table)
            entry, manifest = extract(log, target, obj.run, obj.request)
        context.add_output_metadata(metadata.of_extraction(log.files(entry).url(), manifest))

    def load_input(self, context: dg.InputContext) -> Watermark | SyncError:
        """This run's watermark, else the highest that is recorded for the partitions.

        The lack of one is handed to the asset to raise, after it has checked the partitions themselves.
        """
        keys = context.asset_partition_keys[-_MOST_PARTITIONS:] if context.has_asset_partitions else []
        own = [w for w in _recorded(context, keys[-1:]) if w.run_id == context.step_context.run_id]
        if found := own or _recorded(context, keys):
            return max(found, key=lambda watermark: watermark.entry)
        span = " to ".join(sorted({*keys[:1], *keys[-1:]}))
        return SyncError(
            f"{context.asset_key.to_user_string()} has no watermark for partition {span}: this Dagster "
            "instance has not materialized it. Materialize both assets, or load a partition that has been "
            "extracted."
        )


def _recorded(context: dg.InputContext, partitions: Sequence[str]) -> list[Watermark]:
    if not partitions:
        return []
    found = context.instance.fetch_materializations(
        dg.AssetRecordsFilter(context.asset_key, asset_partitions=partitions),
        limit=20 * min(len(partitions), 50),
    )
    return [watermark for record in found.records if (watermark := watermark_in(record))]


def watermark_in(record: dg.EventLogRecord | None) -> Watermark | None:
    """None also for a materialization that someone reported by hand."""
    values = metadata.values_in(record)
    if record is None or "watermark" not in values or "entry" not in values:
        return None
    return Watermark(values["watermark"], values["entry"], record.run_id)


@dg.io_manager(
    description="Lands parquet on S3 and records its prefix as `watermark` metadata.",
    required_resource_keys={CONNECTIONS},
)
def landing_io_manager(context: dg.InitResourceContext) -> LandingIOManager:
    return LandingIOManager(context.resources.connections)
