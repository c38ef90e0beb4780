"""Which entries a publication applies."""

from dataclasses import dataclass

from sync_assets.errors import SyncError
from sync_assets.landing.store import in_parallel
from sync_assets.model.manifest import Entry
from sync_assets.sync.readers import ASK_FOR_FULL
from sync_assets.sync.task import Task
from sync_assets.warehouse.ledger import Action
from sync_assets.warehouse.position import Position


@dataclass(frozen=True)
class Backlog:
    apply: list[Entry]
    """Oldest first. Only the first can be one that replaces the table."""
    record: list[tuple[int, Action, Entry | None]]
    """The ledger's new rows."""
    reaches: Entry
    rebuilds: str | None = None
    """What happened to the target, if it is built again from the newest replacing entry on."""

    @property
    def moves_rows(self) -> bool:
        return any(entry.rows or entry.mode != "delta" for entry in self.apply)


def published_entry(task: Task, position: Position) -> Entry | None:
    """The entry at the position, if it is in this log."""
    entry = task.log.readable(position.entry) if position.entry else None
    return entry if entry and entry.extraction_id == position.extraction_id else None


def stray_position(task: Task, position: Position) -> SyncError:
    return SyncError(
        f"{task.table}: the warehouse stands at entry {position.entry} (extraction {position.extraction_id}), which "
        f"is not in the log at {task.log.folder.url()}. The log was wiped, or the bucket or prefix changed. Nothing "
        f"was published. Point `landing` back at the old log, or reload the table. {ASK_FOR_FULL}"
    )


def backlog(task: Task, position: Position, watermark: Entry, rebuild: str | None) -> Backlog | None:
    """What lies between the position and the watermark; None if the targets are there already."""
    log = task.log
    at = watermark if position.extraction_id == watermark.extraction_id else published_entry(task, position)
    done = at.number if at else 0
    upto = at if at and at.number > watermark.number else watermark
    if upto.number == done and not rebuild:
        return None
    known = [upto, *filter(None, [at])]
    if at and upto.base <= done and not rebuild:
        entries = log.chain(range(done, upto.number + 1), known)[1:]
        return Backlog(entries, [(e.number, "published", e) for e in entries], upto)

    entries = log.chain(range(upto.base, upto.number + 1), known)
    base = entries[0]
    if (
        position.entry
        and not at
        and not (base.mode == "full" and position.read_at and base.started_at > position.read_at)
    ):
        raise stray_position(task, position)
    skipped = range(done + 1, base.number)
    superseded: list[Entry | None]
    if base.mode == "full":
        superseded = in_parallel(log.readable, skipped)
    else:
        linked = log.chain(range(max(done, 1), base.number + 1), [*known, base])
        superseded = [e for e in linked if e.number in skipped]
    record: list[tuple[int, Action, Entry | None]] = [
        (n, "superseded", e) for n, e in zip(skipped, superseded, strict=True)
    ]
    record += [(e.number, "published", e) for e in entries if e.number > done]
    if base.number <= done:
        record.append((upto.number, "rebuilt", upto))
    return Backlog(entries, record, upto, rebuild)
