"""A run's sign of life, which it leaves in its own tags."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from sync_assets.defs import internals
from sync_assets.defs.history.causes import has_moving_limit
from sync_assets.defs.history.runs import RunAssets
from sync_assets.defs.specs.names import ALIVE_TAG, FIXED_LIMIT_TAG, MAX_RUNTIME_TAG, TICK_TAG
from sync_assets.defs.specs.pipeline import Pipeline

_PAUSE_SECONDS = 20.0
_DEFAULT_GRACE_SECONDS = 1_800


def beat(instance: dg.DagsterInstance, run_id: str, pipeline: Pipeline) -> None:
    """Record that the run is alive, and move its time limit on if that is ours to move.

    With no limit at all, a killed run would stay STARTED for ever where no sensor looks for it.
    """
    if not (record := instance.get_run_record_by_id(run_id)):
        return
    now = time.time()
    tags = {ALIVE_TAG: str(int(now))}
    if _has_fixed_limit(instance, record.dagster_run, pipeline):
        tags[FIXED_LIMIT_TAG] = "true"
    else:
        elapsed = now - (record.start_time or now)
        tags[MAX_RUNTIME_TAG] = str(math.ceil(elapsed + _grace(instance)))
    internals.add_tags(instance, run_id, tags)


def _has_fixed_limit(instance: dg.DagsterInstance, run: dg.DagsterRun, pipeline: Pipeline) -> bool:
    if ALIVE_TAG in run.tags:
        # An earlier beat has decided.
        return TICK_TAG in run.tags or not has_moving_limit(run.tags)
    if TICK_TAG in run.tags or MAX_RUNTIME_TAG in run.tags:
        return True
    # The host's assets do not beat, so a limit that we had set would end them while they work.
    return not RunAssets(instance).of(run) <= pipeline.asset_keys


@contextmanager
def beating(
    instance: dg.DagsterInstance | None, run: dg.DagsterRun | None, pipeline: Pipeline
) -> Iterator[None]:
    """Beat from a thread, so that a step that waits on a long query still does."""
    if not instance or not run:
        yield
        return
    done = threading.Event()

    def try_to_beat() -> None:
        # One missed beat does no harm, and the next may find Dagster's database back.
        with suppress(Exception):
            beat(instance, run.run_id, pipeline)

    def keep_beating() -> None:
        while not done.wait(min(_PAUSE_SECONDS, _grace(instance) / 10)):
            try_to_beat()

    # Where each step has a process of its own, none may live as long as the pause between two beats.
    try_to_beat()
    heart = threading.Thread(target=keep_beating, name="heartbeat", daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()


def _grace(instance: dg.DagsterInstance) -> int:
    return internals.default_time_limit(instance) or _DEFAULT_GRACE_SECONDS
