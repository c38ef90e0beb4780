"""First loads, unpublished watermarks and deleted rows."""

from datetime import UTC, datetime

import pytest

from sync_assets.defs.automation import sensors
from sync_assets.defs.specs.names import FIRST_LOAD_TAG, MAX_RUNTIME_TAG
from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets_tests.defs.ticks import add_table, tables_in


def test_each_new_table_gets_one_first_load_of_its_own(world, ticks, capfd):
    add_table(world, "other")
    world.put(1, "ancient", -1_000_000)
    tick = ticks.sensor("first_run")
    assert (
        "".join(capfd.readouterr()).count("items has never completed, so it is read from the beginning") == 1
    )
    assert tick.run_requests[0].tags[FIRST_LOAD_TAG] == world.name
    assert MAX_RUNTIME_TAG not in tick.run_requests[0].tags

    assert ticks.execute(tick).metadata("s3")["mode"] == "initial"

    assert world.items() == {1: "ancient"}
    ticks.wait(days=1)
    assert ticks.sensor("first_run").skip_message == "Nothing is due."
    world.configure({"items": {}, "other": {}, "third": {}})
    later = ticks.sensor("first_run")
    assert tables_in(later) == [["other"], ["third"]]
    assert len({request.run_key for request in later.run_requests}) == 2


def test_a_long_first_load_is_not_launched_twice(world, ticks):
    [request] = ticks.sensor("first_run").run_requests
    ticks.in_flight(f"{world.name}_sync", set(request.asset_selection))
    ticks.wait(days=1)

    assert ticks.sensor("first_run").skip_message == "Skipped items: a run is in flight."


def test_a_failing_first_load_is_tried_with_backoff_up_to_a_cap(world, ticks):
    world.configure({"absent": {}})
    tick = ticks.sensor("first_run")
    keys = {tick.run_requests[0].run_key}
    for failed, minutes in enumerate([2, 4, 8, 16], 1):
        ticks.wait(minutes=minutes / 2)
        assert f"try {failed} failed, and the next one waits" in ticks.sensor("first_run").skip_message
        ticks.wait(minutes=minutes / 2)
        keys |= {request.run_key for request in ticks.sensor("first_run").run_requests}

    ticks.wait(days=30)
    assert len(keys) == sensors.MOST_TRIES
    assert "gave up after 5 tries" in ticks.sensor("first_run").skip_message
    assert not ticks.execute(tick).success


def test_a_first_load_waits_for_the_first_partition(world, ticks):
    world.configure(start=datetime(2100, 1, 1, tzinfo=UTC))
    assert "the first partition has not closed yet" in ticks.sensor("first_run").skip_message


def test_modified_since_is_never_read_in_full_unasked_and_then_follows_the_schedule(world, ticks):
    with OneRosterServer("id", "s3cret") as server:
        server.fill("assessment_results", 3)
        world.use_api(server, {"assessment_results": {"strategy": "modified_since"}})

        assert 'run it once with bulk_mode: "full"' in ticks.sensor("first_run").skip_message
        assert not ticks.schedule(20).run_requests
        assert server.request_count == 0

        world.run(10, config={"bulk_mode": "full"})
        assert ticks.execute(ticks.schedule(20)).metadata("s3", "assessment_results")["mode"] == "delta"


def test_a_landed_watermark_is_published_once(world, ticks):
    world.put(1, "a", 1)
    assert not ticks.sensor("unpublished").run_requests
    world.run(10, job="extract")
    world.put(2, "b", 25)
    world.run(30, since=10, job="extract")

    assert ticks.execute(ticks.sensor("unpublished"), "load").success

    assert world.items() == {1: "a", 2: "b"}
    ticks.wait(hours=1)
    assert ticks.sensor("unpublished").skip_message == "Nothing is due."


def test_a_load_that_keeps_failing_is_tried_up_to_a_cap(world, ticks):
    world.run(10, job="extract")
    launched = 0
    for _ in range(sensors.MOST_TRIES + 2):
        launched += len(ticks.sensor("unpublished").run_requests)
        assert not ticks.sensor("unpublished").run_requests
        ticks.wait(hours=1)
    assert launched == sensors.MOST_TRIES


def test_a_watermark_of_a_former_cadence_is_left_to_the_schedule(world, ticks):
    world.put(1, "a", 1)
    world.run(20, job="extract")
    world.configure(every="1h")

    assert "the next run publishes it" in ticks.sensor("unpublished").skip_message
    ticks.execute(ticks.schedule(60))
    assert world.items() == {1: "a"}


@pytest.mark.parametrize(("deletes", "left"), [("remove", "TRUE"), ("mark", "_deleted_at IS NULL")])
def test_deleted_rows_are_looked_for_on_their_own_cadence(world, ticks, deletes, left):
    world.configure({"items": {"deletes": deletes, "deletes_every": "6h"}})
    for id_ in (1, 2, 3):
        world.put(id_, "a", 1)
    assert "not published yet" in ticks.sensor("deletes").skip_message
    world.run(10)
    world.source("DELETE FROM items WHERE id = 2")

    assert ticks.execute(ticks.sensor("deletes"), "verify").checks == {"equals_source_keys": True}

    assert world.query(f"SELECT id FROM @items WHERE {left} ORDER BY id") == [(1,), (3,)]
    ticks.wait(hours=5)
    assert not ticks.sensor("deletes").run_requests
    ticks.wait(hours=1)
    assert ticks.sensor("deletes").run_requests


def test_there_is_no_deletes_sensor_where_deletes_are_ignored(world):
    assert [sensor.name.removeprefix(world.name) for sensor in world.definitions.sensors] == [
        "_first_run",
        "_unpublished",
    ]
