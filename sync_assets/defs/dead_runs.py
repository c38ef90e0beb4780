"""Ending the runs whose process has died, so that their tables and pool slots are free again.

Dagster notices a death only while the code server that started the process lives. After a reboot, or when
`sync-assets run` is killed, the run would stay STARTED until its time limit.
"""

import json
import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import dagster as dg

from sync_assets.config import Config
from sync_assets.defs import heartbeat, history
from sync_assets.defs.causes import silent_since
from sync_assets.defs.naming import (
    ALIVE_TAG,
    CONNECTIONS,
    MISSED_TAG,
    extract_pool,
    load_pool,
    verify_job_name,
)
from sync_assets.settings import TableConfig

Event = dg.DagsterEventType
Status = dg.DagsterRunStatus

SILENCE_SECONDS = 180
SECOND_LOOK_SECONDS = 25
"""Longer than the pause between two beats, and shorter than that between two ticks of a sensor."""

_STEP_BEGINS = {Event.STEP_START, Event.STEP_RESTARTED}
_STEP_ENDS = {Event.STEP_SUCCESS, Event.STEP_FAILURE, Event.STEP_UP_FOR_RETRY}


def end_dead_runs(
    instance: dg.DagsterInstance,
    config: Config,
    tables: Sequence[TableConfig],
    logger: logging.Logger,
    now: datetime,
) -> None:
    """Fail the silent runs of these tables, which belong to one source, and free its pools of ended runs."""
    source, storage = tables[0].source_name, instance.event_log_storage
    names = (extract_pool(source), load_pool(source)) if storage.supports_global_concurrency_limits else ()
    pools = [storage.get_concurrency_info(name) for name in names]
    waiting = {run_id for pool in pools for run_id in pool.pending_run_ids}
    for run in instance.get_runs(dg.RunsFilter(statuses=[Status.STARTED, Status.CANCELING])):
        if run.job_name != verify_job_name(source) and not any(history.assets_in(run, t) for t in tables):
            continue
        sign = _last_sign(instance, config, run, run.run_id in waiting)
        if sign is not None and _stays_silent(instance, run, sign, now.timestamp()):
            why = silent_since(datetime.fromtimestamp(sign, UTC))
            logger.warning(f"Ending run {run.run_id[:8]}: {why}")
            instance.report_run_failed(run, why)
    holders = waiting.union(*(pool.active_run_ids | pool.assigned_run_ids for pool in pools))
    if holders:
        ended = dg.RunsFilter(run_ids=list(holders), statuses=[Status.FAILURE, Status.CANCELED])
        for run in instance.get_runs(ended):
            storage.free_concurrency_slots_for_run(run.run_id)


def _last_sign(
    instance: dg.DagsterInstance, config: Config, run: dg.DagsterRun, waits_for_slot: bool
) -> float | None:
    """When the run was last known to be alive. None if its silence would mean nothing."""
    working, beating = _at_work(instance, run)
    if beating:
        return float(run.tags[ALIVE_TAG]) if ALIVE_TAG in run.tags else None
    if waits_for_slot:
        # No step has a process that could beat. If the run is dead, it will not take the slot when its turn comes.
        heartbeat.beat(instance, run.run_id)
        return None
    if working or config.executor not in ("in_process", "multiprocess"):
        # The step is someone else's, or may be waiting for a worker or a container.
        return None
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return max(last[0].timestamp, float(run.tags.get(ALIVE_TAG, 0))) if last else None


def _at_work(instance: dg.DagsterInstance, run: dg.DagsterRun) -> tuple[bool, bool]:
    """Whether any step is under way, and whether one is in a process that beats.

    A process beats while it has the connections open. If it opened them for the whole run, the event has no step.
    """
    kinds = {Event.RESOURCE_INIT_SUCCESS, *_STEP_BEGINS, *_STEP_ENDS}
    under_way: set[str | None] = set()
    connected: set[str | None] = set()
    for entry in instance.all_logs(run.run_id, of_type=kinds):
        event = entry.get_dagster_event()
        if event.event_type in _STEP_ENDS:
            under_way.discard(event.step_key)
            continue
        under_way.add(event.step_key)
        if event.event_type not in _STEP_BEGINS and CONNECTIONS in event.engine_event_data.metadata:
            connected.add(event.step_key)
    return bool(under_way), bool(under_way & connected)


def _stays_silent(instance: dg.DagsterInstance, run: dg.DagsterRun, sign: float, now: float) -> bool:
    """Whether the last sign is old, and was the last at an earlier look too.

    One look would mistake a live run when its machine's clock is behind, or after Dagster's database was down.
    """
    if now - sign < SILENCE_SECONDS:
        return False
    missed = json.loads(run.tags.get(MISSED_TAG, "{}"))
    if missed.get("last_sign") != sign:
        instance.add_run_tags(run.run_id, {MISSED_TAG: json.dumps({"last_sign": sign, "at": int(now)})})
        return False
    return bool(now - missed["at"] >= SECOND_LOOK_SECONDS)
