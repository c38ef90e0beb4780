"""Finding and mending what no cursor sees."""

from datetime import UTC, datetime

import pytest

from sync_assets.errors import SyncError
from sync_assets.sync.comparison import compare
from sync_assets.sync.publish import publish
from sync_assets.sync.replay import replay
from sync_assets.sync.verify import verify
from sync_assets.warehouse import diff_by_key
from sync_assets_tests.world import local

KINDS = {
    "bool": ("true", "false"),
    "int8": ("9007199254740992", "9007199254740993"),
    "numeric(38,10)": ("1234567890123456789012345678.0000000001", "1234567890123456789012345678.0000000002"),
    "real": ("0.1", "0.10000001"),
    "float8": ("0.1", "0.10000000000000002"),
    "date": ("'0001-01-01'", "'9999-12-31'"),
    "time": ("'01:02:03'", "'01:02:03.000001'"),
    "timestamp": ("'2020-01-01'", "'2020-01-01 00:00:00.000001'"),
    "timestamptz": ("'2020-01-01 00:00-07'", "'2020-01-01 00:00+00'"),
    "text": ("'a'", "'a '"),
    "varchar(5)": ("'é'", "'É'"),
    "bytea": ("'\\x00'", "'\\x0000'"),
    "uuid": (f"'{'0' * 32}'", f"'{'f' * 32}'"),
}
COLUMNS = [f"c{i}" for i in range(len(KINDS))]
DECLARED = ", ".join(f"{c} {kind}" for c, kind in zip(COLUMNS, KINDS, strict=True))
ONE, OTHER = (", ".join(values) for values in zip(*KINDS.values(), strict=True))


@pytest.fixture
def world(any_warehouse):
    for id in range(1, 7):
        any_warehouse.put(id, "a", 1)
    return any_warehouse


def counts(verdict):
    found = verdict.differences
    return found.missing, found.extra, found.different


def test_what_no_cursor_sees_is_reported_and_then_repaired(world, monkeypatch):
    monkeypatch.setattr(diff_by_key, "_PAGE", 2)
    world.sync(10)
    world.source("DELETE FROM items WHERE id = 1")
    world.source("UPDATE items SET name = 'unstamped' WHERE id = 2")
    world.put(7, "no stamp", None)
    world.put(8, "future", 100_000)
    world.sync(20)

    verdict = verify(*world.parts())

    assert (counts(verdict), verdict.equal, verdict.differences.columns) == ((2, 1, 1), False, {"name": 1})
    assert verdict.differences.samples == {
        "missing": ["id=7", "id=8"],
        "extra": ["id=1"],
        "different": ["id=2"],
    }
    assert world.log().length() == 2

    assert verify(*world.parts(), repair=True).equal

    head = world.log().head()
    assert (head.mode, head.rows, head.complete_until) == (
        "repair",
        3,
        world.log().entry(2).complete_until,
    )
    assert world.items() == dict(world.source("SELECT id, name FROM items"))
    assert world.query("SELECT id FROM @items WHERE _entry = 3 ORDER BY id") == [(2,), (7,), (8,)]
    assert (counts(verify(*world.parts())), world.ledger()[-1], world.leftovers()) == (
        (0, 0, 0),
        (3, "published"),
        [],
    )


def test_damage_done_to_the_target_is_repaired(world):
    world.sync(10)
    world.query("DELETE FROM @items WHERE id = 1")
    world.query("INSERT INTO @items SELECT * FROM @items WHERE id = 2")
    world.query("INSERT INTO @items (id) VALUES (99)")
    world.query("UPDATE @items SET name = NULL WHERE id = 3")

    assert counts(verify(*world.parts(), repair=True)) == (1, 2, 1)
    assert world.items() == dict.fromkeys(range(1, 7), "a")


def test_rows_stamped_since_complete_until_are_no_differences(world):
    world.sync(10)
    world.put(1, "on the bound", 10)
    world.source("INSERT INTO items VALUES (7, 'just now', now())")
    assert counts(verify(*world.parts())) == (0, 0, 0)


def after_each_reading(monkeypatch, happen):
    stage = compare.read_whole

    def staging(*arguments):
        staged = stage(*arguments)
        happen()
        return staged

    monkeypatch.setattr(compare, "read_whole", staging)


def test_a_delta_during_the_comparison_is_neither_a_difference_nor_undone(world, monkeypatch):
    world.sync(10)
    world.source("UPDATE items SET name = 'unstamped' WHERE id IN (1, 2)")

    def tick():
        world.put(1, "newer", 11)
        world.put(7, "added", 11)
        world.extract(20)

    after_each_reading(monkeypatch, tick)

    assert counts(verify(*world.parts(), repair=True)) == (0, 0, 1)
    assert world.items() == dict(world.source("SELECT id, name FROM items"))


def test_a_full_run_during_the_comparison_makes_it_start_again(world, monkeypatch):
    world.sync(10)
    interruptions = ["DELETE FROM items WHERE id = 1"]

    def reload_once():
        if interruptions:
            world.source(interruptions.pop())
            world.sync(20, full=True)

    after_each_reading(monkeypatch, reload_once)

    assert counts(verify(*world.parts(), repair=True)) == (0, 0, 0)
    assert 1 not in world.items()


def test_the_smallest_difference_shows_in_every_type(world):
    world.source(f"CREATE TABLE kinds (id int PRIMARY KEY, stamp timestamp, {DECLARED})")
    world.source(f"INSERT INTO kinds SELECT n, %s, {ONE} FROM generate_series(1, 3) n", local(1))
    world.source("INSERT INTO kinds (id, c3, c4) VALUES (4, 'NaN', 'Infinity')")
    world.configure({"kinds": {}})
    world.sync(10, "kinds")
    assert counts(verify(*world.parts("kinds"))) == (0, 0, 0)
    world.source(f"UPDATE kinds SET ({', '.join(COLUMNS)}) = ({OTHER}) WHERE id = 1")
    world.source(f"UPDATE kinds SET {', '.join(f'{c} = NULL' for c in COLUMNS)} WHERE id = 2")

    assert verify(*world.parts("kinds"), repair=True).differences.columns == dict.fromkeys(COLUMNS, 2)
    assert counts(verify(*world.parts("kinds"))) == (0, 0, 0)


def test_a_deleted_row_is_removed_whatever_the_types_of_its_key(world):
    world.source(f"CREATE TABLE kinds ({DECLARED}, stamp timestamp, PRIMARY KEY ({', '.join(COLUMNS)}))")
    world.source(f"INSERT INTO kinds VALUES ({ONE}), ({OTHER})")
    world.configure({"kinds": {}})
    world.sync(10, "kinds")
    world.source("DELETE FROM kinds WHERE NOT c0")

    assert verify(*world.parts("kinds"), repair=True, keys_only=True).repair.deleted == 1
    assert world.query("SELECT c0 FROM @kinds") == [(True,)]


def test_a_keyless_table_is_compared_as_a_bag_of_rows(world):
    world.source(f"CREATE TABLE bag (label text, {DECLARED})")
    world.source(f"INSERT INTO bag VALUES ('x', {ONE}), ('x', {ONE}), ('y', {ONE})")
    world.configure({"bag": {"strategy": "snapshot"}})
    world.sync(10, "bag")
    assert counts(verify(*world.parts("bag"))) == (0, 0, 0)
    world.source(f"INSERT INTO bag VALUES ('x', {ONE}); UPDATE bag SET c9 = 'a ' WHERE label = 'y'")

    verdict = verify(*world.parts("bag"), repair=True)

    assert (counts(verdict), verdict.differences.samples["extra"]) == ((2, 1, 0), ["label='y'"])
    assert counts(verify(*world.parts("bag"))) == (0, 0, 0)


def test_a_repair_picks_its_rows_out_of_many_slices(world):
    world.source("INSERT INTO items SELECT n, 'a', %s FROM generate_series(7, 3000) n", local(1))
    world.configure({"items": {"slices": 3}})
    world.sync(10)
    world.source("UPDATE items SET name = 'b' WHERE id % 500 = 0")

    assert verify(*world.parts(), repair=True).repair.updated == 6
    assert world.query("SELECT id FROM @items WHERE name = 'b' ORDER BY id") == [
        (n,) for n in range(500, 3001, 500)
    ]


def test_keys_only_finds_deletes_and_nothing_else(world):
    world.configure({"items": {"deletes": "remove"}})
    world.sync(10)
    world.source("DELETE FROM items WHERE id = 1; UPDATE items SET name = 'b' WHERE id = 2")

    assert counts(verify(*world.parts(), repair=True, keys_only=True)) == (0, 1, 0)
    assert world.items() == dict.fromkeys(range(2, 7), "a")


def test_mark_keeps_a_deleted_row_until_it_comes_back(world):
    world.configure({"items": {"deletes": "mark"}})
    world.sync(10)
    world.source("DELETE FROM items WHERE id IN (1, 2)")
    before = datetime.now(UTC).isoformat(" ")
    marked = f"SELECT id FROM @items WHERE _deleted_at >= '{before}' ORDER BY id"

    verify(*world.parts(), repair=True, keys_only=True)

    assert (world.query(marked), len(world.items())) == ([(1,), (2,)], 6)
    assert counts(verify(*world.parts())) == (0, 0, 0)
    world.put(1, "back", 11)
    world.sync(20)
    assert (world.query(marked), world.items()[1]) == ([(2,)], "back")
    world.source("DELETE FROM items WHERE id = 3")
    world.sync(30, full=True)
    assert world.query(marked) == [(2,), (3,)]


@pytest.mark.parametrize("deletes", ["remove", "mark"])
def test_neither_a_replay_nor_a_rebuild_revives_a_deleted_key(world, deletes):
    world.configure({"items": {"deletes": deletes}})
    world.sync(10)
    world.source("DELETE FROM items WHERE id IN (1, 2)")
    verify(*world.parts(), repair=True)
    world.put(2, "back", 11)
    world.sync(20)
    parts = world.parts()
    live = (
        "SELECT id FROM @items" + (" WHERE _deleted_at IS NULL" if deletes == "mark" else "") + " ORDER BY id"
    )

    for number in (1, 2):
        replay(*parts, parts.log.files(parts.log.entry(number)).url())
        assert world.query(live) == [(n,) for n in range(2, 7)]
    world.query("DROP TABLE @items")
    publish(*parts, parts.log.head())
    assert world.query(live) == [(n,) for n in range(2, 7)]


def test_a_repair_that_would_drop_most_of_a_table_needs_confirming(world):
    world.sync(10)
    world.source("DELETE FROM items WHERE id > 2")

    with pytest.raises(SyncError, match=r"would drop 4 of 6 rows, more than max_drop \(50%\).*--allow-drop"):
        verify(*world.parts(), repair=True)
    assert (len(world.items()), world.log().length(), world.leftovers()) == (6, 1, [])

    verify(*world.parts(), repair=True, allow_drop=True)
    assert len(world.items()) == 2


def test_a_snapshot_of_an_emptied_source_needs_confirming(world):
    world.configure({"items": {"strategy": "snapshot"}})
    world.sync(10)
    world.source("DELETE FROM items WHERE id > 3")
    world.sync(20)
    world.source("DELETE FROM items WHERE id > 1")
    landed = world.objects()

    with pytest.raises(SyncError, match="snapshot would drop 2 of 3 rows"):
        world.sync(30)
    assert (len(world.items()), world.objects()) == (3, landed)

    world.sync(30, allow_drop=True)
    assert world.items() == {1: "a"}


def test_a_table_that_was_never_published_cannot_be_compared(world):
    with pytest.raises(SyncError, match="has never been published"):
        verify(*world.parts())


def test_a_row_that_one_scan_missed_is_not_deleted(world, monkeypatch):
    world.sync(10)
    world.source("DELETE FROM items WHERE id IN (1, 2)")
    after_each_reading(monkeypatch, lambda: world.put(1, "a", 1))

    assert counts(verify(*world.parts(), repair=True, keys_only=True)) == (0, 1, 0)
    assert sorted(world.items()) == [1, 3, 4, 5, 6]
