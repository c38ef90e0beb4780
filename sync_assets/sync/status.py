"""Where a table stands, by the log and the warehouse."""

from dataclasses import dataclass

from sync_assets.landing.log import Log
from sync_assets.model.manifest import Entry
from sync_assets.sync.publication.backlog import published_entry, stray_position
from sync_assets.warehouse.target import Target


@dataclass(frozen=True)
class Standing:
    head: Entry | None = None
    published: Entry | None = None
    problem: str | None = None

    @property
    def unpublished(self) -> int:
        return max(
            (self.head.number if self.head else 0) - (self.published.number if self.published else 0), 0
        )


def standing(log: Log, target: Target) -> Standing:
    table = target.table
    state, head = target.inspect(), log.head()
    at_head = head and head.extraction_id == state.position.extraction_id
    published = head if at_head else published_entry(log, state.position)
    problem = None
    if state.position.entry and not published:
        problem = str(stray_position(table, log, state.position))
    elif (drift := target.drift(state, whole=False)).rebuild_reason:
        problem = f"the target {drift.rebuild_reason}; the next run rebuilds it from S3"
    elif drift.surplus:
        problem = (
            f"the target gained {drift.surplus:,} rows that no run published, so keys may be repeated; "
            f"`sync-assets verify {table} --repair` removes them"
        )
    return Standing(head, published, problem)
