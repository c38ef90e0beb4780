"""The pipeline of `strategy: snapshot`, which lands nothing when it reads what it read before."""

from sync_assets.sources.sql.source import SqlSource
from sync_assets_tests.proofs.machine.pipeline import Pipeline
from sync_assets_tests.proofs.machine.promises import Promises
from sync_assets_tests.proofs.machine.source import Source


class SnapshotPromises(Promises):
    def _may_reload(self, entry):
        return entry.mode == "snapshot" or super()._may_reload(entry)

    def differences(self):
        """None while a snapshot waits to be published."""
        return super().differences() if self._agreed().number == len(self.landed.entries) else None


class SnapshotPipeline(Pipeline):
    strategy, reader, source_type, promises_type = "snapshot", SqlSource, Source, SnapshotPromises

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, max_drop="100%", **options)

    def _extract(self, parts, choice, request=None):
        entry = super()._extract(parts, choice, request)
        self.promises.landed.catch_up()
        landed = {key: row.version for key, row in self.promises.landed.tables[entry.number].items()}
        assert parts.run.trap.sprung or landed == self.source.versions, f"No gap: {entry} lacks a change"
        self.tally["equal snapshots"] += bool(entry.quiet_since)
        return entry

    def _catch_up(self):
        """A snapshot sees every change, so it needs no repair."""
        assert not self.run("tick")

    def _due(self, request):
        return None
