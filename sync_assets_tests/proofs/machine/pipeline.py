"""The product's operations on one table, with every promise checked after each."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest.mock import patch

from sync_assets.errors import LostRace, SyncError
from sync_assets.model.window import floor
from sync_assets.settings.warehouse import WarehouseConfig
from sync_assets.sources.planning import Request
from sync_assets.sources.sql.source import SqlSource
from sync_assets.sync.extract import extract
from sync_assets.sync.prune import prune
from sync_assets.sync.publication.result import Publication
from sync_assets.sync.publish import publish
from sync_assets.sync.replay import replay
from sync_assets.sync.tick import publish_or_defer
from sync_assets.sync.verify import verify
from sync_assets.warehouse import open_warehouse
from sync_assets_tests.proofs.machine.source import ZONE
from sync_assets_tests.proofs.machine.traps import Injected, Trap, trapped_read
from sync_assets_tests.proofs.oracle import HASH_KEY, left_behind
from sync_assets_tests.world import WAREHOUSES, World

EVERY = timedelta(minutes=10)
SETTLE = timedelta(seconds=30)
OPERATIONS = ("tick", "extract", "load", "backfill", "full", "replay", "verify", "repair", "deletes", "prune")
RETENTIONS = (timedelta(0), 2 * EVERY, timedelta(days=30))
HANDS = {
    "truncate": "TRUNCATE items",
    "delete": "DELETE FROM items WHERE id = (SELECT min(id) FROM items)",
    "drop column": "ALTER TABLE items DROP COLUMN version",
    "empty column": "ALTER TABLE items DROP COLUMN version, ADD COLUMN version bigint",
    "swap": "CREATE TABLE part AS SELECT * FROM items LIMIT 1; DROP TABLE items; ALTER TABLE part RENAME TO items",
    "double": "INSERT INTO items SELECT * FROM items",
}
HANDS_ON_HISTORY = {
    "drop": "DROP TABLE items_history",
    "truncate": "TRUNCATE items_history",
    "drop column": "ALTER TABLE items_history DROP COLUMN version",
}


class Pipeline(ExitStack):
    """A subclass for each strategy names it, the product's class that reads it, and the test's model."""

    strategy = reader = source_type = promises_type = None

    def __init__(self, env, folder, now, *, slices=1, via="connector", tally=None, **options):
        super().__init__()
        self.world = world = self.enter_context(closing(World(env, folder)))
        self.source = self._open_source(now)
        self.tally = Counter() if tally is None else tally
        self._options = {"strategy": self.strategy, **options}
        world.settings["hash_key"] = HASH_KEY
        self.configure(slices=slices)
        world.configure(timezone=ZONE.key, settle=f"{SETTLE.seconds}s")
        self.promises = self.promises_type(world, self.source)
        self._vias = sorted(WAREHOUSES, key=lambda name: name != via)
        self._warehouses = [
            self.enter_context(open_warehouse(WarehouseConfig.model_validate(WAREHOUSES[name])))
            for name in self._vias
        ]
        self._runs = count(1)
        self._pruned_below = 0
        ask = SqlSource.clock
        self.enter_context(patch.object(SqlSource, "clock", lambda real: self.source.as_modelled(ask(real))))
        self.enter_context(patch("sync_assets.sync.prune.FOLD_AFTER", 2))
        self.enter_context(patch.object(self.reader, "read", trapped_read(self.reader.read)))

    def run(self, operation, choice=0, trap=None, *, rival=False):
        """Returns the failure, if any. A rival runs within another operation, on the other executor."""
        trap = trap or Trap()
        parts = self.world.parts(now=lambda: self.source.worker_now).through(self._warehouses[rival])
        parts = parts._replace(run=replace(parts.run, id=str(next(self._runs))))
        entry = self._entry(choice)
        excuses, failure = self._excuses(operation, entry), None
        try:
            outcome = getattr(self, f"_{operation}")(trap.set_in(parts), choice)
            # A publication of entries without rows does not look at the target.
            if not (isinstance(outcome, Publication) and outcome.idle_rows is not None):
                self.promises.handled = False
        except SyncError as error:
            failure = error
        if isinstance(failure, Injected):
            parts.target.warehouse.close()
        elif failure:
            excuses += self._excuses(operation, entry)
            raced = isinstance(failure, LostRace) and trap.sprung
            assert raced or any(e in str(failure) for e in excuses), f"Loud: failed without cause: {failure}"
        self.tally[f"{operation} {'failed' if failure else 'succeeded'}"] += 1
        self.tally["traps sprung"] += trap.sprung
        self.promises.check()
        return failure

    def overtaking(self, operation, choice=0, writes=(), wait=EVERY):
        """A trap's spring: the source moves on and a rival runs to its end, while the first one stands still."""

        def spring(_trap):
            self.promises.check()
            for write in writes:
                self.source.write(*write)
            self.source.shift(wait)
            self.run(operation, choice, rival=True)

        return spring

    def outrunning(self, writes):
        """A trap's spring: two ticks pass, and `prune` frees the number that a standing extraction has taken."""

        def spring(trap):
            for operation in ("tick", "tick", "prune"):
                self.overtaking(operation, writes=writes)(trap)

        return spring

    def drop_target(self):
        self.promises.dropped = True
        self.world.target("DROP TABLE IF EXISTS items")

    def configure(self, **options):
        """A change of sync.yaml that needs no full run."""
        self._options |= options
        self.world.configure({"items": self._options})

    def defer(self, is_on):
        self.world.configure(empty_deltas="defer" if is_on else "record")

    def lay_hands_on_target(self, hand, operation, choice=0):
        """Whatever is done to it, the next publication that is not idle, or for added rows a repair, mends it."""
        self.run("load")
        if self.promises.sight is None:
            return
        is_leaving = self.promises.held.keys() - self.source.rows.keys()
        if hand == "double" and is_leaving and self.world.config.tables[0].traits.sees_deletes:
            return  # A repair leaves both copies to the delete that is in transit.
        self.world.target(HANDS[hand])
        self.promises.handled = True
        if self.run("repair" if hand == "double" else operation, choice) or self.promises.handled:
            assert not self.run("load")
        if self.promises.handled:
            assert not self.run("load")  # The first has only recorded the deferred entries.

    def lay_hands_on_history(self, hand):
        """Whatever is done to it, the next publication gives it the same versions again."""
        self.configure(history=True)
        self.run("load")
        if self.promises.sight is None or not self.world.target("SELECT to_regclass('items_history')")[0][0]:
            return
        self.world.target(HANDS_ON_HISTORY[hand])
        self.promises.kept.harmed = True
        assert not self.run("load")
        self.promises.kept.harmed = False
        self.promises.check()

    def settle(self):
        """Whatever came before, a run and a repair make the target equal, and `prune` leaves nothing behind."""
        source, promises = self.source, self.promises
        self.defer(False)
        source.end_all()
        source.shift(timedelta(days=1), lag=timedelta(0))
        self._catch_up()
        assert promises.held == source.versions
        log = promises.landed.log
        assert log.chain(range(1, log.length() + 1)) == list(promises.landed.entries.values())
        # S3 dates its objects by the real clock.
        prune(*self.world.parts(now=lambda: datetime.now(UTC) + timedelta(days=3)), timedelta(0))
        assert left_behind(self.world) == []
        self.drop_target()
        if promises.kept.is_on:
            self.world.target("DROP TABLE items_history")
        with patch.object(
            SqlSource, "__init__", side_effect=AssertionError("Evidence: the source was asked")
        ):
            assert not self.run("load")
        assert not promises.dropped
        self.tally["checks of a history"] += promises.histories_checked
        assert promises.held == source.versions

    def _open_source(self, now):
        return self.source_type(self.world, now)

    def _catch_up(self):
        assert not self.run("tick")
        if self.promises.held != self.source.versions:
            assert not self.run("repair")

    def _due(self, request):
        """How far a delta that begins now must bring `complete_until`, if the model can tell."""
        raise NotImplementedError

    def _clock_faults(self, full):
        return []

    def _excuses(self, operation, entry):
        """What a failure may say, given the state of the model."""
        promises, excuses = self.promises, []
        if operation in ("tick", "extract", "backfill", "full"):
            excuses += self._clock_faults(operation == "full")
        if operation in ("verify", "repair", "deletes") and promises.sight is None:
            excuses.append("has never been published")
        if operation == "verify" and promises.dropped:
            excuses.append("was dropped or swapped")
        if operation == "replay" and entry and entry.number < self._pruned_below:
            excuses.append("was pruned")
        return excuses

    def _entry(self, back):
        entries = self.promises.landed.entries
        return entries[len(entries) - back % len(entries)] if entries else None

    def _extract(self, parts, _choice, request=None):
        request = request or Request(floor(self.source.worker_now, EVERY), current=True)
        faults, due = self._clock_faults(request.full), self._due(request)
        entry = extract(*parts, request)[0]
        assert not faults, f"Loud: a read went ahead although {faults}"
        if entry.mode == "delta" and due:
            assert entry.complete_until >= due, f"No gap: {entry} stops short of {due}"
        return entry

    def _tick(self, parts, choice, request=None):
        entry = self._extract(parts, choice, request)
        publication = publish_or_defer(*parts, entry)
        assert publication.position >= entry.number
        if publication.deferred:
            self.tally["ticks deferred"] += 1
            self.promises.check_deferred(publication.position)
        return publication

    def _backfill(self, parts, choice):
        end = floor(self.source.worker_now, EVERY) - choice % 4 * EVERY
        return self._tick(parts, choice, Request(end, end - (1 + choice) * EVERY))

    def _full(self, parts, choice):
        self.promises.asked_for_full.add(parts.run.id)
        self._tick(parts, choice, Request(floor(self.source.worker_now, EVERY), full=True))

    def _full_extract(self, parts, choice):
        self.promises.asked_for_full.add(parts.run.id)
        self._extract(parts, choice, Request(floor(self.source.worker_now, EVERY), full=True))

    def _load(self, parts, choice):
        if not (entry := self._entry(choice)):
            return None
        publication = publish(*parts, entry)
        assert publication.position >= entry.number
        return publication

    def _replay(self, parts, choice):
        if entry := self._entry(choice):
            replay(*parts, parts.log.files(entry).url())

    def _verify(self, parts, _choice):
        found = verify(*parts).differences
        if not parts.target.warehouse.trap.sprung and (expected := self.promises.differences()):
            assert (found.missing, found.extra, found.different) == expected, f"{found}, not {expected}"

    def _repair(self, parts, _choice):
        assert self._differences_after_repair(parts, keys_only=False) == (0, 0, 0)

    def _deletes(self, parts, _choice):
        assert self._differences_after_repair(parts, keys_only=True)[:2] == (0, 0), (
            "a key is missing or extra"
        )

    def _differences_after_repair(self, parts, keys_only):
        assert verify(*parts, repair=True, keys_only=keys_only, allow_drop=True).equal
        self.promises.handled = False
        self.promises.check()
        return (not parts.target.warehouse.trap.sprung and self.promises.differences()) or (0, 0, 0)

    def _prune(self, parts, choice):
        entries = self.promises.landed.entries.values()
        self._pruned_below = max((e.number for e in entries if e.replaces and e.number > 1), default=0)
        self.tally["entries folded"] += prune(*parts, RETENTIONS[choice % len(RETENTIONS)]).folded
