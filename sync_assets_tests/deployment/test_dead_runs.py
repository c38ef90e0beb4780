"""Real `sync-assets run` processes, alive or killed, and the sensor that looks at them at chosen times."""

import time
import uuid
from datetime import UTC, datetime

import dagster as dg
import psutil
import pytest
import yaml

from sync_assets.defs import problems
from sync_assets.defs.automation.dead_runs import SILENCE_SECONDS, end_dead_runs
from sync_assets.defs.history import runs
from sync_assets.defs.specs.names import ALIVE_TAG
from sync_assets_tests.deployment.processes import BIN, Family, Gate, eventually

SETTINGS = {
    "telemetry": {"enabled": False},
    "concurrency": {"pools": {"default_limit": 1, "granularity": "op"}},
    # Only to make the beats come fast. Dagster's monitoring is off.
    "run_monitoring": {"enabled": False, "max_runtime_seconds": 5},
}


class Site:
    def __init__(self, world, instance):
        self.world, self.instance, self.gate = world, instance, Gate(world)
        self.storage, self.pool = instance.event_log_storage, f"{world.name}_extract"
        self.gate.close()

    def start(self, executor):
        self.world.document["executor"] = executor
        self.world.configure({"gated": {"strategy": "snapshot"}})
        home = self.world.path.parent
        return Family(
            [BIN / "sync-assets", "run"], {**self.world.process_env(), "DAGSTER_HOME": str(home)}, home
        )

    def look(self, seconds_ahead):
        """The run's status after the sensor has looked."""
        now = datetime.fromtimestamp(time.time() + seconds_ahead, UTC)
        end_dead_runs(self.instance, self.world.pipeline, self.world.name, self.world.logger, now)
        return self.run.status.value

    @property
    def run(self):
        return self.instance.get_runs()[0]

    @property
    def problem(self):
        [[found]] = problems.failures(self.instance, self.world.pipeline, self.world.pipeline.tables).values()
        return found.text


@pytest.fixture
def site(world, tmp_path):
    (tmp_path / "dagster.yaml").write_text(yaml.safe_dump(SETTINGS))
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        yield Site(world, instance)


@pytest.mark.parametrize("executor", ["in_process", "multiprocess"])
def test_a_run_that_waits_for_a_slot_or_a_query_lives_and_a_killed_one_is_ended(site, executor):
    other = str(uuid.uuid4())
    site.storage.set_concurrency_slots(site.pool, 1)
    site.storage.claim_concurrency_slot(site.pool, other, "step")

    def stays_alive():
        """Though it seems silent at each look, as if its clock were hours behind."""
        for hours in (1, 2):
            assert site.look(hours * 3_600) == "STARTED"
            sign = site.run.tags.get(ALIVE_TAG)
            eventually(lambda sign=sign: site.look(0) and site.run.tags.get(ALIVE_TAG) != sign, 30)
        return site.look(0) == "STARTED"

    with site.start(executor):
        eventually(lambda: site.storage.get_concurrency_info(site.pool).pending_run_ids)
        assert stays_alive()
        site.storage.free_concurrency_slots_for_run(other)
        eventually(site.gate.waiting)
        assert stays_alive()

    assert [site.look(SILENCE_SECONDS + s) for s in (-60, 0, 30)] == ["STARTED", "STARTED", "FAILURE"]
    assert not site.storage.get_concurrency_info(site.pool).active_run_ids
    assert not runs.in_flight(site.instance, site.world.pipeline.tables)
    assert "its process gave no sign of life" in site.problem


def test_a_step_whose_own_process_is_killed_says_so(site):
    with site.start("multiprocess") as family:
        eventually(site.gate.waiting)
        [started] = site.instance.all_logs(site.run.run_id, of_type=dg.DagsterEventType.STEP_START)
        psutil.Process(started.dagster_event.pid).kill()
        family.head.wait()

    assert "error: its process was terminated by signal 9 (SIGKILL)" in family.output
    assert "SIGKILL" in site.problem
