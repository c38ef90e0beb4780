"""Noticing rows that were removed from a target, or added to it, by hand."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sync_assets.warehouse import position
from sync_assets.warehouse.catalog import State
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import TableNames
from sync_assets.warehouse.plan import Plan, Step

GLANCE_ROWS = 10_000
"""A glance counts no further than this, so it costs the same however large the target is."""

COUNT_EVERY = timedelta(hours=6)
"""After this long, a publication of rows counts its target and its history whole, however large they are."""


@dataclass(frozen=True)
class Drift:
    row_counts: tuple[int, ...] | None = None
    """What each target holds, as far as is known."""
    counted: bool = False
    """Whether that is by a whole count. A glance is one, for a small target."""
    missing: int = 0
    surplus: int = 0
    loss: str | None = None
    """What no comparison can mend, and only a rebuild can."""

    @property
    def rebuild_reason(self) -> str | None:
        return self.loss or (f"lost {self.missing:,} rows" if self.missing else None)


def is_small(row_counts: Iterable[int]) -> bool:
    return max(row_counts) < GLANCE_ROWS


def earned(at: position.Position, rows: int) -> int:
    """How many rows may be counted once so many more are published. So counting costs what the deltas do."""
    return at.contents.earned + GLANCE_ROWS + rows


def is_overdue(counted_at: datetime | None, now: datetime) -> bool:
    return counted_at is not None and abs(now - counted_at) >= COUNT_EVERY


def count_is_due(at: position.Position, rows: int, now: datetime) -> bool:
    """Whether a publication of so many rows counts the targets whole."""
    return is_overdue(at.contents.counted_at, now) or earned(at, rows) >= max(at.row_counts or (0,))


def may_be_truncated(state: State) -> bool:
    return state.position.contents.files not in (None, state.files)


def as_recorded(state: State) -> Drift:
    """What the position and the catalog tell, without a look at any row."""
    contents = state.position.contents
    return Drift(
        state.position.row_counts, missing=contents.missing, surplus=contents.surplus, loss=state.loss
    )


def measure(warehouse: Executor, names: TableNames, state: State, *, whole: bool) -> Drift:
    """How the targets differ from what the position records. Without `whole`, by a glance."""
    recorded, known = state.position.row_counts, as_recorded(state)
    if recorded is None or known.loss:
        return known
    counts = ", ".join(count_sql(names, name, whole) for name in state.targets)
    # In one statement, so that another run's publication is not taken for a hand's.
    [(revision, *found)] = warehouse.query(
        f"SELECT (SELECT MAX(revision) FROM {names.sql(names.position)}), {counts}"
    )
    if revision != state.position.revision:
        return known
    if not whole:
        agrees = found == [min(count, GLANCE_ROWS) for count in recorded]
        return (
            replace(known, counted=is_small(found))
            if agrees
            else measure(warehouse, names, state, whole=True)
        )
    gained = [now - before for now, before in zip(found, recorded, strict=True)]
    return replace(
        known,
        row_counts=tuple(found),
        counted=True,
        missing=known.missing + max(0, -min(gained)),
        surplus=known.surplus + max(0, gained[0]),
        loss="gained rows in its raw table" if any(rows > 0 for rows in gained[1:]) else None,
    )


def _still_holds(names: TableNames, row_counts: tuple[int, ...]) -> str:
    """Abort the transaction, by dividing by zero, if a target has gained or lost rows."""
    same = " AND ".join(
        f"{count_sql(names, name, True)} = {count}"
        for name, count in zip(names.table.targets, row_counts, strict=True)
    )
    return f"SELECT 1 / CASE WHEN {same} THEN 1 ELSE 0 END"


def unchanged(
    names: TableNames, at: position.Position, row_counts: tuple[int, ...] | None
) -> tuple[str, ...]:
    """The requirements that the position has not moved and, if counts are given, that they still hold."""
    unmoved = position.still_at(names, at)
    return (unmoved, _still_holds(names, row_counts)) if row_counts else (unmoved,)


def plan_forgetting(names: TableNames, at: position.Position, drift: Drift, tidying: list[str]) -> Plan:
    """Record that a comparison has accounted for the drift, after removing what no log entry can."""
    forgotten: dict[str, object] = {"missing": 0, "surplus": 0}
    if tidying and drift.surplus:
        forgotten["data_version"] = f"{at.extraction_id}.{at.revision + 1}"
    moved = replace(at, revision=at.revision + 1, contents=at.contents.model_copy(update=forgotten))
    steps = map(Step, [*tidying, *position.move(names, moved, recount=True)])
    return Plan(position.lock(names), unchanged(names, at, drift.row_counts), tuple(steps))


def count_sql(names: TableNames, target: str, whole: bool) -> str:
    """An expression for a table's number of rows. Without `whole`, it counts no further than a glance."""
    table = names.sql(target)
    return f"(SELECT COUNT(*) FROM {table if whole else f'(SELECT 1 AS one FROM {table} LIMIT {GLANCE_ROWS}) g'})"
