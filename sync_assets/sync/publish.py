"""Publication: deciding what the targets lack, and trying until it is applied."""

from collections.abc import Callable

from sync_assets.errors import SyncError, TransientError
from sync_assets.model.manifest import Entry
from sync_assets.sync import ownership
from sync_assets.sync.attempt import Attempt
from sync_assets.sync.backlog import Backlog, backlog
from sync_assets.sync.publication import Publication
from sync_assets.sync.stage import Restage
from sync_assets.sync.task import Task
from sync_assets.warehouse import layout
from sync_assets.warehouse.catalog import State, inspect, prepared
from sync_assets.warehouse.drift import Drift, count_is_due, measure
from sync_assets.warehouse.work import new_attempt

__all__ = ["Publication", "carry_out", "publish"]

TRIES = 8


def publish(task: Task, watermark: Entry, *, restore_rows: bool = True) -> Publication:
    """Without `restore_rows`, rows that were removed by hand cause no rebuild: the caller will mend them."""

    def decide(state: State, drift: Drift, _: str) -> Backlog | None:
        return backlog(task, state.position, watermark, drift.rebuild_reason if restore_rows else drift.loss)

    return carry_out(task, decide)


def carry_out(
    task: Task, decide: Callable[[State, Drift, str], Backlog | None], restage: Restage | None = None
) -> Publication:
    """Decide and apply, again if the position or the targets changed meanwhile."""
    warehouse, place = task.warehouse, task.place
    failed = False
    for _ in range(TRIES):
        state = prepared(warehouse, place)
        if state.position.row_counts is None:
            ownership.claim(task)
        if state.has_layout_note:
            layout.restore(warehouse, place)
        drift = measure(warehouse, place, state, whole=failed or count_is_due(state, task.now()))
        attempt = new_attempt("load", task.now())
        work = decide(state, drift, attempt)
        if work is None:
            return Publication(state.position.entry, surplus=drift.surplus)
        try:
            return Attempt(task, state, drift, work, attempt, restage).run()
        except SyncError:
            # A lost reply to COMMIT looks the same: the position has moved, and nothing is left to do.
            after = inspect(warehouse, place)
            if after == state and measure(warehouse, place, after, whole=True).row_counts == drift.row_counts:
                raise
            failed = True
            if after.position.extraction_id != state.position.extraction_id:
                task.logger.info(
                    f"{task.table}: the position moved during this publication, so it is planned again."
                )
    raise TransientError(
        f"{task.table}: something else changed the target during each of {TRIES} tries. Run again."
    )
