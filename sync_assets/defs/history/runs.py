"""Which runs are a table's own, and which of them are in flight or have failed.

A run belongs to a table if it is to materialize one of the table's assets. Its job's name says nothing: a host may
select our assets in any job, and another code location may have a job with the name of one of ours.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import dagster as dg

from sync_assets.defs import internals
from sync_assets.defs.history import materializations
from sync_assets.defs.specs.names import TICK_TAG, VERIFY_TAG
from sync_assets.defs.specs.tables import SyncedTable

Event = dg.DagsterEventType
Status = dg.DagsterRunStatus

_UNFINISHED = [Status.QUEUED, Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]
_PAGE = 100
_MOST_FAILURES_SEARCHED = 2_000


@dataclass(frozen=True)
class FailedRun:
    run: dg.DagsterRun
    started_at: float
    assets: Collection[dg.AssetKey]


class RunAssets:
    """Finds the assets that runs are to materialize, with one query for all the runs that have the same steps."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._by_plan: dict[str, frozenset[dg.AssetKey]] = {}

    def of(self, run: dg.DagsterRun) -> frozenset[dg.AssetKey]:
        if run.asset_selection:
            return frozenset(run.asset_selection)
        plan = internals.plan_id(run)
        if plan not in self._by_plan:
            self._by_plan[plan] = _assets_with(self._instance, run, Event.ASSET_MATERIALIZATION_PLANNED)
        return self._by_plan[plan]


def _assets_with(instance: dg.DagsterInstance, run: dg.DagsterRun, kind: Event) -> frozenset[dg.AssetKey]:
    """The assets that have an event of this kind in the run."""
    return frozenset(e.asset_key for e in internals.events_of(instance, run.run_id, [kind]) if e.asset_key)


def with_status(instance: dg.DagsterInstance, statuses: Sequence[Status]) -> list[dg.DagsterRun]:
    return [record.dagster_run for record in instance.get_run_records(dg.RunsFilter(statuses=statuses))]


def in_flight(instance: dg.DagsterInstance, tables: Sequence[SyncedTable], *, ticks: bool = True) -> set[str]:
    """The tables that have a run queued or under way. Without `ticks`, the schedule's runs do not count."""
    assets, busy = RunAssets(instance), set[dg.AssetKey]()
    for run in with_status(instance, _UNFINISHED):
        if ticks or TICK_TAG not in run.tags:
            busy |= assets.of(run)
    return {str(table) for table in tables if busy.intersection(table.asset_keys)}


def comparison_in_flight(instance: dg.DagsterInstance, source: str) -> bool:
    comparing = dg.RunsFilter(tags={VERIFY_TAG: source}, statuses=_UNFINISHED)
    return bool(instance.get_run_records(comparing, limit=1))


def failed(instance: dg.DagsterInstance, tables: Sequence[SyncedTable], limit: int) -> list[FailedRun]:
    """The latest runs of these tables, or of their sources' verify jobs, that failed or were stopped midway."""
    keys = {key for table in tables for key in table.asset_keys}
    sources = {table.source_name for table in tables}
    assets, found = RunAssets(instance), []
    for record in islice(_ended_badly(instance), _MOST_FAILURES_SEARCHED):
        run = record.dagster_run
        never_started = not record.start_time and run.status == Status.CANCELED
        if never_started:
            continue
        if run.tags.get(VERIFY_TAG) in sources or keys & assets.of(run):
            # The time of creation is a last resort: SQLite keeps it in whole seconds.
            started_at = record.start_time or record.create_timestamp.timestamp()
            found.append(FailedRun(run, started_at, assets.of(run)))
        if len(found) == limit:
            break
    return found


def _ended_badly(instance: dg.DagsterInstance) -> Iterator[dg.RunRecord]:
    """Failed and cancelled runs, newest first. A run that reaches its time limit may end either way."""
    ended, cursor = dg.RunsFilter(statuses=[Status.FAILURE, Status.CANCELED]), None
    while page := instance.get_run_records(ended, limit=_PAGE, cursor=cursor):
        yield from page
        cursor = page[-1].dagster_run.run_id


def unmaterialized(instance: dg.DagsterInstance, run: dg.DagsterRun) -> frozenset[dg.AssetKey]:
    """The assets that the run planned to materialize, and did not."""
    planned = _assets_with(instance, run, Event.ASSET_MATERIALIZATION_PLANNED)
    return planned - _assets_with(instance, run, Event.ASSET_MATERIALIZATION)


def standing_failures(
    instance: dg.DagsterInstance, tables: Sequence[SyncedTable], failures: Sequence[FailedRun]
) -> dict[str, dg.DagsterRun]:
    """The newest of these runs that failed each table, if that asset has not been materialized since."""
    latest = materializations.latest(instance, tables)
    found: dict[str, dg.DagsterRun] = {}
    for failure in failures:
        older = {key for key, last in latest.items() if not last or last.timestamp < failure.started_at}
        suspect_keys = older.intersection(failure.assets)
        suspects = [t for t in tables if str(t) not in found and suspect_keys.intersection(t.asset_keys)]
        if not suspects:
            continue
        failed_keys = suspect_keys & unmaterialized(instance, failure.run)
        found |= {str(t): failure.run for t in suspects if failed_keys.intersection(t.asset_keys)}
    return found


def failures_of(instance: dg.DagsterInstance, table: SyncedTable, limit: int) -> list[FailedRun]:
    """The recent runs that did not materialize one of the table's assets, though they were to."""
    return [
        failure
        for failure in failed(instance, [table], limit)
        if unmaterialized(instance, failure.run).intersection(table.asset_keys)
    ]
