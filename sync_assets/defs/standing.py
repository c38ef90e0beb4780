"""Which tables a schedule or sensor may launch, and why not the others."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import dagster as dg

from sync_assets.defs import history
from sync_assets.errors import SyncError
from sync_assets.model.manifest import Entry
from sync_assets.settings import TableConfig
from sync_assets.sync.connections import Connections

_NAMED = 10


class Skips:
    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._tables: dict[str, list[str]] = defaultdict(list)

    def add(self, table: TableConfig, why: str) -> None:
        self._tables[why].append(table.name)

    def idle(
        self, instance: dg.DagsterInstance, tables: Sequence[TableConfig], *, ticks: bool = True
    ) -> list[TableConfig]:
        """The hold is checked here, on every tick: a default status does not stop what someone switched on."""
        free = [table for table in tables if not table.hold]
        flying = history.in_flight(instance, free, ticks=ticks) if free else set()
        for table in tables:
            if why := table.hold or (str(table) in flying and "a run is in flight"):
                self.add(table, why)
        return [table for table in free if str(table) not in flying]

    def comparable(
        self, instance: dg.DagsterInstance, tables: Sequence[TableConfig], job_name: str
    ) -> list[TableConfig]:
        """A tick does not mind a repair, but a long full read would lose its number to it and start over."""
        idle = self.idle(instance, tables, ticks=False)
        busy = bool(idle) and history.job_in_flight(instance, job_name)
        recorded = history.recorded(instance, idle) if idle else {}
        for table in idle:
            if busy or not recorded[str(table)].position:
                self.add(table, "a comparison is in flight" if busy else "not published yet")
        return [] if busy else [table for table in idle if recorded[str(table)].position]

    def __str__(self) -> str:
        def listed(names: list[str]) -> str:
            return ", ".join(names[:_NAMED]) + (
                f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            )

        return " ".join(f"Skipped {listed(names)}: {why}." for why, names in self._tables.items())

    def log(self) -> None:
        if self._tables:
            self._logger.info(str(self))

    def reason(self, otherwise: str = "Nothing is due.") -> dg.SkipReason:
        return dg.SkipReason(str(self) or otherwise)


def heads(
    connections: Connections, tables: Sequence[TableConfig], skips: Skips
) -> list[tuple[TableConfig, Entry | None]]:
    """Each table's newest entry. One damaged log does not keep the other tables from running."""
    from sync_assets.landing.store import in_parallel

    logs = {table.name: connections.log(table) for table in tables}

    def head(table: TableConfig) -> Entry | SyncError | None:
        try:
            return logs[table.name].head()
        except SyncError as error:
            return error

    found = []
    results = in_parallel(head, tables)
    for table, result in zip(tables, results, strict=True):
        if not isinstance(result, SyncError):
            found.append((table, result))
        elif all(isinstance(other, SyncError) for other in results):
            raise result
        else:
            skips.add(table, str(result).rstrip("."))
    return found
