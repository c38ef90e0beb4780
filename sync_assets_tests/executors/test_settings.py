import dagster as dg
import pytest

from sync_assets.config import Config
from sync_assets.defs.build import code_location
from sync_assets.defs.specs.pipeline import standalone_pipeline
from sync_assets.errors import ConfigError


def definitions(executor, **executor_config):
    source = {
        "type": "sql",
        "url": "${SOURCE_URL}",
        "timezone": "UTC",
        "start": "2026-09-01",
        "tables": {"dbo.Items": {"cursor": "stamp"}},
    }
    document = {
        "landing": {"bucket": "bucket"},
        "warehouse": {"via": "data_api", "workgroup": "w", "database": "d", "iam_role": "default"},
        "sources": {"shop": source},
        "executor": executor,
        "executor_config": executor_config,
    }
    return code_location(standalone_pipeline(Config.model_validate(document)))


def resolved(defs, job="shop_sync"):
    """The executor's name and its config, as a launch resolves them."""
    [(name, settings)] = dg.validate_run_config(defs.resolve_job_def(job))["execution"].items()
    return name, settings


@pytest.mark.parametrize("job", ["shop_sync", "shop_extract", "shop_load", "shop_verify"])
def test_each_job_runs_on_kubernetes_with_the_given_config(job, monkeypatch):
    monkeypatch.setenv("IMAGE", "sync-assets:1")
    defs = definitions(
        "k8s",
        job_image={"env": "IMAGE"},
        job_namespace="sync",
        env_secrets=["sync-assets"],
        max_concurrent=8,
        resources={"limits": {"memory": "1Gi"}},
    )
    name, settings = resolved(defs, job)
    assert (name, settings["job_image"], settings["max_concurrent"]) == ("k8s", "sync-assets:1", 8)


def test_the_sync_job_runs_on_ecs_with_the_given_config():
    name, settings = resolved(definitions("ecs", cpu=1024, memory=2048, max_concurrent=8))
    assert (name, settings["cpu"], settings["memory"]) == ("ecs", 1024, 2048)


def test_multiprocess_keeps_its_preload_beside_other_settings():
    _, settings = resolved(definitions("multiprocess", max_concurrent=3))
    assert settings["max_concurrent"] == 3
    assert settings["start_method"] == {"forkserver": {"preload_modules": ["sync_assets.defs.preload"]}}


def test_definitions_load_without_the_brokers_variable(monkeypatch):
    monkeypatch.delenv("BROKER_URL", raising=False)
    defs = definitions("celery", broker={"env": "BROKER_URL"})
    dg.Definitions.validate_loadable(defs)
    monkeypatch.setenv("BROKER_URL", "redis://127.0.0.1:9")
    assert resolved(defs)[1]["broker"] == "redis://127.0.0.1:9"


@pytest.mark.parametrize(
    ("executor", "settings", "message"),
    [
        ("k8s", {"job_imag": "hunter2"}, "executor_config: unknown key job_imag"),
        ("ecs", {"cpu": ["hunter2"]}, "executor_config.cpu: wrong type of value"),
        ("in_process", {"max_concurrent": 2}, "executor_config: unknown key max_concurrent"),
    ],
)
def test_a_mistake_is_named_at_load_without_its_value(executor, settings, message):
    with pytest.raises(ConfigError, match=message) as raised:
        definitions(executor, **settings)
    assert "hunter2" not in str(raised.value)
