"""Cheap questions about a table that has just been published."""

from dataclasses import dataclass
from datetime import timedelta

from sync_assets.model.manifest import Manifest
from sync_assets.sync.publish import Publication
from sync_assets.sync.task import Task
from sync_assets.warehouse import ledger, probes
from sync_assets.warehouse.drift import GLANCE_ROWS
from sync_assets.warehouse.position import read_position

ALL_KEYS_UP_TO = 1_000_000
"""In a larger table only the keys of this publication are checked. `verify` checks all."""


@dataclass(frozen=True)
class Audit:
    reached: Manifest
    rows: int
    keys_checked: str
    repeated_keys: int
    null_keys: int
    unledgered: int
    lag: timedelta
    surplus: int
    """Rows that someone else put into the targets."""


def audit(task: Task, publication: Publication) -> Audit:
    warehouse, place = task.warehouse, task.place
    reached = publication.reached or task.log.manifest(task.log.entry(publication.position))
    recorded, match = read_position(warehouse, place).row_counts, reached.table_schema.match
    rows = recorded[0] if recorded and not publication.surplus else probes.row_count(warehouse, place)
    written = publication.inserted + publication.updated
    if not match:
        checked, bad = "none: the table has no key", (0, 0)
    elif publication.surplus or rows <= (max(ALL_KEYS_UP_TO, written) if written else GLANCE_ROWS):
        checked, bad = "all keys", probes.bad_keys(warehouse, place, match)
    elif written:
        checked, bad = (
            "the keys just published",
            probes.bad_keys(warehouse, place, match, publication.entries.start),
        )
    else:
        checked, bad = "none: no row was published", (0, 0)
    unledgered = ledger.missing_entries(warehouse, place, publication.position)
    lag = task.now() - reached.complete_until
    return Audit(reached, rows, checked, *bad, unledgered, lag, publication.surplus)
