"""Settings that would make a table silently wrong are refused before anything lands."""

import pytest

from sync_assets.errors import SyncError
from sync_assets_tests.world import local


def test_a_row_that_would_overwrite_another_lands_nothing(world):
    world.configure({"items": {"key": "name"}})
    world.put(1, "same", 1)
    world.sync(10)
    world.put(2, "same", 11)

    with pytest.raises(SyncError, match=r"key \(name\) is not unique"):
        world.sync(20)

    world.put(2, "other", 12)
    assert (world.sync(30).position, world.items()) == (2, {1: "same", 2: "other"})


def test_another_table_behind_the_same_target_needs_a_full_run(world):
    world.sync(10)
    world.source("CREATE TABLE successor (LIKE items INCLUDING ALL)")
    world.source("INSERT INTO successor VALUES (1, 'old', %s)", local(1))
    world.configure({"successor": {"target": "items"}})

    with pytest.raises(SyncError, match="`table` changed from .*_items' to .*_successor'"):
        world.sync(20)

    world.sync(20, full=True)
    assert world.items() == {1: "old"}


def test_a_default_exclude_may_miss_but_a_tables_own_may_not(world):
    world.configure(defaults={"cursor": "stamp", "exclude": ["rowguid", "name"]})
    log = world.log()
    assert [c.name for c in log.manifest(world.extract(10)).table_schema.columns] == ["id", "stamp"]

    world.configure({"items": {"exclude": "nmae"}})
    with pytest.raises(SyncError, match="`exclude` names nmae.*Did you mean name?"):
        world.extract(20)


def test_a_sort_key_must_be_a_synced_column(world):
    world.configure({"items": {"sortkey": "stmp"}})
    with pytest.raises(SyncError, match="`sortkey` names stmp.*Did you mean stamp?"):
        world.extract(10)


def test_mark_needs_a_key(world):
    world.configure({"items": {"strategy": "snapshot", "exclude": "id", "deletes": "mark"}})
    with pytest.raises(SyncError, match="`deletes: mark` needs a key"):
        world.extract(10)
