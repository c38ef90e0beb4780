"""The installation that a format's fixture comes from: one SQL table and one OneRoster collection."""

from datetime import UTC, datetime, timedelta

from sync_assets.run import Run
from sync_assets.sources.planning import Request
from sync_assets.sync.extract import extract
from sync_assets_tests.world import Parts

START = datetime(2025, 3, 1, tzinfo=UTC)
LOGIN = ("id", "s3cret")

_SOURCE = """
DROP SCHEMA IF EXISTS shop CASCADE;
CREATE SCHEMA shop;
CREATE TABLE shop.orders (
  id int PRIMARY KEY, note text, price numeric(8, 2), paid boolean, due date, tags jsonb, seal bytea, stamp timestamp
)
"""


def hour(number):
    return START + timedelta(hours=number)


class Site:
    def __init__(self, world, server):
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
        school = {
            "type": "oneroster",
            "url": server.url,
            "token_url": server.token_url,
            **dict(zip(("client_id", "client_secret"), LOGIN, strict=True)),
            "tables": {"assessment_results": {}},
        }
        world.document["sources"] |= {"shop": common | shop, "school": common | school}
        world.configure()

    def parts(self, name, at_hour=24):
        [table] = self.world.config.select([name])
        return Parts(
            self.world.connections.log(table),
            self.world.connections.target(table),
            Run(self.world.logger, now=lambda: hour(at_hour)),
        )

    def extract(self, name, until_hour, full=False):
        return extract(*self.parts(name, until_hour), Request(hour(until_hour), full=full))[0]

    def put_order(self, id, note, at_hour):
        self.world.source(
            "INSERT INTO shop.orders (id, note, stamp) VALUES (%s, %s, %s) "
            "ON CONFLICT (id) DO UPDATE SET note = excluded.note, stamp = excluded.stamp",
            *(id, note, hour(at_hour).replace(tzinfo=None)),
        )

    def put_result(self, id, score, at_hour):
        record = {"sourcedId": id, "status": "active", "score": score, "student": {"sourcedId": "zoë"}}
        self.server.put("assessment_results", record | {"dateLastModified": hour(at_hour)})
