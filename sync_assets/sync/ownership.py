"""A log belongs to one source and one target. Sharing it would give each the other's rows in place of its own."""

from sync_assets.errors import ConfigError, SyncError
from sync_assets.model.identity import Destination, Origin, Owner
from sync_assets.model.manifest import Manifest
from sync_assets.settings.warehouse import WarehouseConfig
from sync_assets.sync.task import Task
from sync_assets.warehouse import probes


def destination_of(task: Task) -> Destination:
    table = task.table
    return Destination(
        log=task.log.folder.url(),
        table=f"{table.target_schema}.{table.name}",
        address=_address(task.warehouse.config),
    )


def check_owners(
    task: Task, previous: Manifest, origin: Origin, *, accept_move: bool = False, full: bool = False
) -> None:
    """Refuse to add to a log that is another source's or target's. One of format 1 adopts the first it meets."""
    source = _other_source(task, previous, origin)
    target = None if accept_move else _other_target(task, previous)
    # A full run into the log's own target keeps nothing of the old source.
    if target or (source and not (accept_move or full)):
        raise _refusal(task, source, target)
    if source and not full:
        task.logger.warning(
            f"{task.table}: the source's move is accepted: the log {source}. `sync-assets verify {task.table}` "
            "finds any row that the move lost."
        )


def claim(task: Task) -> None:
    """For a target that has not published from this log yet. Only the first to ask may."""
    own = _owner(task)
    if problem := _mismatch(task.log.claim(own), own):
        raise _refusal(task, None, problem)


def hand_over(task: Task) -> None:
    task.log.hand_over(_owner(task))


def _other_source(task: Task, previous: Manifest, origin: Origin) -> str | None:
    before = previous.origin
    if before is None:
        return None
    # A snapshot replaces all rows, so it may come from a table of another name.
    same_table = before.table == origin.table or task.table.strategy == "snapshot"
    if same_table and before.same_database(origin):
        return None
    if str(before) == str(origin):
        return f"was read from {before}, where another database or account answers now"
    return f"was read from {before}, and this run would read {origin}"


def _other_target(task: Task, previous: Manifest) -> str | None:
    before, now = previous.destination, destination_of(task)
    if before is None or before.log != now.log:
        return None
    if before.table != now.table:
        return _spell(before, now)
    # The warehouse is asked only when its address has changed, so that an extraction does not depend on it.
    if now.address in (None, before.address):
        return None
    owner = task.log.owner()
    return _mismatch(owner, _owner(task)) if owner else None


def _owner(task: Task) -> Owner:
    return Owner(destination=destination_of(task), warehouse_id=probes.warehouse_id(task.warehouse))


def _mismatch(owner: Owner, own: Owner) -> str | None:
    if (owner.warehouse_id, owner.destination.table) == (own.warehouse_id, own.destination.table):
        return None
    return _spell(owner.destination, own.destination)


def _spell(before: Destination, now: Destination) -> str:
    if str(before) == str(now):
        return f"feeds {before}, where another warehouse answers now"
    return f"feeds {before}, and this run would feed {now}"


def _refusal(task: Task, source: str | None, target: str | None) -> SyncError:
    table = task.table
    reload = "" if target else " To reload the target from another source, run it with --full."
    return SyncError(
        f"{table}: the log at {task.log.folder.url()} {'; it '.join(filter(None, (source, target)))}. Nothing was "
        "changed. If these are two installations, such as staging and production, give each a `landing.prefix` of "
        f"its own. If it is the same one at a new place, confirm with `sync-assets run {table} --accept-move` "
        f"(run config: accept_move: true).{reload}"
    )


def _address(config: WarehouseConfig) -> str | None:
    try:
        if named := config.workgroup or config.cluster_identifier:
            server = named.get()
        else:
            server = config.host.get() if config.host else ""
            server += f":{config.port.get()}" if config.via == "connector" else ""
        return f"{server}/{config.database.get()}"
    except ConfigError:
        return None
