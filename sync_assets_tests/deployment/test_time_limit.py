"""A real run under Dagster's own run monitoring, which is asked at chosen times."""

import logging
from types import SimpleNamespace

import dagster as dg
import yaml
from dagster._core.test_utils import freeze_time
from dagster._daemon.monitoring.concurrency import execute_concurrency_slots_iteration
from dagster._daemon.monitoring.run_monitoring import check_run_timeout

from sync_assets.defs import problems
from sync_assets.defs.history import runs
from sync_assets.defs.specs.names import ALIVE_TAG, MAX_RUNTIME_TAG
from sync_assets_tests.deployment.processes import BIN, ROOT, Family, Gate, eventually
from sync_assets_tests.world import at

LIMIT = 10


def monitor(instance, now):
    [record] = instance.get_run_records()
    with freeze_time(now):
        if not record.dagster_run.is_finished:
            check_run_timeout(
                instance, record, logging.getLogger(), instance.run_monitoring_max_runtime_seconds
            )
        list(execute_concurrency_slots_iteration(SimpleNamespace(instance=instance), logging.getLogger()))
    return instance.get_runs()[0].status.value


def test_a_live_load_outlasts_the_limit_and_a_killed_one_is_ended_and_frees_its_slot(world, tmp_path):
    settings = yaml.safe_load((ROOT / "dagster.yaml").read_text())
    settings["run_monitoring"]["max_runtime_seconds"] = LIMIT
    (tmp_path / "dagster.yaml").write_text(yaml.safe_dump(settings))
    gate, tables = Gate(world), {"gated": {"strategy": "snapshot"}}
    world.configure(tables)
    gate.close()
    env = {**world.process_env(), "DAGSTER_HOME": str(tmp_path)}

    def slots():
        return instance.event_log_storage.get_concurrency_info(f"{world.name}_extract").active_slot_count

    def alive_at():
        return int(instance.get_runs()[0].tags[ALIVE_TAG])

    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        with Family([BIN / "sync-assets", "run", "--until", at(10).isoformat()], env, tmp_path):
            eventually(gate.waiting)
            started = instance.get_run_records()[0].start_time
            eventually(lambda: alive_at() > started + 2)

            assert monitor(instance, started + LIMIT + 1) == "STARTED"

        assert (slots(), bool(runs.in_flight(instance, world.pipeline.tables))) == (1, True)
        assert monitor(instance, alive_at() + LIMIT + 3) == "FAILURE"
        monitor(instance, alive_at() + 3_600)
        assert (slots(), runs.in_flight(instance, world.pipeline.tables)) == (0, set())
        [[problem]] = problems.failures(instance, world.pipeline, world.pipeline.tables).values()
        assert "its process gave no sign of life" in problem.text


def test_a_short_step_moves_the_deadline_too_but_never_one_that_was_asked_for(world):
    def limit(**options):
        return int(world.instance.get_run_by_id(world.run(10, **options).result.run_id).tags[MAX_RUNTIME_TAG])

    assert limit() >= 1_800
    assert limit(tags={MAX_RUNTIME_TAG: "99"}) == 99
