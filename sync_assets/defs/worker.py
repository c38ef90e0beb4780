"""The Celery worker, set up from the same sync.yaml as the runs: `celery -A sync_assets.defs.worker worker`."""

from typing import Any

from sync_assets.config import Config, load_config
from sync_assets.defs import internals
from sync_assets.defs.execution.executors import PRELOAD, executor
from sync_assets.errors import ConfigError
from sync_assets.settings.template import Template

_CELERY_SETTINGS = {
    # Without these two, the step of a worker that dies is never given to another.
    "task_acks_late": True,
    "task_reject_on_worker_lost": True,
    # Each step forks afresh from the preloaded worker, so it reads the current sync.yaml and frees its memory.
    "worker_max_tasks_per_child": 1,
}


def _app(config: Config) -> Any:
    if config.executor != "celery":
        raise ConfigError(
            f"A Celery worker needs `executor: celery` in sync.yaml, which has {config.executor}."
        )
    executor(config)
    given = config.executor_config
    urls = {name: _url(name, given[name]) for name in ("broker", "backend") if given.get(name)}
    return internals.celery_app(
        **urls,
        include=[PRELOAD, *given.get("include", [])],
        config_source=_CELERY_SETTINGS | (given.get("config_source") or {}),
    )


def _url(name: str, value: str | dict[str, str]) -> str:
    """The URL itself, or that in the variable which Dagster's `{env: NAME}` names."""
    if isinstance(value, str):
        return value
    return Template(f"${{{value['env']}}}", f"executor_config.{name}").get()


app = _app(load_config())
