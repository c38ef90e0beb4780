"""The promises as they read for a strategy whose mark is no time."""

from sync_assets_tests.proofs.machine.promises import Promises


class MarkedPromises(Promises):
    def _no_gap(self, until):
        """Each key is at least as new as its last change that committed before `until`."""
        held = self.held
        for key, changes in self._source.history.items():
            for owed in [change for change in changes if change.visible and change.stamp < until][-1:]:
                since = changes[changes.index(owed) :]
                if any(change.deletes and not change.visible for change in since):
                    continue  # The row may have gone before any run could read it.
                is_there = held[key] >= owed.version if key in held else any(c.deletes for c in since)
                assert is_there, f"No gap: complete until {until}, but key {key} lacks {owed}"

    def _may_reload(self, entry):
        since = self.landed.entries[entry.number - 1].complete_until
        was_rewritten = any(since <= moment < entry.complete_until for moment in self._source.rewrites)
        return super()._may_reload(entry) or (entry.mode == "snapshot" and was_rewritten)

    def differences(self):
        """None while the table was rewritten or replaced and the target has yet to follow."""
        source, held, rows, log = self._source, self.held, self._source.rows, self.landed.log
        position, *later = list(self.landed.entries.values())[self._agreed().number - 1 :]
        if any(entry.mode != "delta" for entry in later) or source.rewritten_since(position.complete_until):
            return None
        manifest = log.manifest(position)
        settled = {key for key in source.history if not source.in_transit(key, manifest)}
        landed = self.landed.tables[len(self.landed.entries)]
        settled -= {key for key, row in landed.items() if row.entry > position.number}
        missing = len(settled & rows.keys() - held.keys())
        extra = len(settled & self._unwanted() - rows.keys())
        different = sum(held[key] != rows[key].version for key in settled & held.keys() & rows.keys())
        if manifest.table_schema.key:
            return missing, extra, different
        # Without a key, a row that differs is one that is missing and one that is extra.
        return missing + different, extra + different, 0
