"""`sync_assets.definitions` keeps the names that its users have written down."""

import runpy
from pathlib import Path

import yaml

HERE = Path(__file__).parent


def _shape(field):
    """A run config field as plain values: its keys, or else its type and default."""
    if fields := getattr(field.config_type, "fields", None):
        return {name: _shape(inner) for name, inner in fields.items()}
    default = f" = {field.default_value!r}" if field.default_provided else ""
    kind = field.config_type.given_name or field.config_type.key.split(".")[0]
    return f"{kind}{'!' if field.is_required else ''}{default}"


def surface(defs):
    """All that a user of these definitions can have written down somewhere."""
    repository = defs.get_repository_def()
    graph = repository.asset_graph
    return {
        "assets": {
            node.key.to_user_string(): {
                "group": node.group_name,
                "deps": sorted(key.to_user_string() for key in node.parent_keys),
                "partitions": str(node.partitions_def),
                "backfill": node.backfill_policy.policy_type.value,
                "pools": sorted(node.pools),
                "kinds": sorted(node.kinds),
                "checks": sorted(key.name for key in node.check_keys),
            }
            for node in graph.asset_nodes
        },
        "jobs": {
            job.name: {
                "partitioned": job.partitions_def is not None,
                "executor": job.executor_def.name,
                "ops": {node.name: sorted(node.output_dict) for node in job.nodes},
                "run config": {
                    name: _shape(field) for name, field in job.run_config_schema.config_type.fields.items()
                },
            }
            for job in repository.get_all_jobs()
        },
        "schedules": {s.name: [s.job_name, s.cron_schedule] for s in repository.schedule_defs},
        "sensors": {s.name: [target.job_name for target in s.targets] for s in repository.sensor_defs},
    }


def test_the_code_location_has_the_keys_names_and_run_config_of_the_release(monkeypatch):
    monkeypatch.setenv("SYNC_CONFIG", str(HERE / "released_sync.yaml"))

    defs = runpy.run_module("sync_assets.definitions")["defs"]

    assert surface(defs) == yaml.safe_load((HERE / "released_surface.yaml").read_text())
