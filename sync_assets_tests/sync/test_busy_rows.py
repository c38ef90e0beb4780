"""Rows that are stamped again before every read, and so are always past the window's end."""

from datetime import UTC, datetime, timedelta

import pytest

from sync_assets.defs.specs.names import RESUME_TAG
from sync_assets.defs.specs.partitions import is_current, key_of
from sync_assets.sync.extraction import tail
from sync_assets.sync.replay import replay
from sync_assets.sync.verify import verify
from sync_assets_tests.world import at, local


def tick(world, minute, table="items"):
    published = world.sync(minute, table, current=True)
    return published.inserted + published.updated


@pytest.mark.parametrize("slices", [1, 3])
def test_a_busy_row_arrives_with_the_second_tick_and_keeps_up(world, slices):
    world.configure({"items": {"slices": slices}})
    for id in range(2, 8):
        world.put(id, "quiet", 1)
    seen = []
    for minute in (10, 20, 30, 40):
        world.put(1, f"after {minute}", minute + 1)
        tick(world, minute)
        seen.append(world.items().get(1))

    assert seen == [None, "after 20", "after 30", "after 40"]


@pytest.mark.parametrize(
    ("key", "value", "cursor", "step"),
    [
        ("text", "'é '", "timestamptz", 10),
        ("uuid", "md5('')::uuid", "date", 1_440),
        ("bytea", "'\\x00'", "timestamp", 10),
    ],
)
def test_a_busy_row_is_known_by_any_key_and_cursor(world, key, value, cursor, step):
    world.source(f"CREATE TABLE other (a {key}, b int, stamp {cursor}, PRIMARY KEY (a, b))")
    world.source(f"INSERT INTO other VALUES ({value}, 1, %s), ({value}, 2, %s)", at(step), at(2 * step))
    world.configure({"other": {}})
    assert tick(world, step, "other") == 0
    world.source("UPDATE other SET stamp = %s WHERE b = 1", at(2 * step))

    tick(world, 2 * step, "other")

    assert world.query("SELECT b FROM @other") == [(1,)]


def test_a_row_that_changed_once_is_landed_by_its_own_window_alone(world):
    world.source("INSERT INTO items SELECT n, 'once', %s FROM generate_series(2, 3001) n", local(25))
    moved = []
    for minute in (10, 20, 30, 40):
        world.put(1, "busy", minute + 1)
        moved.append(tick(world, minute))

    assert moved == [0, 1, 3_001, 1]


def test_a_second_run_within_a_period_moves_nothing_and_forgets_nothing(world):
    world.put(1, "first", 11)
    tick(world, 10)
    world.put(1, "second", 12)
    assert tick(world, 10) == 0
    world.put(2, "unstamped", None)
    verify(*world.parts(), repair=True)
    world.put(1, "third", 21)

    assert (tick(world, 20), world.items()[1]) == (1, "third")


def test_a_run_until_a_past_time_stops_there(world):
    for minute in (10, 20, 30):
        world.put(1, "busy", minute + 1)
        assert world.cli("run", "--until", at(minute).isoformat())[0] == 0
    assert world.items() == {}


def test_a_tick_through_dagster_lands_a_busy_row(world):
    for minute in (10, 20):
        world.put(1, f"after {minute}", minute + 1)
        assert world.run(minute, tags={RESUME_TAG: "true"}).success
    assert world.items() == {1: "after 20"}


def test_a_run_for_a_partition_reaches_the_present_only_if_that_is_the_latest(world):
    source = world.config.tables[0].source
    tags = {"dagster/partition": key_of(at(10))}
    assert [is_current(source, tags, at(minute)) for minute in (21, 29, 31)] == [True, True, False]


def test_a_tail_too_large_to_note_is_landed(world, monkeypatch):
    monkeypatch.setattr(tail, "MOST_KEYS", 2)
    for minute in (10, 20):
        for id in range(5):
            world.put(id, f"after {minute}", minute + 1)
        tick(world, minute)
    assert world.items() == dict.fromkeys(range(5), "after 20")


def test_rows_of_the_far_future_are_not_read_on_every_tick(world):
    tick(world, 10)
    world.source("INSERT INTO items VALUES (1, 'far', %s)", datetime.now(UTC) + timedelta(days=3))
    assert world.log().manifest(world.extract(20, current=True)).files == ()


def test_an_entry_with_a_busy_row_can_be_replayed(world):
    for minute in (10, 20):
        world.put(1, f"after {minute}", minute + 1)
        tick(world, minute)
    world.target("UPDATE items SET name = 'damaged'")
    parts = world.parts()

    replay(*parts, parts.log.files(parts.log.head()).url())

    assert world.items() == {1: "after 20"}


def test_verify_counts_rows_in_transit_and_does_not_call_them_equal(world):
    world.put(1, "a", 1)
    world.put(3, "a", 1)
    world.sync(10)
    world.put(1, "changed", 11)
    world.put(2, "new", 11)

    code, output = world.cli("verify")

    assert (code, output.splitlines()[-1].split()[1:]) == (0, ["in", "transit", "3", "0", "0", "0", "2"])
    assert str(verify(*world.parts())) == "2 in transit, and no other of 3 rows differs"
    world.sync(20)
    assert str(verify(*world.parts())) == "equal, 3 rows"
