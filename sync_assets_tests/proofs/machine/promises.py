"""The promises, as checks of the target against the model of the source and against the log."""

from datetime import timedelta

from sync_assets_tests.proofs.machine.kept_versions import KeptVersions
from sync_assets_tests.proofs.machine.source import TICK, wall
from sync_assets_tests.proofs.oracle import Landed, clear_id, look


class Promises:
    def __init__(self, world, source):
        self._world, self._source = world, source
        self.landed = Landed(world.log())
        self.kept = KeptVersions(world, source, self.landed)
        self.histories_checked = 0
        self.asked_for_full = set()
        self.dropped = False
        self.handled = False
        """Whether a hand has changed the target, and no run has had the chance to notice."""
        self.sight = None
        self._reached = {}
        """Per key, the version of the newest change that the target has shown, a delete included."""

    @property
    def held(self):
        return {key: row.version for key, row in self.sight.rows}

    def check(self):
        self.landed.catch_up()
        self.kept.note_new_entries()
        self._no_unasked_reload()
        if self.handled:
            return
        sight = look(self._world)
        if sight is None:
            assert self.dropped or self.sight is None, "Atomic: the target vanished"
            return
        before, self.sight, self.dropped = self.sight, sight, False
        assert not (why := self.landed.torn(sight)), f"Atomic: {why}"
        assert not before or sight.position >= before.position, "Forward only: the position went back"
        self._one_row_for_each_key()
        self._evidence()
        self._forward_only()
        self._no_gap(sight.complete_until)
        self._ids_are_hashed_as_asked()
        has_moved = sight.position > (before.position if before else 0)
        self.histories_checked += self.kept.check(sight.position, has_moved)

    def check_deferred(self, number):
        """A run that has not connected reports this entry, so the target must be as if that were published."""
        self.check()
        if self.handled or self.dropped or self.sight.position >= number:
            return
        assert self.sight.rows == sorted(self.landed.tables[number].items()), "No gap: rows were deferred"
        self._no_gap(self.landed.entries[number].complete_until)

    def _agreed(self):
        """The published entry, or the last of those right after it that change nothing."""
        entries, number = self.landed.entries, self.sight.position
        while number + 1 in entries and entries[number + 1].quiet_since:
            number += 1
        return entries[number]

    def _ids_are_hashed_as_asked(self):
        is_hashed = bool(self._world.config.tables[0].options.hash)
        landed = (row for changes in self.landed.changes.values() for _, row in changes)
        assert all(isinstance(row["id"], str) == is_hashed for row in landed), "an id is in the clear"

    def _one_row_for_each_key(self):
        """Marked rows count too, which a sight leaves out."""
        assert not self._world.target("SELECT id FROM items GROUP BY id HAVING count(*) > 1"), (
            "a key is there twice"
        )

    def _no_gap(self, until):
        held = self.held
        for key, change in self._source.rows.items():
            if change.visible and change.stamp < until:
                assert held.get(key) == change.version, (
                    f"No gap: complete until {until}, but key {key} lacks {change}"
                )

    def _forward_only(self):
        held = self.held
        for key in held.keys() | self._reached.keys():
            reached = self._reached.get(key, 0)
            deletes = [c.version for c in self._source.history[key] if c.deletes and c.version >= reached]
            assert key in held or deletes, f"Forward only: key {key} is gone, and the source never deleted it"
            self._reached[key] = held[key] if key in held else deletes[0]
            assert self._reached[key] >= reached, f"Forward only: key {key} went back from version {reached}"

    def _evidence(self):
        """`torn` has matched each row with the checksummed file of the extraction that it names."""
        for key, version in self.held.items():
            committed = [change.version for change in self._source.history.get(key, ())]
            assert version in committed, f"Evidence: key {key} never had version {version}"

    def _no_unasked_reload(self):
        for entry in self.landed.entries.values():
            if entry.replaces and entry.number > 1:
                assert self._may_reload(entry), f"Loud: nobody asked for the reload {entry}"

    def _may_reload(self, entry):
        return entry.run_id in self.asked_for_full

    def _unwanted(self):
        """The keys that count as extra if the source lacks them."""
        if self._world.parts().target.table.options.deletes == "remove":
            return {clear_id(key) for (key,) in self._world.target("SELECT id FROM items")}
        return self.held.keys()

    def differences(self):
        """The missing, extra and different rows that `verify` must report."""
        held, rows = self.held, self._source.rows
        start = self._agreed().complete_until
        ticks = max(self._source.now - start, timedelta(0)) // TICK
        pending = [wall(start + n * TICK) for n in range(ticks + 1)]
        earliest, latest = min(pending), max(pending)
        settled = [key for key, change in rows.items() if not earliest <= wall(change.stamp) <= latest]
        return (
            sum(key not in held for key in settled),
            len(self._unwanted() - rows.keys()),
            sum(key in held and held[key] != rows[key].version for key in settled),
        )
