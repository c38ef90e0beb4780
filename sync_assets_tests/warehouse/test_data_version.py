"""The data version changes when a reader of the target would see other values, and only then."""

from datetime import UTC, datetime, timedelta

from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.sync.publish import publish
from sync_assets.sync.replay import replay
from sync_assets.sync.verify import verify


class Versions:
    def __init__(self, first):
        self.seen = [first.data_version]

    def changed(self, publication):
        assert publication.data_version
        is_new = publication.data_version != self.seen[-1]
        assert not is_new or publication.data_version not in self.seen
        self.seen.append(publication.data_version)
        return is_new


def test_reading_rows_again_is_no_change_but_any_other_value_is(any_warehouse):
    world = any_warehouse
    world.configure({"items": {"overlap": "1h"}})
    world.put(1, "a", 1)
    world.put(2, "b", 5)
    versions = Versions(world.sync(10))

    again = world.sync(20)
    assert (again.updated, versions.changed(again)) == (2, False)
    assert not versions.changed(publish(*world.parts(), world.log().head()))
    assert not versions.changed(world.sync(20, full=True))
    world.put(1, "a ", 1)
    assert versions.changed(world.sync(30))
    world.put(3, "late", 2)
    assert versions.changed(world.sync(40))
    world.put(2, "b", 45)
    assert versions.changed(world.sync(50))
    world.source("ALTER TABLE items DROP name")
    assert versions.changed(world.sync(50))
    assert not versions.changed(world.sync(50))


def test_a_repair_or_a_replay_is_a_change_only_if_it_mends_something(world):
    world.configure({"items": {"deletes": "mark"}})
    for id in (1, 2, 3):
        world.put(id, "a", 1)
    versions = Versions(world.sync(10))
    first = world.log().files(world.log().head()).url()

    assert not versions.changed(replay(*world.parts(), first))
    world.query("UPDATE @items SET name = 'by hand' WHERE id = 1")
    assert versions.changed(replay(*world.parts(), first))
    world.source("DELETE FROM items WHERE id = 3")
    assert versions.changed(verify(*world.parts(), repair=True).repair)
    assert not versions.changed(world.sync(20))
    assert not versions.changed(world.sync(20, full=True))
    world.put(3, "a", 1)
    assert versions.changed(world.sync(30, full=True))
    world.source("DELETE FROM items WHERE id = 3")
    assert versions.changed(world.sync(30, full=True))
    world.configure({"items": {"deletes": "remove"}})
    assert versions.changed(world.sync(30, full=True))


def test_rows_that_cannot_be_compared_in_time_are_published_as_changed(world, monkeypatch):
    world.put(1, "a", 1)
    versions, warehouse = Versions(world.sync(10)), world.connections.warehouse
    query = warehouse.query

    def slow(sql):
        if "SUM(weight)" in sql:
            raise warehouse.out_of_time(sql)
        return query(sql)

    monkeypatch.setattr(warehouse, "query", slow)

    assert versions.changed(world.sync(10, full=True))
    assert "could not be compared" in world.lines.text()


def test_a_snapshot_without_a_key_is_compared_as_a_bag_of_rows(world):
    world.source(
        "CREATE TABLE bag (n int, doc jsonb); INSERT INTO bag VALUES (1, NULL), (1, NULL), (2, '[1]')"
    )
    world.configure({"bag": {"strategy": "snapshot"}})
    versions = Versions(world.sync(10, "bag"))

    assert not versions.changed(world.sync(20, "bag"))
    world.source("DELETE FROM bag; INSERT INTO bag VALUES (1, NULL), (2, '[1]'), (2, '[1]')")
    assert versions.changed(world.sync(30, "bag"))
    world.source("DELETE FROM bag")
    assert versions.changed(world.sync(40, "bag", allow_drop=True))
    assert not versions.changed(world.sync(50, "bag"))


def test_an_api_record_counts_with_the_fields_that_only_its_raw_table_has(world):
    with OneRosterServer("id", "s3cret") as server:
        record = {"sourcedId": "a", "dateLastModified": datetime.now(UTC) - timedelta(minutes=5)}
        server.put("assessment_results", record)
        world.use_api(server, {"assessment_results": {}})
        versions = Versions(world.sync(10, "assessment_results", full=True))

        again = world.sync(20, "assessment_results")
        assert (again.updated, versions.changed(again)) == (1, False)
        server.put("assessment_results", record | {"notAColumn": 1})
        assert versions.changed(world.sync(30, "assessment_results"))
