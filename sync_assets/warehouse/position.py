"""A target's position: the last entry published, and the tables that it went into."""

from dataclasses import astuple, dataclass, replace
from datetime import datetime
from typing import Self

from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.place import Place
from sync_assets.warehouse.sql import instant, literal

COLUMNS = (
    "entry BIGINT, extraction_id VARCHAR(32), read_at TIMESTAMPTZ, target_oids VARCHAR(64), revision BIGINT"
)
_NAMES = "entry, extraction_id, read_at, target_oids, revision"


@dataclass(frozen=True)
class Position:
    """The defaults stand for a position table with no row."""

    entry: int = 0
    extraction_id: str | None = None
    read_at: datetime | None = None
    target_oids: str | None = None
    revision: int = 0
    """Counts every transaction on the targets, so that a replay or a widening moves the position too."""

    def after_replacing(self, target: str, column: str) -> Self:
        """The position after a transaction that puts a wider column in the place of this one."""
        return replace(self, revision=self.revision + 1)


def read_position(warehouse: Executor, place: Place) -> Position:
    rows = warehouse.query(f"SELECT {_NAMES} FROM {place.sql(place.position)}")
    if not rows:
        return Position()
    entry, extraction_id, read_at, oids, revision = rows[0]
    return Position(entry, extraction_id, read_at and instant(read_at), oids, revision)


def lock(place: Place) -> str:
    """Must come first: any other statement would take its snapshot before the last writer's commit."""
    return f"LOCK {place.sql(place.position)}"


def still_at(place: Place, position: Position) -> str:
    """Divides by zero, and so aborts the transaction, if the position has moved."""
    unmoved = f"CASE WHEN COALESCE(MAX(revision), 0) = {position.revision} THEN 1 ELSE 0 END"
    return f"SELECT 1 / {unmoved} FROM {place.sql(place.position)}"


def move(place: Place, position: Position) -> list[str]:
    table = place.sql(place.position)
    return [
        f"DELETE FROM {table}",
        f"INSERT INTO {table} ({_NAMES}) VALUES ({', '.join(map(literal, astuple(position)))})",
    ]
