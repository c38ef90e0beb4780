"""Two publications of one table at once: the position check and the LOCK."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from sync_assets.sync.publish import publish
from sync_assets.warehouse import open_warehouse
from sync_assets_tests.proofs.machine.traps import Trap
from sync_assets_tests.world import WAREHOUSES, World

GATE = 7_301
HOLD_BEFORE_COMMIT = f"""
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_advisory_xact_lock_shared({GATE}); RETURN NEW; END $$;
CREATE TRIGGER hold BEFORE INSERT ON _sync_position_items FOR EACH ROW EXECUTE FUNCTION hold()
"""


@pytest.fixture(params=WAREHOUSES)
def world(request, stack, tmp_path):
    with closing(World(stack, tmp_path, request.param)) as made:
        yield made


def publish_with_pause(world, entry, before_transaction):
    with open_warehouse(world.config.warehouse) as own:
        trap = Trap("transaction", "before", lambda _: before_transaction())
        return publish(*trap.set_in(world.parts().through(own)), entry)


@contextmanager
def both_in_their_transactions(world, *entries):
    """Both plan from the same position. Within the block neither has committed, and each waits for a lock."""
    world.target(HOLD_BEFORE_COMMIT)
    world.target(f"SELECT pg_advisory_lock({GATE})")
    planned = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(publish_with_pause, world, entry, planned.wait) for entry in entries]
        try:
            while world.target("SELECT count(*) FROM pg_locks WHERE NOT granted") != [(2,)]:
                assert not [future.result() for future in running if future.done()]
                time.sleep(0.02)
            yield
        finally:
            world.target(f"SELECT pg_advisory_unlock({GATE})")
    for future in running:
        future.result()


@pytest.mark.parametrize("older_has_rows", [True, False])
def test_a_publication_that_was_overtaken_changes_nothing(world, older_has_rows):
    world.put(1, "first", 1)
    world.sync(10)
    if older_has_rows:
        world.put(1, "older", 11)
    older = world.extract(20)
    world.put(1, "newer", 21)
    newer = world.extract(30)

    late = publish_with_pause(world, older, lambda: publish(*world.parts(), newer))

    assert world.items() == {1: "newer"}
    assert world.ledger() == [(1, "published"), (2, "published"), (3, "published")]
    assert (late.position, late.moved_rows) == (3, False)
    assert world.leftovers() == []


def test_the_second_publication_waits_before_it_touches_a_row_and_readers_do_not_wait(world):
    world.put(1, "first", 1)
    world.sync(10)
    world.put(1, "older", 11)
    older = world.extract(20)
    world.put(1, "newer", 21)

    with both_in_their_transactions(world, older, world.extract(30)):
        writers = world.target(
            "SELECT count(*) FROM pg_locks WHERE relation = 'items'::regclass AND mode = 'RowExclusiveLock'"
        )
        assert writers == [(1,)]
        assert world.items() == {1: "first"}

    assert world.items() == {1: "newer"}
    assert sorted(world.ledger()) == [(1, "published"), (2, "published"), (3, "published")]


def test_two_publications_into_emptied_tables_write_each_row_once(world):
    """With no row for both to delete, snapshot isolation finds no conflict, and only the LOCK keeps them apart."""
    world.put(1, "once", 1)
    entry = world.extract(10)
    publish(*world.parts(), entry)
    world.target("TRUNCATE items, _sync_position_items, _sync_ledger")

    with both_in_their_transactions(world, entry, entry):
        assert world.items() == {}

    assert world.query("SELECT id, name FROM @items") == [(1, "once")]
    assert world.ledger() == [(1, "published")]
