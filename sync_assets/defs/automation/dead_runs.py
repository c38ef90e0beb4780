"""Ending the runs whose process has died, so that their tables and pool slots are free again.

Dagster notices a death only while the code server that started the process lives. After a reboot, or when
`sync-assets run` is killed, the run would stay STARTED until its time limit.
"""

import json
import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime

import dagster as dg

from sync_assets.defs import internals
from sync_assets.defs.history import runs
from sync_assets.defs.history.causes import silent_since
from sync_assets.defs.resources import heartbeat
from sync_assets.defs.specs import names
from sync_assets.defs.specs.names import ALIVE_TAG, MISSED_TAG, VERIFY_TAG
from sync_assets.defs.specs.pipeline import Pipeline

Event = dg.DagsterEventType
Status = dg.DagsterRunStatus

SILENCE_SECONDS = 180
SECOND_LOOK_SECONDS = 25
"""Longer than the pause between two beats, and shorter than that between two ticks of a sensor."""

_PLANNED = {Event.ASSET_MATERIALIZATION_PLANNED, Event.ASSET_CHECK_EVALUATION_PLANNED}
_STEP_BEGINS = {Event.STEP_START, Event.STEP_RESTARTED}
_STEP_ENDS = {Event.STEP_SUCCESS, Event.STEP_FAILURE, Event.STEP_UP_FOR_RETRY}
# A run's executor is recorded only in these words of Dagster's.
_LOCAL_EXECUTORS = ("Executing steps in process", "Executing steps using multiprocess executor")


@dataclass
class _Activity:
    """What a run's events say that it is doing. The step None stands for the run's own process."""

    planned: set[str | None] = field(default_factory=set)
    under_way: set[str | None] = field(default_factory=set)
    connected: set[str | None] = field(default_factory=set)
    """The steps that have opened our connections. A process beats while it has them open."""
    is_local: bool = False
    """Whether its executor starts a step at once, with no wait for a worker or a container."""


def end_dead_runs(
    instance: dg.DagsterInstance, pipeline: Pipeline, source: str, logger: logging.Logger, now: datetime
) -> None:
    """Fail the silent runs of the source's tables, and free its pools of ended runs."""
    pools = internals.pool_use(instance, [names.extract_pool(source), names.load_pool(source)])
    keys = {key for table in pipeline.tables_of(source) for key in table.asset_keys}
    assets = runs.RunAssets(instance)
    for run in runs.with_status(instance, [Status.STARTED, Status.CANCELING]):
        # A comparison that an earlier release launched has no tag, and is known by the slot that it holds.
        is_comparison = run.tags.get(VERIFY_TAG) == source or (
            run.job_name == names.verify_job_name(source) and run.run_id in pools.holding
        )
        if not is_comparison and not keys & assets.of(run):
            continue
        sign = _last_sign(instance, pipeline, source, run, run.run_id in pools.waiting)
        if sign is not None and _stays_silent(instance, run, sign, now.timestamp()):
            why = silent_since(datetime.fromtimestamp(sign, UTC))
            logger.warning(f"Ending run {run.run_id[:8]}: {why}")
            internals.fail_run(instance, run, why)
    if users := pools.waiting | pools.holding:
        ended = dg.RunsFilter(run_ids=list(users), statuses=[Status.FAILURE, Status.CANCELED])
        for record in instance.get_run_records(ended):
            internals.free_slots(instance, record.dagster_run.run_id)


def _last_sign(
    instance: dg.DagsterInstance, pipeline: Pipeline, source: str, run: dg.DagsterRun, waits_for_slot: bool
) -> float | None:
    """When the run was last known to be alive. None if its silence would mean nothing."""
    activity = _activity(instance, run, pipeline.connections_key)
    our_steps = {step for name in pipeline.config.sources for step in _steps_of(pipeline, name)}
    if activity.under_way - our_steps - {None}:
        # A step of the host's is at work, and it owes us no sign of life.
        return None
    if activity.under_way & activity.connected:
        return float(run.tags[ALIVE_TAG]) if ALIVE_TAG in run.tags else None
    if waits_for_slot:
        # No step has a process that could beat. If the run is dead, it will not take the slot when its turn comes.
        heartbeat.beat(instance, run.run_id, pipeline)
        return None
    if activity.under_way or not activity.is_local:
        return None
    if not activity.planned <= _steps_of(pipeline, source):
        # Another's step may be waiting for its own pool, or for a retry.
        return None
    last_event = internals.last_event_time(instance, run.run_id)
    return None if last_event is None else max(last_event, float(run.tags.get(ALIVE_TAG, 0)))


def _steps_of(pipeline: Pipeline, source: str) -> set[str]:
    return {names.verify_op_name(source), *(step for t in pipeline.tables_of(source) for step in t.step_keys)}


def _activity(instance: dg.DagsterInstance, run: dg.DagsterRun, connections_key: str) -> _Activity:
    kinds = {Event.ENGINE_EVENT, Event.RESOURCE_INIT_SUCCESS, *_PLANNED, *_STEP_BEGINS, *_STEP_ENDS}
    activity = _Activity()
    for event in internals.events_of(instance, run.run_id, kinds):
        if event.event_type in _PLANNED:
            activity.planned.add(event.step_key)
        elif event.event_type in _STEP_BEGINS:
            activity.under_way.add(event.step_key)
        elif event.event_type in _STEP_ENDS:
            activity.under_way.discard(event.step_key)
        elif event.event_type == Event.RESOURCE_INIT_SUCCESS:
            activity.under_way.add(event.step_key)
            if connections_key in internals.started_resources(event):
                activity.connected.add(event.step_key)
        elif (event.message or "").startswith(_LOCAL_EXECUTORS):
            activity.is_local = True
    return activity


def _stays_silent(instance: dg.DagsterInstance, run: dg.DagsterRun, sign: float, now: float) -> bool:
    """Whether the last sign is old, and was the last at an earlier look too.

    One look would mistake a live run when its machine's clock is behind, or after Dagster's database was down.
    """
    if now - sign < SILENCE_SECONDS:
        return False
    missed = json.loads(run.tags.get(MISSED_TAG, "{}"))
    if missed.get("last_sign") != sign:
        internals.add_tags(
            instance, run.run_id, {MISSED_TAG: json.dumps({"last_sign": sign, "at": int(now)})}
        )
        return False
    return bool(now - missed["at"] >= SECOND_LOOK_SECONDS)
