"""Every use of Dagster that its documentation does not cover, each with the reason that it is needed.

Check this file when moving to another minor version of Dagster. A test keeps such uses out of all others.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

# The history of a check can be filtered by status only with this enum.
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus

# `@dg.definitions` returns this type, and the command has to recognise one in a host's module.
from dagster.components.definitions import LazyDefinitions

# Dagster's own integrations make their `translation` attribute with this, and `dagster` does not export it.
from dagster.components.utils.translation import TranslationFnResolver

# Events hold their errors as this type. It is used in annotations only.
from dagster_shared.error import SerializableErrorInfo

__all__ = ["SerializableErrorInfo", "TranslationFnResolver"]

NO_OUTPUT_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
"""The `compute_logs` setting that captures nothing. Dagster's documentation names the class by this module."""

# Runs. The documented methods of an instance read runs and materializations, but no other event, and change no run.


def events_of(
    instance: dg.DagsterInstance, run_id: str, kinds: Collection[dg.DagsterEventType]
) -> list[dg.DagsterEvent]:
    """The run's events of these kinds, oldest first."""
    return [entry.get_dagster_event() for entry in instance.all_logs(run_id, of_type=set(kinds))]


def last_event_time(instance: dg.DagsterInstance, run_id: str) -> float | None:
    records = instance.get_records_for_run(run_id, limit=1, ascending=False).records
    return records[0].timestamp if records else None


def plan_id(run: dg.DagsterRun) -> str:
    """An id that runs of the same steps share. It spares a query for each run of a host's jobs."""
    return run.execution_plan_snapshot_id or run.run_id


def add_tags(instance: dg.DagsterInstance, run_id: str, tags: Mapping[str, str]) -> None:
    instance.add_run_tags(run_id, tags)


def fail_run(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    instance.report_run_failed(run, why)


def default_time_limit(instance: dg.DagsterInstance) -> int:
    """`run_monitoring.max_runtime_seconds` of dagster.yaml, or 0."""
    return instance.run_monitoring_max_runtime_seconds


# Events. `event_specific_data` is documented, but the classes that it holds are not.


def error_in(event: dg.DagsterEvent) -> SerializableErrorInfo | None:
    """The error of a failure, a retry or an engine event."""
    return getattr(event.event_specific_data, "error", None)


def failure_description(event: dg.DagsterEvent) -> str | None:
    """The description of the `dg.Failure` that failed a step, if one did."""
    failure = event.step_failure_data.user_failure_data
    return failure.description if failure else None


def failure_metadata(event: dg.DagsterEvent) -> dict[str, Any]:
    """The metadata of the `dg.Failure` that failed a step, if one did."""
    failure = event.step_failure_data.user_failure_data
    return {name: entry.value for name, entry in failure.metadata.items()} if failure else {}


def was_interrupted(event: dg.DagsterEvent) -> bool:
    """Whether this is the failure of a run whose process got a signal."""
    reason = event.job_failure_data.failure_reason if event.is_run_failure else None
    return reason is not None and reason.value == "UNEXPECTED_TERMINATION"


def started_resources(event: dg.DagsterEvent) -> Collection[str]:
    """The resource keys of a RESOURCE_INIT_SUCCESS event."""
    return event.engine_event_data.metadata.keys()


def materialization_in(event: dg.DagsterEvent) -> dg.AssetMaterialization:
    return event.step_materialization_data.materialization


def evaluation_in(event: dg.DagsterEvent) -> dg.AssetCheckEvaluation:
    return event.asset_check_evaluation_data


def logged_in(record: logging.LogRecord) -> tuple[dg.DagsterEvent | None, str]:
    """The event behind a line of a run's log, if it has one, and its text without Dagster's prefix."""
    meta = getattr(record, "dagster_meta", {})
    event = getattr(record, "dagster_event", None) or meta.get("dagster_event")
    return event, meta.get("orig_message", record.getMessage())


# Checks. Only the UI's GraphQL API is documented to read their results.


def checks_not_passed(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> set[dg.AssetCheckKey]:
    """The checks whose latest execution failed, or is only planned."""
    latest = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return {
        key for key, record in latest.items() if record.status != AssetCheckExecutionRecordStatus.SUCCEEDED
    }


def check_results(
    instance: dg.DagsterInstance, key: dg.AssetCheckKey, limit: int
) -> list[tuple[dg.AssetCheckEvaluation, float]]:
    """The check's latest results, newest first, each with the time that it was recorded."""
    evaluated = {AssetCheckExecutionRecordStatus.SUCCEEDED, AssetCheckExecutionRecordStatus.FAILED}
    records = instance.event_log_storage.get_asset_check_execution_history(key, limit, status=evaluated)
    return [(r.evaluation, r.event.timestamp) for r in records if r.evaluation and r.event]


def check_output_name(spec: dg.AssetCheckSpec) -> str:
    """The op's output for a check. Yielding it bare is the only way to report no result for a declared check."""
    return spec.get_python_identifier()


# Pools. Only the UI and the command line are documented to show and free their slots.


@dataclass(frozen=True)
class PoolUse:
    """The ids of the runs that use some pools."""

    waiting: set[str]
    holding: set[str]


def pool_use(instance: dg.DagsterInstance, pools: Sequence[str]) -> PoolUse:
    use, storage = PoolUse(set(), set()), instance.event_log_storage
    for pool in pools if storage.supports_global_concurrency_limits else ():
        info = storage.get_concurrency_info(pool)
        use.waiting.update(info.pending_run_ids)
        use.holding.update(info.active_run_ids, info.assigned_run_ids)
    return use


def free_slots(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.event_log_storage.free_concurrency_slots_for_run(run_id)


# The daemon. Only the GraphQL API is documented to give its state, and `status` must work without a webserver.


@dataclass(frozen=True)
class ScheduleState:
    running: bool
    last_tick_at: float | None
    last_error: SerializableErrorInfo | None
    """The error of the latest tick that has ended."""


def schedule_state(instance: dg.DagsterInstance, name: str) -> ScheduleState | None:
    """None for a schedule that the daemon has never seen."""
    states = instance.all_instigator_state() if instance.schedule_storage else []
    state = next((state for state in states if state.instigator_name == name), None)
    if state is None:
        return None
    # The newest may be under way.
    ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=2)
    ended = [tick for tick in ticks if tick.end_timestamp or tick.error]
    return ScheduleState(
        running=state.is_running,
        last_tick_at=ticks[0].timestamp if ticks else None,
        last_error=ended[0].error if ended else None,
    )


def daemon_heartbeats(instance: dg.DagsterInstance) -> dict[str, float]:
    """The time of the last heartbeat of each of the daemon's threads."""
    return {name: beat.timestamp for name, beat in instance.get_daemon_heartbeats().items()}


# Config. The error's message quotes the values, which may be secrets, so only its undocumented parts are safe.


@dataclass(frozen=True)
class ConfigMistake:
    path: Sequence[str]
    reason: str
    keys: Sequence[str]


def config_mistakes(error: dg.DagsterInvalidConfigError) -> list[ConfigMistake]:
    mistakes = []
    for found in error.errors:
        details = found.error_data
        keys = [details.field_name] if hasattr(details, "field_name") else getattr(details, "field_names", [])
        mistakes.append(ConfigMistake(found.stack.levels, found.reason.value, keys))
    return mistakes


# Resources. The documented way to read a resource's `dg.EnvVar`s outside a run, `build_resources`, sets up logging.


def with_variables_read(resource: dg.ConfigurableResource[Any]) -> Any:
    return resource.process_config_and_initialize()


# Definitions. Only Dagster's own commands are documented to find them in a module.


def resources_in(value: object) -> list[object]:
    """The resources of a module's attribute, if it is definitions in any of the forms that Dagster loads."""
    if isinstance(value, LazyDefinitions) and not value.has_context_arg:
        value = value()
    if isinstance(value, dg.Definitions):
        return list((value.resources or {}).values())
    if isinstance(value, dg.RepositoryDefinition):
        return list(value.get_top_level_resources().values())
    return []


# Celery. dagster-celery documents a command that starts a worker, and no way to make its app with other settings.


def celery_app(**settings: Any) -> Any:
    from dagster_celery.executor import CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    app = make_app(CeleryExecutor.for_cli(**settings).app_args())
    create_task(app)
    return app
