"""Each source's sensors: first loads, unpublished watermarks and deleted rows."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import dagster as dg

from sync_assets.config import Config
from sync_assets.defs import comparisons, history, verify_runs
from sync_assets.defs.dead_runs import end_dead_runs
from sync_assets.defs.jobs import SourceJobs
from sync_assets.defs.naming import FIRST_LOAD_TAG, RESUME_TAG, redshift_key, s3_key, verify_job_name
from sync_assets.defs.partitions import exists, key_of, last_closed
from sync_assets.defs.resources import open_connections
from sync_assets.defs.standing import Skips, heads
from sync_assets.settings import TableConfig

MOST_TRIES = 5
FIRST_WAIT_SECONDS = 120

Evaluate = Callable[[dg.SensorEvaluationContext, Skips, dict[str, Any], datetime], list[dg.RunRequest]]
"""Also takes the sensor's memory, which it changes in place, and the time."""


def source_sensors(
    config: Config, tables: Sequence[TableConfig], jobs: SourceJobs
) -> list[dg.SensorDefinition]:
    name, enabled = tables[0].source_name, tables[0].source.schedule.enabled

    def sensor(suffix: str, job: Any, evaluate: Evaluate, description: str) -> dg.SensorDefinition:
        @dg.sensor(
            name=f"{name}_{suffix}",
            job=job,
            minimum_interval_seconds=30,
            default_status=dg.DefaultSensorStatus.RUNNING if enabled else dg.DefaultSensorStatus.STOPPED,
            description=description,
        )
        def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            skips, memory = Skips(context.log), json.loads(context.cursor or "{}")
            requests = evaluate(context, skips, memory, datetime.now(UTC))
            if requests:
                skips.log()
            return dg.SensorResult(requests, None if requests else skips.reason(), cursor=json.dumps(memory))

        return tick

    sensors = [
        sensor(
            "first_run", jobs.both, partial(_first_runs, config, tables), "Loads tables that never completed."
        ),
        sensor(
            "unpublished",
            jobs.load,
            partial(_unpublished, config, tables),
            "Ends runs whose process has died, and publishes what was landed and not loaded.",
        ),
    ]
    if watched := [t for t in tables if comparisons.watches_deletes(t)]:
        sensors.append(
            sensor(
                "deletes",
                jobs.verify,
                partial(_deletes, watched),
                "Compares keys, and repairs deleted, missing and repeated rows.",
            )
        )
    return sensors


def _may_try(memory: dict[str, Any], table: TableConfig, goal: int, now: datetime, skips: Skips) -> bool:
    """Count a try at getting `table` to entry `goal`, unless it is too soon or there were too many.

    Dagster never launches a run_key twice, even after a failure, so the sensors count for themselves.
    """
    last_goal, tries, at = memory.get(table.name, (goal, 0, 0))
    tries = tries if last_goal == goal else 0
    if tries >= MOST_TRIES:
        skips.add(table, f"gave up after {MOST_TRIES} tries; mend the cause and run it by hand")
        return False
    if tries and now.timestamp() < at + FIRST_WAIT_SECONDS * 2 ** (tries - 1):
        skips.add(table, f"try {tries} failed, and the next one waits")
        return False
    memory[table.name] = (goal, tries + 1, now.timestamp())
    return True


def _first_runs(
    config: Config,
    tables: Sequence[TableConfig],
    context: dg.SensorEvaluationContext,
    skips: Skips,
    memory: dict[str, Any],
    now: datetime,
) -> list[dg.RunRequest]:
    source = tables[0].source
    idle, last = skips.idle(context.instance, tables), last_closed(source, now - source.settle)
    requests = []
    for table, head in heads(open_connections(config), idle, skips) if idle else ():
        if head:
            memory.pop(table.name, None)
        elif not table.traits.starts_unasked:
            skips.add(table, 'never read in full unasked; run it once with bulk_mode: "full"')
        elif last is None:
            skips.add(table, "the first partition has not closed yet")
        elif _may_try(memory, table, 1, now, skips):
            context.log.info(f"{table} has never completed, so it is read from the beginning.")
            requests.append(
                dg.RunRequest(
                    run_key=f"{table.name}@{now.timestamp()}",
                    partition_key=key_of(last),
                    asset_selection=[s3_key(table), redshift_key(table)],
                    tags={FIRST_LOAD_TAG: table.source_name, RESUME_TAG: "true"},
                )
            )
    return requests


def _unpublished(
    config: Config,
    tables: Sequence[TableConfig],
    context: dg.SensorEvaluationContext,
    skips: Skips,
    memory: dict[str, Any],
    now: datetime,
) -> list[dg.RunRequest]:
    end_dead_runs(context.instance, config, tables, context.log, now)
    idle = skips.idle(context.instance, tables)
    recorded = history.recorded(context.instance, idle) if idle else {}
    by_partition: dict[str, list[dg.AssetKey]] = defaultdict(list)
    for table in idle:
        at = recorded[str(table)]
        if not (at.landed and at.partition and at.landed.entry > at.position):
            memory.pop(table.name, None)
        elif not exists(table.source, at.partition, now):
            skips.add(table, "its watermark is of a partition that is gone; the next run publishes it")
        elif _may_try(memory, table, at.position + 1, now, skips):
            by_partition[at.partition].append(redshift_key(table))
    return [
        dg.RunRequest(run_key=f"{partition}@{now.timestamp()}", partition_key=partition, asset_selection=keys)
        for partition, keys in by_partition.items()
    ]


def _deletes(
    tables: Sequence[TableConfig],
    context: dg.SensorEvaluationContext,
    skips: Skips,
    memory: dict[str, Any],
    now: datetime,
) -> list[dg.RunRequest]:
    source = tables[0].source_name
    due = [
        table
        for table in skips.comparable(context.instance, tables, verify_job_name(source))
        if now.timestamp() - memory.get(table.name, 0) >= table.options.deletes_every.total_seconds()
    ]
    memory.update({table.name: now.timestamp() for table in due})
    return (
        [dg.RunRequest(run_config=verify_runs.run_config(source, due, repair=True, keys_only=True))]
        if due
        else []
    )
