"""Definitions that are built for a host, and merged with its own."""

import json
import subprocess
import sys

import dagster as dg
import pytest
import yaml

from sync_assets import SyncComponent, SyncTranslator, build_definitions
from sync_assets.errors import ConfigError
from sync_assets_tests.embedding import guide
from sync_assets_tests.embedding.hosts import Unused, document

BUILD_AND_COMPARE = """
import gc, json, logging, os, sys, warnings
import sync_assets, sync_assets.cli.main
dagster_came_early = "dagster" in sys.modules
import dagster as dg

def state():
    levels = {name: each.level for name, each in logging.root.manager.loggerDict.items() if getattr(each, "level", 0)}
    return dict(os.environ), list(warnings.filters), gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), levels

class Watching(sync_assets.SyncTranslator):
    def get_asset_spec(self, asset):
        assert state() == before
        return super().get_asset_spec(asset)

before = state()
sync_assets.SyncComponent
dg.Definitions.validate_loadable(sync_assets.build_definitions(json.loads(sys.argv[1]), translator=Watching()))
import sync_assets.definitions
assert state() == before
import sync_assets.defs.preload
assert state()[2:5] == before[2:5] and not dagster_came_early and "ARROW_DEFAULT_MEMORY_POOL" not in os.environ
"""


def translating(change):
    class Translator(SyncTranslator):
        def get_asset_spec(self, asset):
            return change(super().get_asset_spec(asset), asset)

    return Translator()


def test_importing_and_building_change_nothing_global_and_warn_of_nothing(tmp_path):
    (tmp_path / "sync.yaml").write_text(yaml.safe_dump(document()))
    command = [sys.executable, "-c", BUILD_AND_COMPARE, json.dumps(document())]

    done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def test_two_configs_merge_with_a_host_that_has_our_usual_names_and_keeps_its_own_settings(tmp_path):
    (tmp_path / "erp.yaml").write_text(
        yaml.safe_dump(document("erp", every="10m") | {"executor": "in_process"})
    )
    host = dg.Definitions(
        assets=[dg.asset(name="own")(lambda: 1)],
        jobs=[dg.GraphDefinition("replay").to_job()],
        sensors=[dg.sensor(name="alerts")(lambda: None)],
        resources={"connections": 1, "landing": 2, "s3": 3, "io_manager": Unused()},
        executor=dg.multiprocess_executor,
        loggers={"json": dg.json_console_logger},
    )

    defs = dg.Definitions.merge(
        host, build_definitions(str(tmp_path / "erp.yaml")), build_definitions(document())
    )

    dg.Definitions.validate_loadable(defs)
    repository = defs.get_repository_def()
    suffixes = ("sync", "extract", "load", "verify", "replay")
    assert {job.name: job.executor_def.name for job in repository.get_all_jobs()} == {
        **dict.fromkeys(
            ["__ASSET_JOB", "replay", *(f"shop_{suffix}" for suffix in suffixes)], "multiprocess"
        ),
        **dict.fromkeys((f"erp_{suffix}" for suffix in suffixes), "in_process"),
    }
    assert {name for job in repository.get_all_jobs() for name in job.loggers} == {"json"}
    assert {"alerts", "erp_alerts", "shop_alerts"} <= {sensor.name for sensor in repository.sensor_defs}


def test_a_translator_sets_each_attribute_and_a_hold_removes_the_automation_condition():
    eager = dg.AutomationCondition.eager()

    def change(spec, asset):
        return spec.replace_attributes(
            key=[asset.target_schema, asset.kind, asset.table],
            group_name="raw",
            owners=["team:data"],
            tags={"strategy": asset.strategy},
            kinds={"sqlserver"},
            description=asset.source_table,
            metadata={"source": asset.source},
            automation_condition=eager,
            deps=["upstream"],
        )

    tables = {"Sales.Order": {}, "Sales.Line": {"schedule": {"enabled": False}}}
    defs = build_definitions(document(target_schema="mart", tables=tables), translator=translating(change))

    specs = {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}
    for kind, deps in [("s3", {"upstream"}), ("redshift", {"upstream", "mart/s3/sales_order"})]:
        spec = specs[f"mart/{kind}/sales_order"]
        assert (spec.group_name, spec.owners, spec.description) == ("raw", ["team:data"], "Sales.Order")
        assert (spec.tags["strategy"], spec.kinds, spec.metadata["source"]) == (
            "window",
            {"sqlserver"},
            "shop",
        )
        assert {dep.asset_key.to_user_string() for dep in spec.deps} == deps
        assert spec.automation_condition == eager
        assert specs[f"mart/{kind}/sales_line"].automation_condition is None
    full = {"ops": {"s3__shop__sales_order": {"config": {"bulk_mode": "full"}}}}
    dg.validate_run_config(defs.resolve_job_def("shop_sync"), full)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (
            {"translator": translating(lambda spec, asset: spec.replace_attributes(key=asset.table))},
            "the s3 asset of shop.sales_order and the redshift asset of shop.sales_order the same key, sales_order",
        ),
        (
            {"translator": translating(lambda spec, asset: None)},
            "returned NoneType for the s3 asset of shop.",
        ),
        (
            {"translator": translating(lambda spec, asset: dg.AssetSpec(spec.key))},
            "changed the partitions of the s3 asset",
        ),
        ({"translator": SyncTranslator}, "Pass an instance"),
        ({"s3": "s3"}, "Pass an instance of dagster_aws.s3.S3Resource"),
    ],
)
def test_a_wrong_argument_is_refused_with_its_remedy(arguments, complaint):
    with pytest.raises(ConfigError, match=complaint):
        build_definitions(document(), **arguments)


def test_the_guides_examples_give_the_keys_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sync.yaml").write_text(guide.example("sources:\n  shop:"))

    def keys(defs):
        dg.Definitions.validate_loadable(defs)
        return sorted(key.to_user_string() for key in defs.resolve_all_asset_keys())

    usual = ["redshift/shop/sales_order", "s3/shop/sales_order"]
    assert keys(guide.defined_by("def daily_sales")["defs"]) == ["daily_sales", *usual]
    assert keys(guide.defined_by("class Ours")["defs"]) == ["s3/shop/sales_order", "shop/sales_order"]
    assert keys(guide.defined_by("S3Resource(")["defs"]) == usual

    attributes = yaml.safe_load(guide.example("translation:"))["attributes"] | {
        "path": str(tmp_path / "sync.yaml")
    }

    class Prefixed(SyncComponent):
        def get_asset_spec(self, asset):
            spec = super().get_asset_spec(asset)
            return spec.replace_attributes(key=spec.key.with_prefix("eu"))

    component = Prefixed.from_attributes_dict(attributes=attributes | {"s3": {"profile_name": "lake"}})
    assert keys(dg.build_defs_for_component(component)) == [
        "eu/raw/redshift/sales_order",
        "eu/raw/s3/sales_order",
    ]
    with pytest.raises(
        ConfigError, match="s3.profile is no setting of S3Resource. Did you mean profile_name"
    ):
        dg.build_defs_for_component(SyncComponent(attributes["path"], s3={"profile": "lake"}))
