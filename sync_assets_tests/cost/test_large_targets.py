"""A publication into a target that is too large to be counted each time. Here that is one of over three rows."""

from datetime import UTC, datetime

import pytest

from sync_assets.sync.audit import audit
from sync_assets.sync.publish import publish
from sync_assets.sync.verify import verify
from sync_assets.warehouse import drift
from sync_assets_tests.cost.statements import naming, record_statements
from sync_assets_tests.world import local


@pytest.fixture(autouse=True)
def short_glance(monkeypatch):
    monkeypatch.setattr(drift, "GLANCE_ROWS", 3)


def fill(world, rows, **options):
    world.configure({"items": options})
    world.source("INSERT INTO items SELECT n, 'old', %s FROM generate_series(1, %s) n", local(1), rows)
    world.sync(10)


def test_only_the_key_range_of_the_delta_is_read_and_the_count_stays_right(any_warehouse, monkeypatch):
    world = any_warehouse
    fill(world, 100, distkey="id")
    world.put(99, "changed", 11)
    world.put(101, "new", 12)
    seen = record_statements(monkeypatch)

    found = audit(*world.parts(), world.sync(20))

    glance, delete, insert = naming(seen, "items")
    assert ("LIMIT 3" in glance, insert.startswith("INSERT")) == (True, True)
    assert "BETWEEN CAST('99' AS INTEGER) AND CAST('101' AS INTEGER)" in delete
    staging = [sql for sql in seen if isinstance(sql, str) and sql.startswith(("CREATE", "COPY"))]
    assert (staging[0].endswith('DISTKEY("id")'), staging[1].endswith("STATUPDATE OFF")) == (True, True)
    # One for its checks and its key range, and one for its highest stamp.
    assert (
        sum(
            str(sql).startswith("SELECT") and 'FROM "_sync_work' in str(sql).replace(f'"{world.name}".', "")
            for sql in seen
        )
        == 2
    )
    assert (found.rows, len(world.items()), found.keys_checked) == (101, 101, "the keys just published")


@pytest.mark.parametrize(
    "options",
    [{"deletes": "remove"}, {"deletes": "mark"}, {"strategy": "range", "overlap": "1h"}],
    ids=["remove", "mark", "range"],
)
def test_the_count_follows_each_kind_of_write(world, options):
    fill(world, 100, **options)
    world.source("DELETE FROM items WHERE id < 3")
    world.put(3, "changed", 11)
    world.put(101, "new", 12)
    world.sync(20)
    assert verify(*world.parts(), repair=True).differences.missing == 0

    target = world.parts().target
    assert target.inspect().position.row_counts == (len(world.items()),)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("numeric(38, 10)", ["-0.0000000001", "9999999999999999999999999999.9999999999"]),
        ("date", ["0001-01-01", "9999-12-31"]),
        ("timestamp", ["0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"]),
        ("timestamptz", ["1900-01-01 00:00:00.000001+05", "2024-10-27 02:30:00.999999+02"]),
        ("bigint", ["-9223372036854775808", "9223372036854775807"]),
    ],
)
def test_the_ends_of_a_key_range_are_inside_it(world, kind, values):
    world.source(f"DROP TABLE items; CREATE TABLE items (id {kind} PRIMARY KEY, name text, stamp timestamp)")
    for minute, name in ((10, "old"), (20, "new")):
        for value in values:
            world.put(value, name, minute - 1)
        world.sync(minute)

    assert world.query("SELECT name FROM @items") == [("new",), ("new",)]


def test_a_duplicate_is_found_once_the_deltas_have_earned_a_count(world):
    fill(world, 12)
    world.target("INSERT INTO items SELECT * FROM items WHERE id = 1")
    found = []
    for minute in (20, 30, 40):
        world.put(5, "changed", minute - 1)
        one = audit(*world.parts(), world.sync(minute))
        found.append((one.repeated_keys, one.surplus, one.rows))

    assert found == [(0, 0, 12), (0, 0, 12), (1, 1, 13)]


def test_a_loss_is_found_by_the_first_rows_after_some_hours(world):
    fill(world, 100)
    world.target("DELETE FROM items WHERE id = 2")
    world.put(5, "changed", 11)
    assert not world.sync(20).rebuilt
    world.put(5, "again", 21)
    later = world.parts(now=lambda: datetime.now(UTC) + drift.COUNT_EVERY)

    assert (publish(*later, world.extract(30)).rebuilt, len(world.items())) == (True, 100)
