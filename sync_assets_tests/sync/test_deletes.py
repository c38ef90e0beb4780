"""Deletes, repairs and max_drop when keys come and go, and after a table's config or key has changed."""

from datetime import timedelta

import pytest
from sqlalchemy import make_url

from sync_assets.errors import SyncError, TransientError
from sync_assets.sources.sql.source import SqlSource
from sync_assets.sync.verify import verify
from sync_assets_tests.world import at, local

LIVE = "SELECT id FROM @items{} ORDER BY id"


@pytest.fixture
def ten(world):
    world.source("INSERT INTO items SELECT n, 'a', %s FROM generate_series(1, 10) n", local(1))
    return world


def mirror_deletes(world, table="items", **options):
    return verify(*world.parts(table), repair=True, keys_only=True, **options).differences


@pytest.mark.parametrize("deletes", ["remove", "mark"])
def test_keys_that_return_with_their_old_stamps_or_change_unstamped_are_fetched(ten, deletes):
    ten.configure({"items": {"deletes": deletes}})
    ten.sync(10)
    ten.source("CREATE TABLE away AS SELECT * FROM items WHERE id <= 4; DELETE FROM items WHERE id <= 4")
    assert mirror_deletes(ten).extra == 4
    ten.source("INSERT INTO items SELECT * FROM away; UPDATE items SET id = 11 WHERE id = 10")
    ten.source("UPDATE items SET name = 'unstamped' WHERE id = 5")
    ten.put(12, "in transit", 11)
    assert verify(*ten.parts(), keys_only=True).differences.missing == 5

    found = mirror_deletes(ten)

    assert (found.missing, found.extra, found.different, found.in_transit) == (5, 1, 0, 1)
    live = LIVE.format(" WHERE _deleted_at IS NULL" if deletes == "mark" else "")
    assert (ten.query(live), set(ten.items().values())) == ([(n,) for n in (*range(1, 10), 11)], {"a"})


@pytest.mark.parametrize(
    ("wide", "narrow", "stays", "goes"),
    [
        ("bigint", "int", "1", "5000000000"),
        ("timestamp", "date", "'2020-01-01'", "'2020-01-01 12:00'"),
        ("numeric(6,2)", "numeric(4,0)", "1", "1.25"),
        ("float8", "real", "1", "1.0000000001"),
    ],
)
def test_a_key_that_the_narrowed_source_cannot_hold_is_removed_and_no_other(world, wide, narrow, stays, goes):
    world.source(f"CREATE TABLE keyed (k {wide} PRIMARY KEY, name text, stamp timestamp)")
    world.source(f"INSERT INTO keyed VALUES ({stays}, 'stays'), ({goes}, 'goes')")
    world.configure({"keyed": {"deletes": "remove"}})
    world.sync(10, "keyed")
    world.source(f"DELETE FROM keyed WHERE name = 'goes'; ALTER TABLE keyed ALTER k TYPE {narrow}")

    assert mirror_deletes(world, "keyed").extra == 1

    assert world.query("SELECT name FROM @keyed") == [("stays",)]
    world.target("DROP TABLE keyed")
    world.sync(20, "keyed")
    assert world.query("SELECT name FROM @keyed") == [("stays",)]


def test_marked_rows_go_once_the_table_says_remove(ten):
    ten.configure({"items": {"deletes": "mark"}})
    ten.sync(10)
    ten.source("DELETE FROM items WHERE id > 2")
    mirror_deletes(ten, allow_drop=True)
    ten.configure({"items": {"deletes": "remove"}})

    assert (mirror_deletes(ten).extra, sorted(ten.items())) == (8, [1, 2])


def test_max_drop_goes_by_what_deltas_made_of_a_table_that_becomes_a_snapshot(world):
    world.put(0, "a", 1)
    world.sync(10)
    world.source("INSERT INTO items SELECT n, 'a', %s FROM generate_series(1, 9) n", local(11))
    world.sync(20)
    world.source("DELETE FROM items WHERE id > 1")
    world.configure({"items": {"strategy": "snapshot"}})

    with pytest.raises(SyncError, match="would drop 8 of 10 rows"):
        world.sync(30)


def test_a_replica_that_is_behind_the_target_is_not_compared(ten, monkeypatch):
    ten.sync(10)
    ten.source("DELETE FROM items WHERE id = 1")
    clock, behind = SqlSource.clock, {"replayed_until": at(10) - timedelta(seconds=1)}
    monkeypatch.setattr(SqlSource, "clock", lambda source: clock(source).model_copy(update=behind))

    with pytest.raises(TransientError, match="replica that has replayed only until"):
        mirror_deletes(ten)
    assert len(ten.items()) == 10


def test_a_wide_table_is_compared_in_several_statements(any_warehouse, monkeypatch):
    world, names = any_warehouse, [f"a_column_with_a_rather_long_name_{n}" for n in range(600)]
    world.source(f"ALTER TABLE items {', '.join(f'ADD {name} varchar(1)' for name in names)}")
    world.put(1, "a", 1)
    world.put(2, "a", 1)
    world.sync(10)
    world.source(f"UPDATE items SET {names[0]} = 'x', {names[-1]} = 'y' WHERE id = 1")
    world.put(3, "a", 1)

    found = verify(*world.parts(), repair=True).differences

    assert (found.missing, found.different, found.columns) == (1, 1, {names[0]: 1, names[-1]: 1})
    assert found.samples == {"different": ["id=1"], "missing": ["id=3"]}
    assert world.query(f"SELECT {names[-1]} FROM @items ORDER BY id") == [("y",), (None,), (None,)]


def test_rows_that_row_security_may_hide_are_not_taken_for_deleted(ten):
    ten.source(f"CREATE USER {ten.name} PASSWORD 'unused-secret' IN ROLE pg_read_all_data, pg_read_all_stats")
    url = make_url(ten.env["SOURCE_URL"]).set(username=ten.name, password="unused-secret")
    ten.configure(url=url.render_as_string(hide_password=False))
    ten.source("ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON items USING (id > 1)")
    ten.sync(10)
    ten.source("ALTER POLICY some_rows ON items USING (id > 2)")

    with pytest.raises(
        SyncError, match="allow_row_security.*1 rows that the source does not show may be live"
    ):
        mirror_deletes(ten)

    ten.source("ALTER TABLE items DISABLE ROW LEVEL SECURITY")
    ten.sync(20)
    assert "applies no longer" in ten.lines.text()
    assert (mirror_deletes(ten).missing, len(ten.items())) == (1, 10)


def test_a_row_that_was_marked_under_another_log_comes_back(ten):
    ten.configure({"items": {"deletes": "mark"}})
    ten.sync(10)
    ten.source("DELETE FROM items WHERE id = 1")
    mirror_deletes(ten)
    ten.document["landing"]["prefix"] += "/new"
    ten.configure()
    ten.sync(20, full=True)
    ten.put(1, "a", 1)

    assert mirror_deletes(ten).missing == 1
    assert len(ten.query(LIVE.format(" WHERE _deleted_at IS NULL"))) == 10


def test_rows_with_the_entry_numbers_of_another_log_are_compared_and_removed(ten):
    ten.sync(10)
    ten.target("INSERT INTO items VALUES (1, 'theirs', NULL, 'x', 900), (77, 'theirs', NULL, 'x', 2)")

    assert verify(*ten.parts()).differences.extra == 2
    ten.target("UPDATE items SET _entry = 900 WHERE id = 77")
    verify(*ten.parts(), repair=True)

    assert ten.items() == dict.fromkeys(range(1, 11), "a")


def test_max_drop_counts_a_doubled_key_once(ten):
    ten.sync(10)
    ten.target("INSERT INTO items SELECT * FROM items")
    ten.source("DELETE FROM items")

    with pytest.raises(SyncError, match="would drop 10 of 10 rows"):
        mirror_deletes(ten)


@pytest.mark.parametrize("hand", ["TRUNCATE items", "INSERT INTO items SELECT * FROM items"])
def test_max_drop_of_a_snapshot_disregards_what_a_hand_did_to_the_target(ten, hand):
    ten.sync(10)
    ten.sync(20)
    ten.target(hand)
    ten.source("DELETE FROM items")
    ten.configure({"items": {"strategy": "snapshot"}})

    with pytest.raises(SyncError, match="would drop 10 of 10 rows"):
        ten.sync(30)
