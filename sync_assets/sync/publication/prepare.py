"""The work that comes before a publication's transaction: staging its rows and making room for its columns.

None of it changes a value that a reader of the target sees.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from sync_assets.errors import Damaged
from sync_assets.landing.log import Log
from sync_assets.model.identity import KeySignature
from sync_assets.model.manifest import Manifest
from sync_assets.run import Run
from sync_assets.sync.publication.backlog import published_entry
from sync_assets.sync.publication.outdated import keeping_absent_rows, refuse_clear_values
from sync_assets.sync.publication.plan import Prepared, column_numbers, merged_schema
from sync_assets.sync.publication.stage import Restage, stage
from sync_assets.warehouse import highest, layout, sameness, shape, staging
from sync_assets.warehouse.catalog import Relation, State, relations
from sync_assets.warehouse.causes import OutOfTime, Refused
from sync_assets.warehouse.drift import Drift
from sync_assets.warehouse.fills import drop_refilled_rows
from sync_assets.warehouse.load import Load
from sync_assets.warehouse.names import LOADED_AT
from sync_assets.warehouse.position import Contents, Position
from sync_assets.warehouse.ranges import drop_outdated_rows, worth_staging
from sync_assets.warehouse.work import Work


@contextmanager
def prepare(
    log: Log,
    work: Work,
    run: Run,
    state: State,
    manifests: Sequence[Manifest],
    *,
    drift: Drift,
    may_hold_strays: bool,
    restage: Restage | None,
) -> Iterator[Prepared]:
    """Prepare the targets for these entries. A dist or sort key that had to step aside returns after the block."""
    warehouse, names, at = work.warehouse, work.names, state.position
    if not manifests:
        same = {"data_version": at.data_version, "files": state.files}
        yield Prepared(at, state.oids, at.contents.model_copy(update=same))
        return

    refuse_clear_values(names.table, manifests)
    schema = merged_schema(names.table, manifests, state.targets[names.table.name])
    load = Load(names, manifests, schema, (), state.targets, may_hold_strays=may_hold_strays)
    load, changes = _staged(log, work, load, restage)
    oids, ddl = _create_missing_targets(work, load)
    with ExitStack() as released_keys:
        for change in changes:
            at = shape.extend(warehouse, names, change, at)
            released_keys.enter_context(layout.released(warehouse, names, change.target, set(change.retype)))
            ddl += shape.retyping(names, change)
        if _keeps_absent_rows(log, state.position, load):
            load = keeping_absent_rows(log, state.position, load, changes)
        catalog: Mapping[str, Relation | None] = state.targets
        if any(change.add or change.widen for change in changes):
            catalog = relations(warehouse, names) or {}
        before = after = at.contents.highest
        if load.staged or load.replaces:
            before, after = highest.before_and_after(warehouse, load, None if drift.counted else before)
        # A higher stamp settles the usual case, and spares a comparison of whole rows.
        differs = bool(before and after and after.exceeds(before)) or _changes_data(work, run, load, changes)
        files = (held.file if held else oid for held, oid in zip(load.held.values(), oids, strict=True))
        contents = Contents(
            files=",".join(map(str, files)),
            highest=after,
            columns=column_numbers(load, catalog, changes),
            key=manifests[-1].key_signature,
            data_version=work.id if differs else at.data_version,
        )
        yield Prepared(at, ",".join(map(str, oids)), contents, load, ddl)


def _staged(log: Log, work: Work, load: Load, restage: Restage | None) -> tuple[Load, list[shape.Change]]:
    """The load with its rows in work tables, and what each existing target needs in order to take them."""
    warehouse, names = work.warehouse, work.names
    existing = {name: held for name, held in load.held.items() if held}
    # A change that cannot be made is refused before anything is copied.
    changes = [
        shape.needed_change(warehouse, names, name, held, load.columns[name], load.replaces)
        for name, held in existing.items()
    ]
    copied = list(stage(log, work, worth_staging(load.manifests), restage))
    staged = [staging.check(warehouse, one, str(names.table)) for one in copied]
    staging.keep_last_changes(warehouse, staged)
    drop_outdated_rows(warehouse, load, staged)
    drop_refilled_rows(warehouse, staged)
    changes = [shape.with_demands(warehouse, names, existing[c.target], c, staged) for c in changes]
    return replace(load, staged=staged), changes


def _create_missing_targets(work: Work, load: Load) -> tuple[list[int], list[str]]:
    """Each target's oid, and the statements that make the new ones appear."""
    oids, renames = [], []
    for name, held in load.held.items():
        if held:
            oids.append(held.oid)
            continue
        oid, rename = shape.create_aside(work, name, load.columns[name])
        oids.append(oid)
        renames.append(rename)
    return oids, renames


def _keeps_absent_rows(log: Log, at: Position, load: Load) -> bool:
    """Whether a replacing entry marks the rows that it lacks. Under another key, every old row would stay."""
    first = load.manifests[0]
    if not load.replaces or first.deletes != "mark":
        return False
    held = at.contents.key or _key_in_log(log, at)
    if held is None:
        return True
    return held.matches(first.key_signature) and not held.rounded_in(first.key_signature)


def _key_in_log(log: Log, at: Position) -> KeySignature | None:
    """The key of the published entry, which a position of format 1 does not record."""
    with suppress(Damaged):
        if entry := published_entry(log, at):
            return log.manifest(entry).key_signature
    return None


def _changes_data(work: Work, run: Run, load: Load, changes: Sequence[shape.Change]) -> bool:
    if any(change.add.keys() - {LOADED_AT.name} or change.retype for change in changes):
        return True
    try:
        return sameness.changes_rows(work.warehouse, load)
    except (Refused, OutOfTime) as error:
        # A needless run downstream does less harm than a table that cannot be published.
        run.warn(load.names.table, f"its rows count as changed, since they could not be compared. {error}")
        return True
