"""Write the fixture of the current format: python -m sync_assets_tests.proofs.formats.make

A fixture is made once, when its format is released. It stands for what users hold, so it is never made again.
"""

import sys
from pathlib import Path

from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.model.manifest import FORMAT_VERSION
from sync_assets.sync.publish import publish
from sync_assets.sync.verify import verify
from sync_assets_tests.proofs.formats.site import LOGIN, Site
from sync_assets_tests.proofs.own_stack import own_world

_COLUMNS = """
SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


def live(site):
    def sync(name, until_hour, full=False):
        publish(*site.parts(name, until_hour), site.extract(name, until_hour, full))

    for id, note in enumerate(("naïve ☃", "to be updated", "to be deleted", "to be changed unstamped"), 1):
        site.put_order(id, note, 0.5)
    site.world.source(
        "UPDATE shop.orders SET price = 12.5, paid = true, due = '2025-04-01', tags = '{\"gift\": [1, null]}', "
        "seal = '\\x00ff' WHERE id = 1"
    )
    sync("shop", 1)
    site.put_order(2, "updated", 1.5)
    sync("shop", 2)
    sync("shop", 3)
    site.world.source(
        "DELETE FROM shop.orders WHERE id = 3; UPDATE shop.orders SET note = 'repaired' WHERE id = 4"
    )
    verify(*site.parts("shop", 3), repair=True)
    site.put_order(5, "x" * 70_000, 3.5)
    site.extract("shop", 4)

    site.put_result("r1", 81.5, 0.25)
    site.put_result("r2", 40, 0.5)
    sync("school", 1, full=True)


def dump(world):
    """SQL for the stand-in's PostgreSQL. A position names its targets by oid, so those are looked up anew."""
    tables = world.target(
        "SELECT tablename::text FROM pg_tables WHERE schemaname = %s ORDER BY 1", world.name
    )
    for (table,) in tables:
        columns = world.target(_COLUMNS, table)
        definitions = ",\n".join(f'  "{name}" {type_}' for name, type_ in columns)
        yield f"CREATE TABLE {table} (\n{definitions}\n);"
        values = ", ".join(f'quote_nullable("{name}")' for name, _ in columns)
        for row in world.target(f"SELECT {values} FROM {table} ORDER BY 1, 2"):
            yield f"INSERT INTO {table} VALUES ({', '.join(row)});"
    for table in world.config.select(["shop", "school"]):
        oids = " || ',' || ".join(f"'{name}'::regclass::oid::text" for name in table.targets)
        yield f"UPDATE _sync_position_{table.name} SET target_oids = {oids};"


def main():
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    if folder.exists():
        sys.exit(f"{folder} exists. A changed format needs a new FORMAT_VERSION, and keeps the old fixture.")
    with own_world() as world, OneRosterServer(*LOGIN) as server:
        world.document["landing"]["prefix"] = "pipeline"
        live(Site(world, server))
        for name in world.objects():
            path = folder / "s3" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(world.connections.root.get(name))
        (folder / "warehouse.sql").write_text("\n".join(dump(world)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
