"""Cheap questions about a table that has just been published."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sync_assets.landing.log import Log
from sync_assets.model.manifest import Manifest
from sync_assets.run import Run
from sync_assets.sync.publication.result import Publication
from sync_assets.warehouse import ledger, probes
from sync_assets.warehouse.drift import GLANCE_ROWS
from sync_assets.warehouse.position import read_position
from sync_assets.warehouse.target import Target

KeysChecked = Literal[
    "all keys", "the keys just published", "none: the table has no key", "none: no row was published"
]

ALL_KEYS_UP_TO = 1_000_000
"""In a larger table only the keys of this publication are checked. `verify` checks all."""


@dataclass(frozen=True)
class Audit:
    reached: Manifest
    rows: int
    keys_checked: KeysChecked
    repeated_keys: int
    null_keys: int
    unledgered: int
    lag: timedelta
    surplus: int
    """Rows that someone else put into the targets."""


def audit(log: Log, target: Target, run: Run, publication: Publication) -> Audit:
    warehouse, names = target.warehouse, target.names
    reached = publication.reached or log.manifest(log.entry(publication.position))
    recorded = read_position(warehouse, names).row_counts
    rows = recorded[0] if recorded and not publication.surplus else probes.row_count(warehouse, names)
    checked, bad = _check_keys(target, reached.table_schema.match, publication, rows)
    unledgered = ledger.missing_entries(warehouse, names, publication.position)
    lag = run.now() - reached.complete_until
    return Audit(reached, rows, checked, *bad, unledgered, lag, publication.surplus)


def _check_keys(
    target: Target, match: Sequence[str], publication: Publication, rows: int
) -> tuple[KeysChecked, tuple[int, int]]:
    """Which keys are worth checking, and how many of those repeat and are NULL."""
    if not match:
        return "none: the table has no key", (0, 0)
    written = publication.inserted + publication.updated
    affordable = max(ALL_KEYS_UP_TO, written) if written else GLANCE_ROWS
    if publication.surplus or rows <= affordable:
        return "all keys", probes.bad_keys(target.warehouse, target.names, match)
    if written:
        since = publication.entries.start
        return "the keys just published", probes.bad_keys(target.warehouse, target.names, match, since)
    return "none: no row was published", (0, 0)
