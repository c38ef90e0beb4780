"""Each source's schedule, and its optional schedule of comparisons."""

from collections.abc import Sequence
from datetime import UTC, datetime

import dagster as dg

from sync_assets.config import Config
from sync_assets.defs import history, verify_runs
from sync_assets.defs.dead_runs import end_dead_runs
from sync_assets.defs.jobs import SourceJobs
from sync_assets.defs.naming import (
    MAX_RUNTIME_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    RESUME_TAG,
    TICK_TAG,
    redshift_key,
    s3_key,
    schedule_name,
    verify_job_name,
)
from sync_assets.defs.partitions import cron, key_of, last_closed
from sync_assets.defs.resources import open_connections
from sync_assets.defs.standing import Skips, heads
from sync_assets.model.window import floor
from sync_assets.settings import TableConfig
from sync_assets.settings.source import first_boundary

MOST_PARTITIONS = 24
"""Dagster writes two events for each partition of each asset. The window reaches back further regardless."""


def source_schedules(
    config: Config, tables: Sequence[TableConfig], jobs: SourceJobs
) -> list[dg.ScheduleDefinition]:
    name, source = tables[0].source_name, tables[0].source
    status = dg.DefaultScheduleStatus.RUNNING if source.schedule.enabled else dg.DefaultScheduleStatus.STOPPED

    @dg.schedule(
        name=schedule_name(name),
        job=jobs.both,
        cron_schedule=cron(source.every, source.settle),
        execution_timezone="UTC",
        default_status=status,
        description="Brings each table from where it stands to the last closed partition.",
    )
    def sync(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        end_dead_runs(context.instance, config, tables, context.log, datetime.now(UTC))
        return _tick(config, tables, context)

    if source.verify.every is None:
        return [sync]

    @dg.schedule(
        name=schedule_name(verify_job_name(name)),
        job=jobs.verify,
        cron_schedule=cron(source.verify.every, source.settle + source.every / 2),
        execution_timezone="UTC",
        default_status=status,
        description="Compares each table with its source.",
    )
    def verify(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        skips = Skips(context.log)
        if due := skips.comparable(context.instance, tables, jobs.verify.name):
            skips.log()
            return dg.RunRequest(run_config=verify_runs.run_config(name, due, repair=source.verify.repair))
        return skips.reason()

    return [sync, verify]


def _tick(
    config: Config, tables: Sequence[TableConfig], context: dg.ScheduleEvaluationContext
) -> dg.RunRequest | dg.SkipReason:
    source, skips = tables[0].source, Skips(context.log)
    if not (idle := skips.idle(context.instance, tables)):
        return skips.reason()
    last = last_closed(source, context.scheduled_execution_time.astimezone(UTC) - source.settle)
    if last is None:
        return dg.SkipReason("The first partition has not closed yet.")
    recorded = history.recorded(context.instance, idle)
    due, first = [], last
    for table, head in heads(open_connections(config), idle, skips):
        if head is None:
            skips.add(table, "never completed, and a first load gets a run of its own")
            continue
        reached = floor(head.complete_until, source.every)
        resting = table.options.min_interval and last + source.every - reached < table.options.min_interval
        if resting and recorded[str(table)].position >= head.number:
            skips.add(table, "read less than min_interval ago")
            continue
        due.append(table)
        first = min(first, reached)
    if not due:
        return skips.reason()
    skips.log()
    first = max(first, last - (MOST_PARTITIONS - 1) * source.every, first_boundary(source))
    return dg.RunRequest(
        asset_selection=[key for table in due for key in (s3_key(table), redshift_key(table))],
        tags={
            RANGE_START_TAG: key_of(first),
            RANGE_END_TAG: key_of(last),
            RESUME_TAG: "true",
            TICK_TAG: "true",
            MAX_RUNTIME_TAG: str(int(source.schedule.max_runtime.total_seconds())),
        },
    )
