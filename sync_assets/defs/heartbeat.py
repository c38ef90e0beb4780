"""A run's sign of life, which it leaves in its own tags."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import dagster as dg

from sync_assets.defs.naming import ALIVE_TAG, FIXED_LIMIT_TAG, MAX_RUNTIME_TAG, TICK_TAG

_PAUSE_SECONDS = 20.0
_DEFAULT_GRACE_SECONDS = 1_800


def has_moving_limit(tags: Mapping[str, str]) -> bool:
    """Whether the run's time limit was set by its beats, so that reaching it means that they had stopped."""
    return ALIVE_TAG in tags and FIXED_LIMIT_TAG not in tags


def beat(instance: dg.DagsterInstance, run_id: str) -> None:
    """Record that the run is alive, and move its time limit on unless it was launched with one.

    With no limit at all, a killed run would stay STARTED for ever where no sensor looks for it.
    """
    if not (record := instance.get_run_record_by_id(run_id)):
        return
    tags, now = record.dagster_run.tags, time.time()
    if TICK_TAG in tags or (MAX_RUNTIME_TAG in tags and not has_moving_limit(tags)):
        limit = {FIXED_LIMIT_TAG: "true"}
    else:
        limit = {MAX_RUNTIME_TAG: str(math.ceil(now - (record.start_time or now) + _grace(instance)))}
    instance.add_run_tags(run_id, {ALIVE_TAG: str(int(now)), **limit})


@contextmanager
def beating(instance: dg.DagsterInstance | None, run: dg.DagsterRun | None) -> Iterator[None]:
    """Beat from a thread, so that a step that waits on a long query still does."""
    if not instance or not run:
        yield
        return
    done = threading.Event()

    def try_to_beat() -> None:
        # One missed beat does no harm, and the next may find Dagster's database back.
        with suppress(Exception):
            beat(instance, run.run_id)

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
    return instance.run_monitoring_max_runtime_seconds or _DEFAULT_GRACE_SECONDS
