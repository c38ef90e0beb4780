"""The installation that a format's fixture comes from: SQL tables and a OneRoster collection."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from sync_assets.run import Run
from sync_assets.sources.planning import Request
from sync_assets.sync.extract import extract
from sync_assets_tests.proofs.oracle import HASH_KEY
from sync_assets_tests.world import Parts

START = datetime(2025, 3, 1, tzinfo=UTC)
LOGIN = ("id", "s3cret")

_SOURCE = """
DROP SCHEMA IF EXISTS shop CASCADE;
CREATE SCHEMA shop;
CREATE TABLE shop.orders (
  id int PRIMARY KEY, note text, price numeric(8, 2), paid boolean, due date, tags jsonb, seal bytea, stamp timestamp
);
CREATE TABLE shop.customers (id int PRIMARY KEY, city text, email text, stamp timestamp);
CREATE TABLE shop.stock (id int PRIMARY KEY, amount int);
CREATE TABLE shop.rates (code text PRIMARY KEY, rate int);
CREATE TABLE shop.visits (page text, stamp timestamp);
CREATE TABLE shop.events (id int GENERATED ALWAYS AS IDENTITY, what text)
"""
_SINCE_FORMAT_2 = {
    "shop.customers": {
        "target": "customers",
        "cursor": "stamp",
        "history": True,
        "hash": ["email"],
        "deletes": "mark",
    },
    "shop.stock": {"target": "stock", "strategy": "cdc", "history": True},
    "shop.visits": {"target": "visits", "strategy": "range", "cursor": "stamp", "overlap": "2h"},
    "shop.events": {"target": "events", "strategy": "increasing", "cursor": "id"},
}


def fixture_of(version):
    return Path(__file__).with_name(f"v{version}")


def hour(number):
    return START + timedelta(hours=number)


class Site:
    def __init__(self, world, server, version):
        self.world, self.server = world, server
        world.source(_SOURCE)
        common = {"start": START.date(), "target_schema": world.name}
        shop = {
            "type": "sql",
            "url": "${SOURCE_URL}",
            "timezone": "UTC",
            # The worker's clock is set by hand, and the source's is not.
            "max_clock_skew": "36500d",
            "tables": {"shop.orders": {"target": "orders", "cursor": "stamp", "unfit_values": "truncate"}},
        }
        if version >= 2:
            rates = {"shop.rates": {"target": "rates", "strategy": "snapshot"}}
            world.document["sources"]["bank"] = common | shop | {"empty_deltas": "defer", "tables": rates}
            shop |= {"hash_key": HASH_KEY, "tables": shop["tables"] | _SINCE_FORMAT_2}
        school = {
            "type": "oneroster",
            "url": server.url,
            "token_url": server.token_url,
            **dict(zip(("client_id", "client_secret"), LOGIN, strict=True)),
            "tables": {"assessment_results": {}},
        }
        world.document["sources"] |= {"shop": common | shop, "school": common | school}
        world.configure()

    def restore(self, version):
        """Put a fixture on S3 and into the warehouse."""
        world, s3 = self.world, fixture_of(version) / "s3"
        for path in filter(Path.is_file, s3.rglob("*")):
            world.connections.root.put(path.relative_to(s3).as_posix(), path.read_bytes())
        world.target(f"CREATE SCHEMA {world.name}")
        world.target((fixture_of(version) / "warehouse.sql").read_text(encoding="utf-8"))

    def parts(self, name, at_hour=24):
        [table] = self.world.config.select([name])
        return Parts(
            self.world.connections.log(table),
            self.world.connections.target(table),
            Run(self.world.logger, now=lambda: hour(at_hour)),
        )

    def extract(self, name, until_hour, **request):
        return extract(*self.parts(name, until_hour), Request(hour(until_hour), **request))[0]

    def put_order(self, id, note, at_hour):
        self.world.source(
            "INSERT INTO shop.orders (id, note, stamp) VALUES (%s, %s, %s) "
            "ON CONFLICT (id) DO UPDATE SET note = excluded.note, stamp = excluded.stamp",
            *(id, note, hour(at_hour).replace(tzinfo=None)),
        )

    def put_customer(self, id, city, at_hour):
        self.world.source(
            "INSERT INTO shop.customers VALUES (%s, %s, %s, %s) "
            "ON CONFLICT (id) DO UPDATE SET city = excluded.city, stamp = excluded.stamp",
            *(id, city, f"{id}@example.com", hour(at_hour).replace(tzinfo=None)),
        )

    def put_result(self, id, score, at_hour):
        record = {"sourcedId": id, "status": "active", "score": score, "student": {"sourcedId": "zoë"}}
        self.server.put("assessment_results", record | {"dateLastModified": hour(at_hour)})
