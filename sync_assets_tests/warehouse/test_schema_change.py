"""A source table changes its columns."""

import logging
from decimal import Decimal

import pytest

from sync_assets.errors import SyncError
from sync_assets.sync.verify import verify
from sync_assets.warehouse.layout import layout
from sync_assets_tests.world import local


@pytest.fixture
def world(any_warehouse):
    any_warehouse.put(1, "old", 1)
    return any_warehouse


def types(world):
    return dict(
        world.query(
            "SELECT CAST(attname AS VARCHAR(127)), format_type(atttypid, atttypmod) FROM pg_attribute a "
            "JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace "
            f"WHERE nspname = '{world.name}' AND relname = 'items' AND attnum > 0 AND NOT attisdropped"
        )
    )


def test_a_new_column_is_null_in_old_rows_until_a_repair(world):
    world.sync(10)
    world.source("ALTER TABLE items ADD COLUMN size int DEFAULT 7")
    world.put(2, "new", 11)

    world.sync(20)

    assert world.query("SELECT id, size FROM @items ORDER BY id") == [(1, None), (2, 7)]
    assert "column size (integer) was added. Old rows hold NULL" in world.lines.text(logging.WARNING)
    assert verify(*world.parts(), repair=True).differences.columns == {"size": 1}
    assert world.query("SELECT id, size FROM @items ORDER BY id") == [(1, 7), (2, 7)]


def test_longer_text_and_wider_numbers_widen_the_target_key_columns_too(world):
    world.source("ALTER TABLE items ADD COLUMN price numeric(4,1) DEFAULT 123.4")
    world.configure({"items": {"distkey": "id", "sortkey": ["stamp", "id"]}})
    world.sync(10)
    world.source(
        "ALTER TABLE items ALTER id TYPE bigint, ALTER name TYPE varchar(200), ALTER price TYPE numeric(9,3)"
    )
    world.source("INSERT INTO items VALUES (%s, %s, %s, 123456.789)", 2**40, "é" * 200, local(11))

    world.sync(20)

    assert world.items() == {1: "old", 2**40: "é" * 200}
    prices = [Decimal(price) for (price,) in world.query("SELECT price FROM @items ORDER BY id")]
    assert prices == [Decimal("123.4"), Decimal("123456.789")]
    assert [types(world)[c] for c in ("id", "name", "price")] == [
        "bigint",
        "character varying(800)",
        "numeric(9,3)",
    ]


def test_a_longer_text_key_still_finds_its_row(world):
    world.source("CREATE TABLE codes (code varchar(2) PRIMARY KEY, n int, stamp timestamp)")
    world.source("INSERT INTO codes VALUES ('a', 1, %s)", local(1))
    world.configure({"codes": {}})
    world.sync(10, "codes")
    world.source("ALTER TABLE codes ALTER code TYPE varchar(50)")
    world.source("UPDATE codes SET n = 2, stamp = %s", local(11))
    world.source("INSERT INTO codes VALUES (%s, 3, %s)", "x" * 50, local(11))

    world.sync(20, "codes")

    assert world.query("SELECT code, n FROM @codes ORDER BY n") == [("a", 2), ("x" * 50, 3)]


def test_a_narrower_column_leaves_the_target_wide(world):
    world.sync(10)
    world.source("ALTER TABLE items ALTER id TYPE smallint, ALTER name TYPE varchar(5)")
    world.put(1, "new", 11)
    world.sync(20)
    assert (world.items(), types(world)["id"]) == ({1: "new"}, "integer")


def test_a_bound_view_that_blocks_a_widening_is_named(world):
    world.sync(10)
    world.query("CREATE VIEW @report AS SELECT name FROM @items")
    world.source("ALTER TABLE items ALTER name TYPE varchar(200), ADD COLUMN size int")
    world.put(2, "new", 11)

    with pytest.raises(SyncError, match=rf"column name .* view {world.name}\.report .* NO SCHEMA BINDING"):
        world.sync(20)

    assert (world.items(), "size" in types(world)) == ({1: "old"}, False)
    world.query("DROP VIEW @report")
    world.sync(30)
    assert world.items() == {1: "old", 2: "new"}


def test_a_dropped_column_is_kept_and_a_new_order_changes_nothing(world):
    world.sync(10)
    world.source("CREATE TABLE turned AS SELECT stamp, name, id FROM items")
    world.source(
        "DROP TABLE items; ALTER TABLE turned RENAME TO items; ALTER TABLE items ADD PRIMARY KEY (id)"
    )
    world.put(2, "turned", 11)
    world.sync(20)
    assert world.lines.text(logging.WARNING) == ""
    world.source("ALTER TABLE items DROP COLUMN name")
    world.source("INSERT INTO items VALUES (%s, 3)", local(21))

    world.sync(30)

    assert world.items() == {1: "old", 2: "turned", 3: None}


def test_an_incompatible_change_fails_and_a_full_run_is_the_way_out(world):
    world.source("ALTER TABLE items ADD COLUMN size int DEFAULT 7")
    world.configure({"items": {"sortkey": "size"}})
    world.sync(10)
    world.source("ALTER TABLE items ALTER size TYPE varchar(3)")

    with pytest.raises(SyncError, match=r"column size changed from integer to character varying\(3\).*full"):
        world.sync(20)
    assert world.log().length() == 1

    world.sync(20, full=True)
    assert world.query("SELECT id, size FROM @items") == [(1, "7")]


def test_a_frozen_table_refuses_any_change(world):
    world.configure({"items": {"on_schema_change": "fail"}})
    world.sync(10)
    world.source("ALTER TABLE items ADD COLUMN size int")
    for full in (False, True):
        with pytest.raises(SyncError, match="frozen by on_schema_change: fail, and column size"):
            world.sync(20, full=full)


def test_entries_landed_before_a_change_publish_after_it(world):
    world.extract(10)
    world.source("ALTER TABLE items ALTER id TYPE bigint, ADD COLUMN opens time DEFAULT '08:30'")
    world.put(2, "wide", 11)
    world.extract(20)
    world.source("ALTER TABLE items DROP COLUMN name")
    world.source("INSERT INTO items (id, stamp) VALUES (3, %s)", local(21))

    world.sync(30)

    rows = world.query("SELECT id, name, CAST(opens AS VARCHAR(8)) FROM @items ORDER BY id")
    assert rows == [(1, "old", None), (2, "wide", "08:30:00"), (3, None, "08:30:00")]


def test_views_and_grants_survive_changes_and_a_full_run(world):
    world.sync(10)
    world.query("CREATE VIEW @report AS SELECT stamp FROM @items")
    world.query("GRANT SELECT ON @items TO PUBLIC")
    grants = (
        "SELECT array_to_string(relacl, ',') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
        f"WHERE nspname = '{world.name}' AND relname = 'items'"
    )
    [(granted,)] = world.query(grants)
    world.source("ALTER TABLE items ALTER id TYPE bigint, ALTER name TYPE text, ADD COLUMN size int")
    world.put(2, "new", 11)

    world.sync(20)
    world.sync(30, full=True)

    assert world.query("SELECT COUNT(*) FROM @report") == [(2,)]
    assert "=r/" in granted
    assert world.query(grants) == [(granted,)]


def test_a_key_that_redshift_chose_itself_is_widened_and_stays_the_key(world):
    world.sync(10)
    world.query("ALTER TABLE @items ALTER DISTKEY id")
    world.query("ALTER TABLE @items ALTER SORTKEY (stamp, id)")
    world.source("ALTER TABLE items ALTER id TYPE bigint")

    world.sync(20)

    assert types(world)["id"] == "bigint"
    assert layout(world.connections.warehouse, world.parts().target.names, "items") == ("id", ["stamp", "id"])
