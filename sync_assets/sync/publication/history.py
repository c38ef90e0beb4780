"""Bringing a table's history to the entry that its target reaches, in the same transaction.

A history has a position of its own, and is made from the log alone. So it catches up after a time in which it was
switched off, and it and its target can each be rebuilt without the other.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from sync_assets.errors import Damaged, SyncError
from sync_assets.landing.log import Log
from sync_assets.model.history import VALID_FROM, check_keepable, has_versions
from sync_assets.model.manifest import Entry, Manifest
from sync_assets.model.reshaping import reshaping
from sync_assets.run import Run
from sync_assets.sync.publication.backlog import Backlog, Record, published_entry
from sync_assets.sync.publication.history_build import Build, Built, lost_column
from sync_assets.sync.publication.history_entries import AtHand, batches, start_of
from sync_assets.sync.publication.outdated import refuse_clear_values
from sync_assets.sync.publication.plan import Prepared
from sync_assets.warehouse import history, layout, shape
from sync_assets.warehouse.catalog import State
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import TableNames
from sync_assets.warehouse.position import HistoryPosition
from sync_assets.warehouse.target import Target
from sync_assets.warehouse.work import Work


def history_backlog(log: Log, target: Target, state: State) -> Backlog | None:
    """For a target that lacks nothing, a backlog without entries if its history does."""
    at, recorded = state.position, state.position.contents.history
    if not target.table.options.history:
        return None
    is_level = recorded is not None and recorded.extraction_id == at.extraction_id
    if recorded and is_level:
        last = _last_taken(log, recorded)
        if not _loss(target.warehouse, target.names, state, last, "count"):
            return None
    entry = published_entry(log, at)
    return Backlog([], [Record(entry.number, "rebuilt", entry)], entry) if entry else None


@contextmanager
def with_history(
    log: Log, work: Work, run: Run, state: State, backlog: Backlog, prepared: Prepared
) -> Iterator[Prepared]:
    """What was prepared for the targets, and with it the history's part."""
    # A replay's log may show columns that were never landed.
    log, names, recorded = log.as_landed(), work.names, state.position.contents.history
    prepared = _noting(prepared, recorded)
    # Widening a column of the target has raised the revision, which must not look like another run's commit.
    state = replace(state, position=replace(state.position, revision=prepared.position.revision))
    is_due = names.table.options.history or _has_outdated_values(log, work, state, backlog)
    look = _look(recorded, backlog, run.now())
    found = (
        _build(log, work, run, state, backlog.reaches, _at_hand(backlog, prepared), look) if is_due else None
    )
    if found is None:
        yield prepared
        return
    built, newest = found
    held, at, ddl = state.history, prepared.position, []
    retyped: set[str] = set()
    if held:
        columns = history.every_column(built.columns)
        change = shape.needed_change(work.warehouse, names, names.history, held, columns, replaces=True)
        change = replace(change, widen=change.widen | change.widen_on_demand)
        at = shape.extend(work.warehouse, names, change, at)
        ddl, retyped = list(shape.retyping(names, change)), set(change.retype)
    counted, counted_at = newest.number, run.now()
    if recorded and look != "count" and not built.is_anew:
        counted, counted_at = recorded.counted, recorded.counted_at or counted_at
    after = HistoryPosition.at(newest, built.oid, built.rows, counted, counted_at)
    prepared = replace(_noting(prepared, after), position=at, history=(*ddl, *built.statements))
    if built.statements:
        prepared = replace(prepared, contents=prepared.contents.model_copy(update={"data_version": work.id}))
    with layout.released(work.warehouse, names, names.history, retyped):
        yield prepared


def _look(recorded: HistoryPosition | None, backlog: Backlog, now: datetime) -> history.Look:
    """Checking the history costs what the publication's rows do, and nothing if it has none."""
    if recorded is None or not backlog.apply or backlog.replaces:
        return "count"
    if not backlog.moves_rows:
        return "catalog"
    return "count" if history.count_is_due(recorded, backlog.reaches.number, now) else "glance"


def _at_hand(backlog: Backlog, prepared: Prepared) -> AtHand:
    """Nothing in a replay, whose rows may have been made again."""
    if prepared.load is None or any(record.action == "replayed" for record in backlog.record):
        return AtHand()
    return AtHand(backlog.apply, prepared.load.manifests, prepared.load.staged)


def _loss(
    warehouse: Executor, names: TableNames, state: State, last: Manifest | None, look: history.Look
) -> str | None:
    return history.loss(warehouse, names, state, look) or lost_column(names.table, state.history, last)


def _noting(prepared: Prepared, position: HistoryPosition | None) -> Prepared:
    return replace(prepared, contents=prepared.contents.model_copy(update={"history": position}))


def _has_outdated_values(log: Log, work: Work, state: State, backlog: Backlog) -> bool:
    """Whether a history that is switched off has values that `hash` or `exclude` has outdated."""
    recorded = state.position.contents.history
    if not (state.history and recorded and backlog.replaces):
        return False
    new = log.manifest(backlog.apply[0])
    new = new.model_copy(update={"mode": "full"}) if _had_full_run(backlog) else new
    old = _last_taken(log, recorded) or (new if recorded.has_rules_of(new) else None)
    held = history.value_columns(state.history)
    return bool(reshaping(held, old, new, work.names.table.options.rename).emptied)


def _had_full_run(backlog: Backlog) -> bool:
    return any(record.entry and record.entry.mode == "full" for record in backlog.record)


def _last_taken(log: Log, recorded: HistoryPosition) -> Manifest | None:
    """The manifest at a history's position, unless it is damaged or in another log."""
    with suppress(Damaged):
        if entry := log.named(recorded.entry, recorded.extraction_id):
            return log.manifest(entry)
    return None


def _build(
    log: Log, work: Work, run: Run, state: State, goal: Entry, at_hand: AtHand, look: history.Look
) -> tuple[Built, Manifest] | None:
    """The history at the goal, and the goal's manifest. None if the history stays as it is."""
    names, table = work.names, work.names.table
    newest = at_hand.manifests[-1] if at_hand.manifests else log.manifest(goal)
    if not has_versions(newest) and not table.options.history:
        raise SyncError(
            f"{names.schema}.{names.history} has values that `hash` or `exclude` has outdated, and cannot follow "
            "a table without a key",
            "Nothing was published. Drop that table, and run again.",
            subject=str(table),
        )
    check_keepable(str(table), newest.table_schema)
    _refuse_foreign_table(work, state)
    start, recorded = start_of(log, goal), state.position.contents.history
    if goal.number < max(start.first, start.begins - 1):
        return None  # Another run has begun the history at a later entry.
    last = _last_taken(log, recorded) if recorded else None
    build = Build(work, state, newest)
    loss = _loss(work.warehouse, names, state, last, look)
    first, begins = start.first, start.begins
    if loss:
        run.warn(table, f"{names.history} {loss}, so it is rebuilt from S3, from entry {first} on.")
    elif recorded:
        build.follow(recorded, last)
        begins = 0
        if last or not _is_of_other_log(log, recorded):
            first = max(first, recorded.entry + 1)
        if first > goal.number:
            return None
    refuse_clear_values(table, [newest])
    staged = batches(log, work, run, first, begins, goal, at_hand)
    for is_earlier, part in groupby(staged, lambda batch: batch.manifests[0].number < begins):
        for batch in part:
            build.take(batch)
        if is_earlier:
            build.drop_ended()
    return build.finish(loss), newest


def _is_of_other_log(log: Log, recorded: HistoryPosition) -> bool:
    if recorded.entry > log.length():
        return True
    entry = log.readable(recorded.entry)
    return entry is not None and entry.extraction_id != recorded.extraction_id


def _refuse_foreign_table(work: Work, state: State) -> None:
    names, held, recorded = work.names, state.history, state.position.contents.history
    if held and VALID_FROM.name not in held.columns and not (recorded and recorded.oid == held.oid):
        raise SyncError(
            f"{names.schema}.{names.history} exists, but it is no history that sync-assets made: it has no "
            f"{VALID_FROM.name} column",
            "It was left alone. Rename or drop it, or choose another `target` in sync.yaml.",
            subject=str(names.table),
        )
