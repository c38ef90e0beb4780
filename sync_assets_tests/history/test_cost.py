"""What keeping a history costs a publication."""

from datetime import UTC, datetime

import pytest

from sync_assets.sync.publish import publish
from sync_assets.warehouse.drift import COUNT_EVERY
from sync_assets_tests.cost.statements import naming, record_statements
from sync_assets_tests.history.kept import assert_rebuilt_alike, everything, names


def load_beyond_a_glance(world, monkeypatch, rows):
    monkeypatch.setattr("sync_assets.warehouse.history.GLANCE_ROWS", 2)
    monkeypatch.setattr("sync_assets.warehouse.drift.GLANCE_ROWS", 2)
    world.configure({"items": {"history": True}})
    for id in range(rows):
        world.put(id, "a", 1)
    world.sync(10)


def test_a_delta_is_copied_once_and_an_empty_one_leaves_the_history_unread(world, monkeypatch):
    load_beyond_a_glance(world, monkeypatch, rows=20)
    sent = record_statements(monkeypatch)

    world.sync(20)
    assert naming(sent, "items_history") == []

    world.put(7, "b", 21)
    world.sync(30)
    assert sum(str(sql).startswith("COPY") for sql in sent) == 1
    reading = [sql for sql in naming(sent, "items_history") if not sql.endswith("_v._entry > 0")]
    assert [sql for sql in reading if "LIMIT 2" not in sql and "BETWEEN CAST('7'" not in sql] == []
    assert names(world)[7] == ["a", "b"]
    assert_rebuilt_alike(world)


def test_a_large_history_that_lost_a_row_is_rebuilt_when_its_count_is_due(world, monkeypatch):
    load_beyond_a_glance(world, monkeypatch, rows=4)
    before = everything(world)
    world.target("DELETE FROM items_history WHERE id = 3")

    for minute in (20, 30):
        world.sync(minute, since=0)
        assert everything(world) != before
    world.sync(40, since=0)

    assert everything(world) == before


@pytest.mark.parametrize("new_type", ["int", "bigint"])
def test_a_large_history_that_lost_a_row_is_rebuilt_by_the_first_rows_after_some_hours(
    world, monkeypatch, new_type
):
    world.source("ALTER TABLE items ADD COLUMN amount int")
    load_beyond_a_glance(world, monkeypatch, rows=20)
    world.target("DELETE FROM items_history WHERE id = 3")
    world.put(7, "b", 11)
    world.sync(20)
    assert 3 not in names(world)
    world.source(f"ALTER TABLE items ALTER amount TYPE {new_type}")
    world.put(7, "c", 21)

    publish(*world.parts(now=lambda: datetime.now(UTC) + COUNT_EVERY), world.extract(30))

    assert (names(world)[3], names(world)[7]) == (["a"], ["a", "b", "c"])
