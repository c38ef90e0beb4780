"""Running tables from the `sync-assets` command, as a real Dagster run."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import dagster as dg

from sync_assets.defs import internals
from sync_assets.defs.build import code_location
from sync_assets.defs.checks import comparisons, publication
from sync_assets.defs.history.causes import run_failure
from sync_assets.defs.history.materializations import values_of
from sync_assets.defs.project.load import load_pipelines
from sync_assets.defs.project.recorded_keys import TableKeys, keys_of, with_keys
from sync_assets.defs.specs.names import extract_op
from sync_assets.defs.specs.pipeline import Pipeline
from sync_assets.defs.specs.tables import SyncedTable
from sync_assets.errors import ConfigError

_launching: dict[str, Pipeline] = {}
"""The pipelines of the runs that this process is making, so that it need not load their project again."""


@dataclass(frozen=True)
class Outcome:
    """What a run did for one table."""

    table: SyncedTable
    landed: dict[str, Any]
    published: dict[str, Any]
    """The metadata of the two materializations; empty for one that did not happen."""
    failure: str | None
    errors: list[str]
    """The checks that failed on the table, each with its remedy."""
    warnings: list[str]
    """Its lag, and what an earlier comparison found."""


def launch(
    instance: dg.DagsterInstance,
    pipeline: Pipeline,
    tables: Sequence[SyncedTable],
    *,
    tags: Mapping[str, str],
    extract_config: Mapping[str, Any],
    extract_only: bool,
    quiet: bool,
) -> list[Outcome]:
    """Make one run of these tables, which belong to one source.

    Dagster turns Ctrl-C into a failed run. It is raised again here, so that the caller stops too.
    """
    name = f"{tables[0].source_name}_{'extract' if extract_only else 'sync'}"
    selection = [table.s3_key for table in tables]
    if not extract_only:
        selection += [table.redshift_key for table in tables]
    run_config = {
        "loggers": {"plain": {"config": {"quiet": quiet}}},
        "ops": {extract_op(table): {"config": dict(extract_config)} for table in tables},
    }
    launch_id = uuid.uuid4().hex
    _launching[launch_id] = pipeline
    try:
        job = reconstructable_job(name, tables, launch_id)
        result = dg.execute_job(job, instance, asset_selection=selection, tags=tags, run_config=run_config)
    finally:
        del _launching[launch_id]
    if any(map(internals.was_interrupted, result.all_events)):
        raise KeyboardInterrupt
    return _outcomes(instance, result, tables, extract_only)


def reconstructable_job(name: str, tables: Sequence[SyncedTable], launch_id: str) -> Any:
    """The job with only these tables, in the form that an executor can build again in each step's process."""
    keys = json.dumps({str(table): asdict(keys_of(table)) for table in tables})
    arguments = {"name": name, "keys": keys, "launch_id": launch_id}
    return dg.build_reconstructable_job(__name__, "sync_job", reconstructable_kwargs=arguments)


@lru_cache(maxsize=1)
def sync_job(name: str, keys: str, launch_id: str) -> dg.JobDefinition:
    """Build the job for `reconstructable_job`.

    Dagster asks several times in one run, and caches by the arguments: `launch_id` keeps either cache from
    outliving a change to sync.yaml.
    """
    wanted = {table: TableKeys(**given) for table, given in json.loads(keys).items()}
    for pipeline in [_launching[launch_id]] if launch_id in _launching else load_pipelines():
        tables = tuple(with_keys(t, wanted[str(t)]) for t in pipeline.tables if str(t) in wanted)
        if len(tables) == len(wanted):
            return code_location(replace(pipeline, tables=tables)).resolve_job_def(name)
    raise ConfigError(f"sync.yaml no longer lists all of {', '.join(wanted)}. Run again.")


def _outcomes(
    instance: dg.DagsterInstance,
    result: dg.JobExecutionResult,
    tables: Sequence[SyncedTable],
    extract_only: bool,
) -> list[Outcome]:
    events = result.get_asset_materialization_events()
    made = {event.asset_key: values_of(internals.materialization_in(event)) for event in events}
    failed_checks = [check for check in result.get_asset_check_evaluations() if not check.passed]
    outcomes = []
    for table in tables:
        goal = table.s3_key if extract_only else table.redshift_key
        failure = None if goal in made else run_failure(instance, result.dagster_run, table.step_keys)
        errors, warnings = _complaints(table, failed_checks)
        landed, published = made.get(table.s3_key, {}), made.get(table.redshift_key, {})
        outcomes.append(Outcome(table, landed, published, failure, errors, warnings))
    return outcomes


def _complaints(table: SyncedTable, failed: Sequence[dg.AssetCheckEvaluation]) -> tuple[list[str], list[str]]:
    """The table's errors and its warnings. A verdict is a warning, since a publication only repeats it."""
    errors, warnings = [], []
    for check in (check for check in failed if check.asset_key == table.redshift_key):
        if check.check_name in publication.ERRORS:
            errors.append(publication.complaint(table, check))
        elif check.check_name == publication.FRESH:
            warnings.append(publication.complaint(table, check))
        else:
            warnings.append(comparisons.complaint(table, check))
    return errors, warnings
