"""Why a run failed, or why a schedule launches none, from Dagster's records.

Dagster's last word on a run is often that it was "marked as failed from outside". The cause is in an earlier event.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta

import dagster as dg

from sync_assets.defs import internals
from sync_assets.defs.failures import failure_message, root_message
from sync_assets.defs.specs.names import ALIVE_TAG, FIXED_LIMIT_TAG, TICK_TAG, schedule_name
from sync_assets.errors import redact
from sync_assets.model.window import stamp
from sync_assets.settings import TableConfig
from sync_assets.settings.fields import format_duration

Event = dg.DagsterEventType

_KINDS = {
    Event.STEP_FAILURE, Event.STEP_UP_FOR_RETRY, Event.STEP_SUCCESS, Event.ENGINE_EVENT,
    Event.RUN_CANCELING, Event.RUN_CANCELED, Event.RUN_FAILURE,
}  # fmt: skip
_INTERRUPTS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")
_CRASH = "ChildProcessCrashException"
# Dagster gives these only as prose.
_TIME_LIMIT = re.compile(r"maximum runtime of (\d+) seconds")
_EXIT = re.compile(r"was terminated by signal \d+ \(\w+\)|unexpectedly exited with code -?\d+")
_NO_REASON = "from outside the execution context"
_TICK_DELAY = timedelta(minutes=5)


def run_failure(instance: dg.DagsterInstance, run: dg.DagsterRun, steps: Collection[str]) -> str:
    """Why these steps of an ended run did not all succeed."""
    events = internals.events_of(instance, run.run_id, _KINDS)
    own = [event for event in events if event.step_key in steps]
    if why := _of_step(own):
        return redact(why)
    why = _of_run(run, [event for event in events if not event.step_key])
    tries = [event for event in own if event.is_step_up_for_retry or event.is_step_success]
    if tries and tries[-1].is_step_up_for_retry:
        why += f" The step was being retried after: {root_message(internals.error_in(tries[-1]))}"
    return redact(why)


def error_kind(instance: dg.DagsterInstance, run: dg.DagsterRun, steps: Collection[str]) -> str | None:
    """The `kind` of our own error that failed one of these steps, if one did."""
    failures = [
        e for e in internals.events_of(instance, run.run_id, [Event.STEP_FAILURE]) if e.step_key in steps
    ]
    return internals.failure_metadata(failures[-1]).get("kind") if failures else None


def has_moving_limit(tags: Mapping[str, str]) -> bool:
    """Whether the run's time limit was set by its beats, so that reaching it means that they had stopped."""
    return ALIVE_TAG in tags and FIXED_LIMIT_TAG not in tags


def silent_since(last_sign: datetime) -> str:
    return (
        f"its process gave no sign of life after {stamp(last_sign.replace(microsecond=0))}, so it was killed or "
        "its machine went down. Look there for a restart or a lack of memory."
    )


def _of_step(events: Sequence[dg.DagsterEvent]) -> str | None:
    """Why a step failed. None if it did not, or only because the whole run was stopped."""
    failures = [event for event in events if event.is_step_failure]
    if not failures:
        return None
    error = internals.error_in(failures[-1])
    if error and error.cls_name in _INTERRUPTS:
        return None
    if error and error.cls_name == _CRASH:
        return _exit(events) or "its process died."
    return failure_message(failures[-1])


def _of_run(run: dg.DagsterRun, events: Sequence[dg.DagsterEvent]) -> str:
    requests = [event.message or "" for event in events if event.event_type == Event.RUN_CANCELING]
    if requests and (limit := _TIME_LIMIT.search(requests[0])):
        return _time_limit(run, timedelta(seconds=int(limit[1])))
    if requests or run.status == dg.DagsterRunStatus.CANCELED:
        return "it was terminated on request, in Dagster's UI or through its API."
    if killed := _exit(events):
        return killed
    ending = next((event for event in events if event.event_type == Event.RUN_FAILURE), None)
    error = internals.error_in(ending) if ending else None
    if error and error.cls_name in _INTERRUPTS:
        return "its process was interrupted by a signal, such as Ctrl-C or the SIGTERM of a shutdown."
    if error:
        return root_message(error)
    if ending and ending.message and _NO_REASON not in ending.message:
        return ending.message
    for event in reversed(events):
        if event.is_engine_event and (error := internals.error_in(event)):
            return f"it could not start or go on: {root_message(error)}"
    return "something outside the run ended it, and recorded no reason. See the daemon's log."


def _time_limit(run: dg.DagsterRun, limit: timedelta) -> str:
    if has_moving_limit(run.tags):
        return silent_since(datetime.fromtimestamp(float(run.tags[ALIVE_TAG]), UTC))
    setting = "schedule.max_runtime" if TICK_TAG in run.tags else "its tag dagster/max_runtime"
    return (
        f"it exceeded its time limit of {format_duration(limit)}. Raise {setting}, or catch up with "
        "`sync-assets run`, which has no limit."
    )


def _exit(events: Sequence[dg.DagsterEvent]) -> str | None:
    """How a process ended, where its parent saw that."""
    for event in reversed(events):
        if event.is_engine_event and (found := _EXIT.search(event.message or "")):
            killed = " Something killed it, most often for lack of memory." if "SIGKILL" in found[0] else ""
            return f"its process {found[0]}.{killed}"
    return None


def schedule_trouble(instance: dg.DagsterInstance, table: TableConfig, now: datetime) -> str | None:
    """Why the table's schedule launches nothing, if the fault lies with the schedule."""
    name = schedule_name(table.source_name)
    state = internals.schedule_state(instance, name)
    if state is None:
        return None
    if not state.running:
        return f"{name} is switched off in Dagster's UI."
    if state.last_tick_at is None:
        return None
    last_tick = datetime.fromtimestamp(state.last_tick_at, UTC)
    if now - last_tick > table.source.every + _TICK_DELAY:
        return (
            f"{name} has not ticked since {stamp(last_tick)}: the daemon is down, or the code location does not "
            "load. The UI shows which, under Deployment."
        )
    if state.last_error:
        return redact(f"The last tick of {name} failed: {root_message(state.last_error)}")
    return None
