"""What Dagster's own records say about tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import dagster as dg

from sync_assets.defs.causes import run_failure
from sync_assets.defs.io_manager import Watermark, watermark_in
from sync_assets.defs.metadata import values_in
from sync_assets.defs.naming import TICK_TAG, job_assets, redshift_key, s3_key, steps_of
from sync_assets.settings import TableConfig

Event = dg.DagsterEventType
Status = dg.DagsterRunStatus
_UNFINISHED = [Status.QUEUED, Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]


@dataclass(frozen=True)
class Recorded:
    landed: Watermark | None
    partition: str | None
    position: int
    complete_until: datetime | None
    held_back_by: str | None


def assets_in(run: dg.DagsterRun, table: TableConfig) -> set[dg.AssetKey]:
    """CLI and ad hoc runs all have the job __ASSET_JOB, so a run is known by its selection, if it has one."""
    keys = job_assets(run.job_name, table)
    return {s3_key(table), redshift_key(table)} & run.asset_selection if run.asset_selection else keys


def in_flight(instance: dg.DagsterInstance, tables: Sequence[TableConfig], *, ticks: bool = True) -> set[str]:
    runs = [
        run
        for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))
        if ticks or TICK_TAG not in run.tags
    ]
    return {str(table) for table in tables if any(assets_in(run, table) for run in runs)}


def job_in_flight(instance: dg.DagsterInstance, job_name: str) -> bool:
    return instance.get_runs_count(dg.RunsFilter(job_name=job_name, statuses=_UNFINISHED)) > 0


def _latest(
    instance: dg.DagsterInstance, tables: Sequence[TableConfig]
) -> dict[dg.AssetKey, dg.EventLogRecord | None]:
    keys = [key for table in tables for key in (s3_key(table), redshift_key(table))]
    found = {
        r.asset_entry.asset_key: r.asset_entry.last_materialization_record
        for r in instance.get_asset_records(keys)
    }
    return {key: found.get(key) for key in keys}


def recorded(instance: dg.DagsterInstance, tables: Sequence[TableConfig]) -> dict[str, Recorded]:
    latest, found = _latest(instance, tables), {}
    for table in tables:
        landed, published = latest[s3_key(table)], values_in(latest[redshift_key(table)])
        reached = published.get("complete_until")
        found[str(table)] = Recorded(
            landed=watermark_in(landed),
            partition=landed.partition_key if landed else None,
            position=published.get("position", 0),
            complete_until=datetime.fromisoformat(reached) if reached else None,
            held_back_by=published.get("held_back_by"),
        )
    return found


def unmended(
    instance: dg.DagsterInstance, tables: Sequence[TableConfig], runs: Sequence[tuple[float, dg.DagsterRun]]
) -> dict[str, dg.DagsterRun]:
    """The newest of these failed runs that failed each table, if that asset has not been materialized since."""
    latest = _latest(instance, tables)
    found: dict[str, dg.DagsterRun] = {}
    for launched, run in runs:
        stale = {key for key, last in latest.items() if not last or last.timestamp < launched}
        suspects = [table for table in tables if str(table) not in found and assets_in(run, table) & stale]
        unmade = _unmade(instance, run) & stale if suspects else set()
        found |= {str(table): run for table in suspects if assets_in(run, table) & unmade}
    return found


def failed_runs(instance: dg.DagsterInstance, table: TableConfig, limit: int) -> list[tuple[float, str, str]]:
    """When, which and why, for the recent runs in which one of the table's steps failed."""
    return [
        (launched, run.run_id, step_failure(instance, run, table))
        for launched, run in failed(instance, limit)
        if assets_in(run, table) and assets_in(run, table) & _unmade(instance, run)
    ]


def failed(instance: dg.DagsterInstance, limit: int) -> list[tuple[float, dg.DagsterRun]]:
    """The runs that failed or were stopped midway, newest first, each with its start.

    A run that reaches its time limit may end either way. The time of creation is a last resort: SQLite keeps it
    in whole seconds.
    """
    ended = dg.RunsFilter(statuses=[Status.FAILURE, Status.CANCELED])
    return [
        (record.start_time or record.create_timestamp.timestamp(), record.dagster_run)
        for record in instance.get_run_records(ended, limit=limit)
        if record.start_time or record.dagster_run.status == Status.FAILURE
    ]


def _unmade(instance: dg.DagsterInstance, run: dg.DagsterRun) -> set[dg.AssetKey | None]:
    """By the run's own plan, since its job may have gained tables since."""
    planned, made = (
        {record.asset_key for record in instance.get_records_for_run(run.run_id, of_type=kind).records}
        for kind in (Event.ASSET_MATERIALIZATION_PLANNED, Event.ASSET_MATERIALIZATION)
    )
    return planned - made


def step_failure(instance: dg.DagsterInstance, run: dg.DagsterRun, table: TableConfig) -> str:
    return run_failure(instance, run, steps_of(table))
