"""The one shape in which extraction and comparison see a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from sync_assets.model.identity import Identity, Origin, Restriction
from sync_assets.model.manifest import Entry
from sync_assets.model.names import snake_case
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import (
    Mode,
    SourceClock,
    Window,
)
from sync_assets.sources.base import Batches, Finding, Keep
from sync_assets.sync.task import Task

ASK_FOR_FULL = 'Run it once with bulk_mode: "full" (sync-assets run --full).'


@dataclass(frozen=True)
class Request:
    end: datetime
    start: datetime | None = None
    """The start of the first partition asked for. Without it the table resumes where it stands."""
    full: bool = False
    current: bool = False
    """Whether the run is meant to reach the present, and not a time in the past that someone chose."""
    accept_move: bool = False
    """Confirms that the source or the target is the one that the log belongs to, at a new place."""


@dataclass(frozen=True)
class Span:
    window: Window
    complete_until: datetime
    clock: SourceClock | None = None
    best_effort: str | None = None
    held_back_by: str | None = None


class Reader(ABC):
    """One table of one source, for the length of one operation."""

    name: str
    zone = ZoneInfo("UTC")
    connections = 1
    may_miss_rows = False
    """Whether a read can pass over a row that moves meanwhile, so that one absence proves no delete."""
    cancel: Callable[[], None]
    describe: Callable[[], TableSchema]
    diagnose: Callable[[], list[Finding]]

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def span(self, request: Request, mode: Mode, head: Entry | None) -> Span: ...

    @abstractmethod
    def origin(self) -> Origin: ...

    def restrictions(self) -> tuple[Restriction, ...]:
        return ()

    def config_findings(self) -> list[Finding]:
        return []

    def replayed_until(self) -> datetime | None:
        """On a replica, the instant up to which it has every commit of its primary."""
        return None

    @abstractmethod
    def now(self) -> datetime:
        """The time by the clock that stamps the rows."""

    @abstractmethod
    def query(self, window: Window) -> str: ...

    @abstractmethod
    def slices(self, window: Window, resumable: bool) -> list[str]:
        """The parts that the window is read in, as text that a later run can read them by."""

    @abstractmethod
    def read(self, window: Window, part: str, keep: Keep, schema: TableSchema) -> Batches: ...

    def remarks(self, window: Window, rows: int) -> None:
        """Log what an operator should know about a delta that has been read."""
        if not rows:
            self.task.logger.info(
                f"{self.task.table}: the window is empty: no record was modified in {window}."
            )

    def identity(self) -> Identity:
        schema = self.describe()
        key = tuple(dict.fromkeys((*schema.key, *schema.match)))
        table = self.task.table
        origin = (
            getattr(table.options, "path", None)
            or getattr(table.options, "collection", None)
            or table.listed_as
        )
        where = getattr(table.options, "where", None)
        return Identity(
            table=snake_case(origin), timezone=self.zone.key, cursor=schema.cursor, key=key, where=where
        )

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
