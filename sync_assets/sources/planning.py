"""What a strategy is given when it plans a read, and what it gives back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from sync_assets.model.manifest import Manifest
from sync_assets.model.mark import Mark, MarkState
from sync_assets.model.window import SourceClock, Window


@dataclass(frozen=True)
class Request:
    """What a run was launched for."""

    end: datetime
    start: datetime | None = None
    """The start of the first partition asked for. Without it the table resumes where it stands."""
    full: bool = False
    current: bool = False
    """Whether the run is meant to reach the present, and not a time in the past that someone chose."""
    accept_move: bool = False
    """Confirms that the source or the target is the one that the log belongs to, at a new place."""
    allow_drop: bool = False
    """Confirms a snapshot that has lost more rows than `max_drop`."""


@dataclass(frozen=True)
class Newest:
    """The highest value of a time column among some rows."""

    value: datetime | None
    has_rows: bool
    mark: Mark
    """The mark of the entry that those rows belong to."""


class Progress(Protocol):
    """Where a table stands. Most strategies need only `last.mark`; each method costs requests."""

    @property
    def last(self) -> Manifest:
        """The manifest of the log's newest entry."""

    def last_reading(self) -> Manifest:
        """The manifest of the newest entry that is no repair."""

    def newest_published(self, column: str) -> Newest | None:
        """The column's highest value in the target. None if the target has no rows to go by."""

    def newest_landed(self, manifest: Manifest, column: str) -> Newest:
        """The column's highest value in an extraction's files."""


@dataclass(frozen=True)
class ReadPlan:
    """A strategy's decision on one read."""

    mark: MarkState
    """Where the read after this one resumes."""
    complete_until: datetime
    """How fresh the table is once this read is published."""
    window: Window = Window()  # noqa: RUF009
    """The cursor's range, for a strategy that goes by time."""
    clock: SourceClock | None = None
    best_effort: str | None = None
    """Why the read may miss a late commit."""
    held_back_by: str | None = None
