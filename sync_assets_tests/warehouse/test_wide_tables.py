"""Tables whose SQL nears the Data API's limits."""

from sync_assets.sync.verify import verify
from sync_assets_tests.world import WAREHOUSES, local


def widen_source(world, columns, name_length, type_="int"):
    world.document["warehouse"] = WAREHOUSES["data_api"]
    world.configure()
    names = [f"c{n}_".ljust(name_length, "x") for n in range(columns)]
    world.source("ALTER TABLE items " + ", ".join(f"ADD {name} {type_} DEFAULT 7" for name in names))
    world.put(1, "first", 1)
    return names


def test_a_table_of_1590_columns_is_created_widened_published_and_verified(world):
    names = widen_source(world, 1590, 55, "smallint")
    world.sync(10)
    world.source(f"ALTER TABLE items ALTER {names[-1]} TYPE int, ADD added int")
    world.source(f"INSERT INTO items (id, stamp, {names[-1]}) VALUES (2, %s, 70000)", local(11))

    world.sync(20)

    assert world.query(f"SELECT id, {names[-1]} FROM @items ORDER BY id") == [(1, 7), (2, 70000)]
    world.source(f"UPDATE items SET {names[-2]} = 8")
    assert verify(*world.parts()).differences.columns == {names[-2]: 2}


def test_more_columns_are_retyped_at_once_than_a_batch_has_statements(world):
    names = widen_source(world, 25, 8)
    world.sync(10)
    world.source("ALTER TABLE items " + ", ".join(f"ALTER {name} TYPE varchar(5)" for name in names))

    publication = world.sync(20, full=True)

    assert (publication.inserted, publication.replaced) == (1, 1)
    assert world.query(f"SELECT {', '.join(names)} FROM @items") == [("7",) * 25]
