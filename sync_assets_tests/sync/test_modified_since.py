"""An API table from run to run: lost targets, busy records, added columns, and its origin."""

from datetime import UTC, datetime, timedelta

import pytest

from sync_assets.errors import SyncError
from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.sources.oneroster import endpoint
from sync_assets.sources.opening import open_source
from sync_assets.sources.planning import Request
from sync_assets.sync.extract import extract
from sync_assets.sync.publish import publish
from sync_assets.sync.replay import replay
from sync_assets.sync.verify import verify

TABLE = "assessment_results"
NOW = datetime.now(UTC).replace(microsecond=0)


@pytest.fixture
def server(world):
    with OneRosterServer("id", "s3cret") as started:
        world.use_api(started, {TABLE: {}})
        yield started


def put(server, id, hours_ago, **fields):
    server.put(TABLE, {"sourcedId": id, "dateLastModified": NOW - timedelta(hours=hours_ago), **fields})


def scores(world):
    return dict(world.query(f"SELECT sourced_id, score FROM @{TABLE}"))


@pytest.mark.parametrize(
    "loss",
    [
        f"DROP TABLE {TABLE}",
        f"TRUNCATE {TABLE}",
        f"DROP TABLE {TABLE}, {TABLE}_raw, _sync_position_{TABLE}",
        f"CREATE TABLE copy AS SELECT * FROM {TABLE}; UPDATE copy SET date_last_modified = NULL; "
        f"DROP TABLE {TABLE}; ALTER TABLE copy RENAME TO {TABLE}",
    ],
    ids=["dropped", "emptied", "dropped with its position", "swapped"],
)
def test_the_next_run_rebuilds_a_lost_target_with_no_gap(world, server, loss):
    put(server, "old", 30, score=1)
    put(server, "newest", 10, score=1)
    world.sync(10, TABLE, full=True)
    world.target(loss)
    put(server, "late", 10.5, score=2)

    reached = world.sync(20, TABLE).reached

    assert (reached.mode, reached.window.start) == ("delta", NOW - timedelta(hours=11))
    assert scores(world) == {"old": 1, "newest": 1, "late": 2}


def test_without_its_stamps_a_table_resumes_where_its_last_delta_began(world, server):
    put(server, "a", 10)
    put(server, "b", 40)
    world.sync(10, TABLE, full=True)
    before = world.sync(20, TABLE).reached.window.start
    put(server, "b", 40, score=2)
    assert verify(*world.parts(TABLE), repair=True).repair
    world.target(f"ALTER TABLE {TABLE} DROP date_last_modified")

    assert world.extract(30, TABLE).window.start == before == NOW - timedelta(hours=11)


def test_a_full_read_that_was_never_published_starts_the_deltas(world, server):
    put(server, "a", 10, score=1)
    world.extract(10, TABLE, full=True)
    put(server, "b", 10.5, score=2)

    world.sync(20, TABLE)

    assert scores(world) == {"a": 1, "b": 2}


def test_a_record_that_is_stamped_again_before_every_request_arrives_and_keeps_up(world, server):
    def clock():
        """Each request takes a second."""
        return NOW + timedelta(seconds=len(server.requests))

    def sync(**options):
        parts = world.parts(TABLE, now=clock)
        return publish(*parts, extract(*parts, Request(clock(), **options))[0]).reached

    put(server, "quiet", 5, score=0)
    sync(full=True)
    busy = {"sourcedId": "busy"}
    server.before = lambda _: server.put(
        TABLE, busy | {"score": len(server.requests), "dateLastModified": clock()}
    )

    for _ in range(2):
        before = len(server.requests)
        reached = sync()
        assert scores(world)["busy"] > before
        assert reached.complete_until <= reached.started_at
        assert (
            len({r.query["filter"].split(" AND sourcedId")[0] for r in list(server.requests)[before:]}) == 1
        )

    assert replay(*world.parts(TABLE), world.log(TABLE).files(reached).url()).entries == range(3, 4)


def test_an_unfit_value_arrives_as_null_and_verifies_and_replays(world, server):
    put(server, "a", 5, score="A+", scoreDate="9999-12-31T23:59:59-05:00")
    server.put(TABLE, b'{"sourcedId":"b","dateLastModified":"2020-01-01T00:00:00Z","score":1,"score":2}')
    with pytest.raises(SyncError, match=f"{TABLE}: in the row with sourced_id='a', column score is 'A\\+'"):
        world.sync(10, TABLE, full=True)
    parts = world.parts(TABLE)
    assert parts.log.head() is None

    world.use_api(server, {TABLE: {"unfit_values": "null"}})
    reached = world.sync(10, TABLE, full=True).reached
    replay(*parts, parts.log.files(reached).url())

    assert reached.unfit == {"score": 1, "score_date": 1, "record": 1}
    assert scores(world) == {"a": None, "b": 2}
    assert verify(*world.parts(TABLE)).equal


def test_a_frozen_table_gains_no_built_in_column_until_it_is_thawed(world, server, monkeypatch):
    def columns_read(**options):
        world.use_api(server, {"enrollments": options})
        return [column.name for column in world.sync(10, "enrollments").reached.table_schema.columns]

    server.put("enrollments", {"sourcedId": "e", "course": {"sourcedId": "c"}})
    built_in = endpoint.COLLECTIONS["enrollments"]
    with monkeypatch.context() as earlier_release:
        earlier_release.delitem(built_in.fields, "course.sourcedId")
        before = columns_read(on_schema_change="fail")

    assert columns_read(on_schema_change="fail") == before
    assert verify(*world.parts("enrollments")).equal
    with pytest.raises(SyncError, match="course_sourced_id .* was added"):
        columns_read(on_schema_change="fail", fields={"course.sourcedId": "text"})
    thawed = columns_read()
    assert columns_read(on_schema_change="fail") == thawed
    assert world.query("SELECT course_sourced_id FROM @enrollments") == [("c",)]


def test_the_origin_tells_apis_and_clients_apart_and_holds_no_secret(world, server):
    def origin(**settings):
        world.use_api(server, {TABLE: {}}, **({"url": "https://api.example.org"} | settings))
        _, target, run = world.parts(TABLE)
        with open_source(target.table, run) as source:
            return source.origin()

    first = origin(client_id="district-one")

    assert first.address == "https://api.example.org"
    assert "district-one" not in first.model_dump_json()
    respelled = " HTTPS://API.example.org:443/ims/oneroster/"
    assert origin(client_id="district-one", client_secret="renewed", url=respelled) == first
    assert origin(client_id="district-two").database_id != first.database_id
    assert origin(client_id="district-one", url="https://api.example.org/staging").address != first.address
    with pytest.raises(SyncError, match="no login in it"):
        origin(url="https://me:hunter2@api.example.org")
