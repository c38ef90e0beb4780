"""`strategy: snapshot` for a OneRoster collection: each read takes every record."""

from sync_assets.model.mark import TimeMark
from sync_assets.model.window import Mode
from sync_assets.sources.oneroster.source import OneRosterSource
from sync_assets.sources.planning import Progress, ReadPlan, Request


class SnapshotSource(OneRosterSource):
    def plan(self, request: Request, mode: Mode, progress: Progress | None) -> ReadPlan:
        now = self.now()
        return ReadPlan(TimeMark(until=now), now)
