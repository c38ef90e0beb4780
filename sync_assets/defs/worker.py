"""The Celery worker, set up from the same sync.yaml as the runs: `celery -A sync_assets.defs.worker worker`."""

from typing import Any

from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from sync_assets.config import Config, load_config
from sync_assets.defs.executors import PRELOAD, executor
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
    made = make_app(
        CeleryExecutor.for_cli(
            **urls,
            include=[PRELOAD, *given.get("include", [])],
            config_source=_CELERY_SETTINGS | (given.get("config_source") or {}),
        ).app_args()
    )
    create_task(made)
    return made


def _url(name: str, value: str | dict[str, str]) -> str:
    """Dagster's own spelling for a variable is {env: NAME}."""
    if isinstance(value, str):
        return value
    return Template(f"${{{value['env']}}}", f"executor_config.{name}").get()


app = _app(load_config())
