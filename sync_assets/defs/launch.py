"""Running tables from outside Dagster's own commands, as a real run."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

import dagster as dg
from dagster._core.events import RunFailureReason

from sync_assets.config import load_config
from sync_assets.defs import checks, comparisons, history
from sync_assets.defs.build import build_definitions
from sync_assets.defs.metadata import values_in
from sync_assets.defs.naming import PARTITION_TAG, RESUME_TAG, UNTIL_TAG, op_name, redshift_key, s3_key
from sync_assets.defs.partitions import key_of
from sync_assets.defs.sqlite import kept_open
from sync_assets.errors import ConfigError
from sync_assets.settings import TableConfig

_INTERRUPTED = RunFailureReason.UNEXPECTED_TERMINATION


@dataclass(frozen=True)
class Outcome:
    table: TableConfig
    landed: dict[str, Any]
    published: dict[str, Any]
    """The metadata of the two materializations; empty for one that did not happen."""
    failure: str | None
    errors: list[str]
    """The checks that failed on the table, each with its remedy."""
    warnings: list[str]
    """Its lag, and what an earlier comparison found."""


@lru_cache(maxsize=1)
def sync_job(name: str, tables: str, launch_id: str) -> dg.JobDefinition:
    """The job with only these tables. Executors call this again in each step's process.

    Dagster asks several times in one run, and caches by the arguments: `launch_id` keeps either cache from
    outliving a change to sync.yaml.
    """
    config = load_config()
    listed = {str(table): table for table in config.tables}
    if gone := [table for table in tables.split() if table not in listed]:
        raise ConfigError(f"sync.yaml no longer lists {', '.join(gone)}. Run again.")
    return build_definitions(config, [listed[table] for table in tables.split()]).resolve_job_def(name)


def launch(
    instance: dg.DagsterInstance,
    tables: Sequence[TableConfig],
    partition: datetime,
    options: dict[str, Any],
    quiet: bool,
    extract_only: bool = False,
    current: bool = True,
) -> list[Outcome]:
    """One run of these tables, which belong to one source. `options` is each extract's run config.

    Dagster turns Ctrl-C into a failed run. It is raised again here, so that the caller stops too.
    """
    name = f"{tables[0].source_name}_{'extract' if extract_only else 'sync'}"
    keys = (s3_key,) if extract_only else (s3_key, redshift_key)
    arguments = {"name": name, "tables": " ".join(map(str, tables)), "launch_id": uuid.uuid4().hex}
    with (
        kept_open(instance),
        dg.execute_job(
            dg.build_reconstructable_job(__name__, "sync_job", reconstructable_kwargs=arguments),
            instance,
            asset_selection=[key(table) for table in tables for key in keys],
            tags={
                PARTITION_TAG: key_of(partition),
                RESUME_TAG: "true",
                **({} if current else {UNTIL_TAG: "true"}),
            },
            run_config={
                "loggers": {"plain": {"config": {"quiet": quiet}}},
                "ops": {op_name(s3_key(t)): {"config": options} for t in tables},
            },
        ) as result,
    ):
        run = result.dagster_run
        failed_checks = [check for check in result.get_asset_check_evaluations() if not check.passed]
        if any(
            e.is_run_failure and e.job_failure_data.failure_reason == _INTERRUPTED for e in result.all_events
        ):
            raise KeyboardInterrupt
    records = instance.get_records_for_run(
        run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION
    ).records
    made = {record.asset_key: values_in(record) for record in records}
    return [
        Outcome(
            table,
            made.get(s3_key(table), {}),
            made.get(redshift_key(table), {}),
            None if keys[-1](table) in made else history.step_failure(instance, run, table),
            *_complaints(table, failed_checks),
        )
        for table in tables
    ]


def _complaints(table: TableConfig, failed: Sequence[dg.AssetCheckEvaluation]) -> tuple[list[str], list[str]]:
    """The errors and the warnings. A verdict is a warning, since a publication only repeats it."""
    errors, warnings = [], []
    for check in (check for check in failed if check.asset_key == redshift_key(table)):
        if check.check_name in checks.ERRORS:
            errors.append(checks.complaint(table, check))
        elif check.check_name == checks.FRESH:
            warnings.append(checks.complaint(table, check))
        else:
            warnings.append(comparisons.complaint(table, check))
    return errors, warnings
