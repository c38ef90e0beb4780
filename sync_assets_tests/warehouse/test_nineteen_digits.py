"""Redshift keeps a DECIMAL(19) in 64 bits, so 19 digits are stored as 20."""

from decimal import Decimal

import pytest

from sync_assets.errors import SyncError
from sync_assets.model.evolution import widest
from sync_assets.model.schema import Type
from sync_assets.sources.sql import dialect
from sync_assets.sync.verify import verify
from sync_assets.warehouse.catalog import inspect
from sync_assets_tests.world import local

LAST_IN_64_BITS = "-922337203685477.5807"
SMALLEST_MONEY = "-922337203685477.5808"


def put(world, id, total, minute):
    world.source("INSERT INTO items (id, total, stamp) VALUES (%s, %s, %s)", id, total, local(minute))


def stored(world):
    """The column's type in the target, and its values."""
    parts = world.parts()
    declared = inspect(parts.target.warehouse, parts.target.names).targets["items"].columns["total"]
    return declared, [str(total) for (total,) in world.query("SELECT total FROM @items ORDER BY id")]


@pytest.fixture
def upgraded(world, monkeypatch):
    """A frozen table whose target has 19 digits, and one more such entry that is not published yet."""
    world.source("ALTER TABLE items ADD total numeric(19,4)")
    world.configure({"items": {"on_schema_change": "fail"}})
    put(world, 1, "1", 1)
    put(world, 2, "2", 11)
    with monkeypatch.context() as first_release:
        first_release.setattr(dialect, "beyond_64_bits", lambda type_: type_)
        world.sync(10)
        world.extract(20)
    return world


def test_all_nineteen_digits_arrive(any_warehouse):
    world = any_warehouse
    world.source("ALTER TABLE items ADD total numeric(19,0)")
    put(world, 1, "9" * 19, 1)
    world.sync(10)
    assert stored(world) == ("numeric(20,0)", ["9" * 19])


def test_a_target_of_19_digits_stays_as_it_is_while_its_values_fit(upgraded):
    world = upgraded
    world.query("CREATE VIEW @totals AS SELECT total FROM @items")
    put(world, 3, LAST_IN_64_BITS, 21)

    world.sync(30)

    assert stored(world) == ("numeric(19,4)", ["1.0000", "2.0000", LAST_IN_64_BITS])
    assert verify(*world.parts()).equal
    assert "changed from" not in world.lines.text()
    world.sync(40, full=True)
    assert world.query("SELECT MIN(total) FROM @totals") == [(Decimal(LAST_IN_64_BITS),)]


def test_it_is_widened_by_the_first_value_that_needs_it(upgraded):
    world = upgraded
    world.query("CREATE VIEW @totals AS SELECT total FROM @items")
    put(world, 3, SMALLEST_MONEY, 21)
    with pytest.raises(SyncError, match=r"to DECIMAL\(20,4\), and the view .*totals is bound"):
        world.sync(30)

    world.query("DROP VIEW @totals")
    world.sync(40)

    assert stored(world) == ("numeric(20,4)", ["1.0000", "2.0000", SMALLEST_MONEY])
    assert verify(*world.parts()).equal


def test_a_frozen_table_still_refuses_a_twentieth_digit_at_the_source(upgraded):
    upgraded.source("ALTER TABLE items ALTER total TYPE numeric(20,4)")
    with pytest.raises(SyncError, match=r"frozen.*from numeric\(19,4\) to numeric\(20,4\)"):
        upgraded.extract(30)


def test_two_narrower_types_never_meet_in_19_digits():
    whole, tenths = (Type(kind="decimal", precision=18, scale=scale) for scale in (0, 1))
    assert str(widest(whole, tenths)) == "decimal(20,1)"
