"""Write the fixture of the current format: python -m sync_assets_tests.proofs.formats.make

A fixture is made once, when its format is released. It stands for what users hold, so it is never made again.
"""

import shutil
from datetime import timedelta

import click

from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.model.manifest import FORMAT_VERSION
from sync_assets.sync.prune import prune
from sync_assets.sync.publish import publish
from sync_assets.sync.verify import verify
from sync_assets_tests.proofs.formats.fields import stored_fields
from sync_assets_tests.proofs.formats.site import LOGIN, Site, fixture_of
from sync_assets_tests.proofs.own_stack import own_world

_COLUMNS = """
SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


def sync(site, name, until_hour, **request):
    publish(*site.parts(name, until_hour), site.extract(name, until_hour, **request))


def live_orders(site):
    """Entries with their own files, the last of which is not published."""
    for id, note in enumerate(("naïve ☃", "to be updated", "to be deleted", "to be changed unstamped"), 1):
        site.put_order(id, note, 0.5)
    site.world.source(
        "UPDATE shop.orders SET price = 12.5, paid = true, due = '2025-04-01', tags = '{\"gift\": [1, null]}', "
        "seal = '\\x00ff' WHERE id = 1"
    )
    sync(site, "shop.orders", 1)
    site.put_order(2, "updated", 1.5)
    sync(site, "shop.orders", 2)
    sync(site, "shop.orders", 3)
    site.world.source(
        "DELETE FROM shop.orders WHERE id = 3; UPDATE shop.orders SET note = 'repaired' WHERE id = 4"
    )
    verify(*site.parts("shop.orders", 3), repair=True)
    site.put_order(5, "x" * 70_000, 3.5)
    site.extract("shop.orders", 4)


def live_customers(site):
    """A hashed column, a marked row and a history, in a checkpoint that has freed three of its four entries."""
    name = "shop.customers"
    site.put_customer(1, "Bergen", 0.5)
    site.put_customer(2, "Tromsø", 0.5)
    sync(site, name, 1)
    site.put_customer(1, "Oslo", 1.5)
    sync(site, name, 2)
    site.world.source("DELETE FROM shop.customers WHERE id = 2")
    verify(*site.parts(name, 3), repair=True, allow_drop=True)
    sync(site, name, 4)
    prune(*site.parts(name, 4), timedelta(hours=1))
    site.put_customer(3, "Bodø", 4.5)
    site.extract(name, 5)


def live_stock(site):
    """A feed that names a key several times in one entry. The last entry is not published."""
    name, change = "shop.stock", site.world.source
    change("CREATE PUBLICATION sync_assets FOR TABLE shop.stock")
    change("INSERT INTO shop.stock VALUES (1, 10), (2, 20)")
    sync(site, name, 1)
    change("UPDATE shop.stock SET amount = 9 WHERE id = 1")
    change("UPDATE shop.stock SET amount = 8 WHERE id = 1")
    sync(site, name, 2)
    change("DELETE FROM shop.stock WHERE id = 2")
    site.extract(name, 3)


def live_visits(site):
    """Ranges, of which the last has lost a row and is not published."""
    name, change = "shop.visits", site.world.source
    change("INSERT INTO shop.visits VALUES ('old', '2025-02-01'), ('gone', '2025-03-01 00:20')")
    change("INSERT INTO shop.visits SELECT 'home', '2025-03-01 00:30' FROM generate_series(1, 2)")
    sync(site, name, 1)
    change("UPDATE shop.visits SET page = 'cart', stamp = '2025-03-01 01:30' WHERE page = 'gone'")
    site.extract(name, 2)


def live_events(site):
    """A table without a key that is read by its ids. The last entry is not published."""
    name, change = "shop.events", site.world.source
    change("INSERT INTO shop.events (what) VALUES ('opened'), ('paid')")
    sync(site, name, 1)
    change("INSERT INTO shop.events (what) VALUES ('closed')")
    site.extract(name, 2)


def live_rates(site):
    """A snapshot, an equal one that is deferred, and the noted position."""
    site.world.source("INSERT INTO shop.rates VALUES ('NOK', 11), ('USD', 1)")
    sync(site, "bank", 1)
    site.extract("bank", 2)


def live_results(site):
    """Responses, and a checkpoint that has dropped a superseded row."""
    site.put_result("r1", 81.5, -24)
    site.put_result("r2", 39, 0.25)
    sync(site, "school", 1, full=True)
    site.put_result("r2", 40, 1.5)
    sync(site, "school", 2)
    prune(*site.parts("school", 2), timedelta(0))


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
    for table in world.config.select(["shop", "bank", "school"]):
        oids = " || ',' || ".join(f"'{name}'::regclass::oid::text" for name in table.targets)
        yield f"UPDATE _sync_position_{table.name} SET target_oids = {oids};"
        if table.options.history:
            oid = f"""'"oid":' || '{table.name}_history'::regclass::oid"""
            contents = f"""regexp_replace(contents, '"oid":[0-9]+', {oid})"""
            yield f"UPDATE _sync_position_{table.name} SET contents = {contents};"


@click.command()
@click.option(
    "--replace", is_flag=True, help="Write it again, which is right only before the format's release."
)
def main(replace):
    """Write the fixture of the current format."""
    folder = fixture_of(FORMAT_VERSION)
    if folder.exists() and not replace:
        raise click.ClickException(
            f"{folder} exists. A changed format needs a new FORMAT_VERSION, and keeps the old fixture."
        )
    with own_world() as world, OneRosterServer(*LOGIN) as server:
        world.document["landing"]["prefix"] = "pipeline"
        site = Site(world, server, FORMAT_VERSION)
        for live in (
            live_orders,
            live_customers,
            live_stock,
            live_visits,
            live_events,
            live_rates,
            live_results,
        ):
            live(site)
        shutil.rmtree(folder, ignore_errors=True)
        for name in world.objects():
            path = folder / "s3" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(world.connections.root.get(name))
        (folder / "warehouse.sql").write_text("\n".join(dump(world)) + "\n", encoding="utf-8")
        (folder / "fields.txt").write_text("\n".join(sorted(stored_fields())) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
