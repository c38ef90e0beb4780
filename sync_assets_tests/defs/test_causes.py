"""What `status` and the alert say of a run that failed outside its steps, or that was never launched."""

import json
import time

import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
    TickData,
    TickStatus,
)
from dagster._grpc.impl import core_execute_run
from dagster_shared.error import SerializableErrorInfo

from sync_assets.defs import failures, launch, problems
from sync_assets.defs.resources import connections
from sync_assets.errors import SyncError, TransientError
from sync_assets.landing.log import Log


def problem(world):
    [[found]] = problems.failures(world.instance, world.pipeline, world.pipeline.tables).values()
    return found.text.partition(" failed: ")[2]


def fail_with(error):
    def fail(*_):
        raise error

    return fail


def test_a_resource_that_cannot_start_gives_its_own_error(world, monkeypatch):
    monkeypatch.setattr(connections, "beating", fail_with(OSError("disk full")))
    world.run(10)
    assert problem(world) == "OSError: disk full"


def test_definitions_that_do_not_load_give_their_own_error(world, ticks, monkeypatch):
    name = f"{world.name}_sync"
    run = world.instance.create_run_for_job(world.definitions.resolve_job_def(name))
    monkeypatch.setenv("SYNC_CONFIG", str(world.path))
    job = launch.reconstructable_job(name, world.pipeline.tables, "launch")
    world.path.write_text("sources: [")
    launch.sync_job.cache_clear()

    with pytest.raises(SyncError):
        list(core_execute_run(job, run, world.instance, inject_env_vars=False))

    assert problem(world).startswith(f"it could not start or go on: {world.path}, line 2: not valid YAML")


def test_a_run_that_is_stopped_while_it_retries_names_both_the_signal_and_the_fault(world, monkeypatch):
    faults = [KeyboardInterrupt(), TransientError("throttled")]

    def falter(*_):
        raise faults.pop()

    monkeypatch.setattr(failures, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(Log, "commit", falter)
    world.run(10)

    assert "interrupted by a signal" in problem(world)
    assert problem(world).endswith("The step was being retried after: throttled")


def test_a_run_that_was_failed_with_no_reason_says_that_there_is_none(world):
    job = world.definitions.resolve_job_def(f"{world.name}_sync")
    world.instance.report_run_canceled(world.instance.create_run_for_job(job))
    assert problems.failures(world.instance, world.pipeline, world.pipeline.tables) == {
        f"{world.name}.items": []
    }

    world.instance.report_run_failed(world.instance.create_run_for_job(job))

    assert "recorded no reason" in problem(world)


@pytest.mark.parametrize(
    ("status", "minutes_ago", "error", "said"),
    [
        ("RUNNING", 1, None, None),
        ("STOPPED", 1, None, "is switched off in Dagster's UI"),
        ("RUNNING", 60, None, "the daemon is down, or the code location does not load"),
        ("RUNNING", 1, "sync_assets.errors.SyncError: S3 refused", "_schedule failed: S3 refused"),
    ],
)
def test_lag_names_what_is_wrong_with_the_schedule(world, ticks, status, minutes_ago, error, said):
    world.run(10)
    location = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("sync_assets"), "__repository__")
    origin, kind = RemoteInstigatorOrigin(location, f"{world.name}_schedule"), InstigatorType.SCHEDULE
    state = world.instance.add_instigator_state(
        InstigatorState(origin, kind, InstigatorStatus[status], ScheduleInstigatorData("* * * * *"))
    )
    world.instance.create_tick(
        TickData(
            state.instigator_origin_id,
            state.instigator_name,
            kind,
            TickStatus.FAILURE if error else TickStatus.SKIPPED,
            time.time() - 60 * minutes_ago,
            error=error and SerializableErrorInfo(error, [], "SyncError"),
            selector_id=state.selector_id,
        )
    )

    [table] = json.loads(world.cli("status", "--json")[1])["tables"]

    assert said in table["problem"] if said else table["problem"] == "lags by more than max_lag (30m)"
