"""A publication: applying the entries that a target lacks, in one transaction."""

from collections.abc import Callable

from sync_assets.errors import SyncError, TransientError
from sync_assets.landing.log import Log
from sync_assets.model.manifest import Entry
from sync_assets.run import Run
from sync_assets.sync import ownership
from sync_assets.sync.publication.attempt import attempt_publication
from sync_assets.sync.publication.backlog import Backlog, find_backlog
from sync_assets.sync.publication.result import Publication
from sync_assets.sync.publication.stage import Restage
from sync_assets.warehouse import layout
from sync_assets.warehouse.catalog import State, with_bookkeeping
from sync_assets.warehouse.drift import Drift, count_is_due
from sync_assets.warehouse.target import Target
from sync_assets.warehouse.work import Work, new_attempt

TRIES = 8

Choose = Callable[[State, Drift, str], Backlog | None]
"""Chooses what to apply to a target in this state, or None for nothing. It also gets the publication's id."""


def publish(log: Log, target: Target, run: Run, up_to: Entry, *, restore_rows: bool = True) -> Publication:
    """Bring the target up to this entry.

    Without `restore_rows`, rows that were removed by hand cause no rebuild, since the caller will mend them.
    """

    def choose(state: State, drift: Drift, _: str) -> Backlog | None:
        rebuild = drift.rebuild_reason if restore_rows else drift.loss
        return find_backlog(target.table, log, state.position, up_to, rebuild)

    return publish_backlog(log, target, run, choose)


def publish_backlog(
    log: Log, target: Target, run: Run, choose: Choose, restage: Restage | None = None
) -> Publication:
    """Choose a backlog and apply it, and start over if the position or the targets changed meanwhile."""
    for tries in range(TRIES):
        state = _ready(log, target)
        drift = target.drift(state, whole=tries > 0 or count_is_due(state, run.now()))
        work = Work(target.warehouse, target.names, new_attempt("load", run.now()))
        backlog = choose(state, drift, work.id)
        if backlog is None:
            at = state.position
            return Publication(at.entry, surplus=drift.surplus, data_version=at.data_version)
        try:
            return attempt_publication(log, work, run, state, drift, backlog, restage)
        except SyncError:
            # A lost reply to COMMIT looks like another run's commit: the position has moved, and nothing is left.
            after = target.inspect()
            if after == state and target.drift(after, whole=True).row_counts == drift.row_counts:
                raise
            if after.position.extraction_id != state.position.extraction_id:
                run.info(target.table, "the position moved during this publication, so it is planned again.")
    raise TransientError(
        f"{target.table}: something else changed the target during each of {TRIES} tries. Run again."
    )


def _ready(log: Log, target: Target) -> State:
    """The target's state, once it has its bookkeeping, owns the log, and has the keys that a killed run released."""
    state = with_bookkeeping(target.warehouse, target.names)
    if state.position.row_counts is None:
        ownership.claim(log, target)
    if state.has_layout_note:
        layout.restore(target.warehouse, target.names)
    return state
