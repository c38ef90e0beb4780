"""The `executor` setting as one of Dagster's own executors."""

from importlib import import_module
from typing import Any

import dagster as dg

from sync_assets.config import Config
from sync_assets.config.project import ExecutorName
from sync_assets.defs import internals
from sync_assets.errors import ConfigError

PRELOAD = "sync_assets.defs.preload"

# Each one's module and name.
_EXECUTORS: dict[ExecutorName, tuple[str, str]] = {
    "in_process": ("dagster", "in_process_executor"),
    "multiprocess": ("dagster", "multiprocess_executor"),
    "celery": ("dagster_celery", "celery_executor"),
    "k8s": ("dagster_k8s", "k8s_job_executor"),
    "ecs": ("dagster_aws.ecs", "ecs_executor"),
}
_DEFAULTS: dict[ExecutorName, dict[str, Any]] = {
    # A step forks from a process that has done the imports, and starts in a fraction of the time.
    "multiprocess": {"start_method": {"forkserver": {"preload_modules": [PRELOAD]}}},
}


def executor(config: Config) -> dg.ExecutorDefinition:
    """The executor that the config names, with `executor_config` checked and applied."""
    module, name = _EXECUTORS[config.executor]
    try:
        chosen: dg.ExecutorDefinition = getattr(import_module(module), name)
    except ImportError:
        raise ConfigError(
            f"executor: {config.executor} needs the extra of that name: "
            f"install sync-assets[{config.executor}]."
        ) from None
    given = _DEFAULTS.get(config.executor, {}) | config.executor_config
    if not given:
        return chosen
    # Dagster would find a mistake only at launch, and its message quotes the values, which may be secrets.
    if problems := _problems(chosen, given):
        raise ConfigError(f"{'; '.join(problems)}. See the config of Dagster's {name}.")
    return chosen.configured(given, name=chosen.name)


def _problems(chosen: dg.ExecutorDefinition, given: dict[str, Any]) -> list[str]:
    empty_job = dg.GraphDefinition("empty").to_job(executor_def=chosen)
    try:
        dg.validate_run_config(empty_job, {"execution": {"config": given}})
    except dg.DagsterInvalidConfigError as error:
        # A variable is looked up in post-processing, and it need only exist where runs are launched.
        mistakes = [m for m in internals.config_mistakes(error) if m.reason != "FAILED_POST_PROCESSING"]
        return [_problem(mistake) for mistake in mistakes]
    return []


def _problem(mistake: internals.ConfigMistake) -> str:
    _execution, _config, *path = mistake.path
    place, keys = ".".join(["executor_config", *path]), ", ".join(mistake.keys)
    if not keys:
        return f"{place}: wrong type of value"
    if mistake.reason.startswith("MISSING"):
        return f"{place}: missing key {keys}"
    return f"{place}: unknown key {keys}"
