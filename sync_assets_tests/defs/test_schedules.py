"""Source rows, a tick of the schedule, the run that it asks for, target rows."""

from datetime import timedelta

import dagster as dg
import pytest

from sync_assets.defs.specs.names import MAX_RUNTIME_TAG, RANGE_END_TAG, RANGE_START_TAG
from sync_assets.defs.specs.partitions import MOST_PARTITIONS, key_of
from sync_assets.model.window import stamp
from sync_assets_tests.defs.ticks import add_table, tables_in
from sync_assets_tests.world import T0, at, local

MONTH = 30 * 24 * 60


def range_of(tick):
    [request] = tick.run_requests
    return request.tags[RANGE_START_TAG], request.tags[RANGE_END_TAG]


def window(start, end):
    return f"[{stamp(at(start))}, {stamp(at(end))})"


def test_one_run_brings_each_table_from_its_own_complete_until(world, ticks):
    add_table(world, "behind")
    world.configure({"items": {}, "behind": {}})
    world.sync(40)
    world.sync(10, "behind")
    world.put(1, "due", 45)
    world.put(2, "in an open partition", 51)
    world.source("INSERT INTO behind VALUES (1, 'missed', %s)", local(15))

    tick = ticks.schedule(50)
    run = ticks.execute(tick)

    assert range_of(tick) == (key_of(at(10)), key_of(at(40)))
    assert run.metadata("s3")["window"] == window(40, 50)
    assert run.metadata("s3", "behind")["window"] == window(10, 50)
    assert (world.items(), world.query("SELECT name FROM @behind")) == ({1: "due"}, [("missed",)])


def test_a_tick_takes_the_partition_that_closed_settle_ago(world, ticks):
    world.configure(settle="15m")
    world.sync(10)
    assert range_of(ticks.schedule(45))[1] == key_of(at(20))
    assert ticks.schedule(15).skip_message == "The first partition has not closed yet."


def test_a_table_that_never_completed_is_left_to_its_first_load(world, ticks):
    world.configure({"items": {}, "new": {}})
    assert "items, new: never completed" in ticks.schedule(20).skip_message
    world.sync(10)
    assert tables_in(ticks.schedule(20)) == [["items"]]


@pytest.mark.parametrize(
    ("job", "side", "status", "due"),
    [
        ("__ASSET_JOB", "s3", "STARTED", [["other"]]),
        ("__ASSET_JOB", "redshift", "CANCELING", [["other"]]),
        ("__ASSET_JOB", None, "STARTING", []),
        ("{}_sync", "s3", "NOT_STARTED", [["other"]]),
        ("{}_load", None, "STARTED", []),
        ("{}_sync", None, "FAILURE", [["items", "other"]]),
        ("{}_verify", None, "STARTED", [["items", "other"]]),
        ("elsewhere_sync", None, "STARTED", [["items", "other"]]),
    ],
)
def test_a_table_with_a_run_in_flight_is_skipped(world, ticks, job, side, status, due):
    add_table(world, "other")
    world.configure({"items": {}, "other": {}})
    world.extract(10)
    world.extract(10, "other")
    name = job.format(world.name)
    launched = dg.GraphDefinition(name).to_job() if job == "elsewhere_sync" else name
    ticks.in_flight(launched, side and {world.key(side)}, status)

    tick = ticks.schedule(20)

    assert tables_in(tick) == due
    assert due or tick.skip_message == "Skipped items, other: a run is in flight."


def test_min_interval_rests_a_table_but_not_one_that_is_unpublished(world, ticks):
    world.configure({"items": {"strategy": "snapshot", "min_interval": "1h"}})
    world.run(10)

    assert "read less than min_interval ago" in ticks.schedule(60).skip_message
    assert ticks.execute(ticks.schedule(70)).success
    assert not ticks.schedule(80).run_requests
    world.run(80, job="extract")
    assert tables_in(ticks.schedule(90)) == [["items"]]


def test_a_month_of_downtime_is_one_bounded_run_that_loses_no_row(world, ticks):
    world.configure(start=T0.date() - timedelta(days=31), schedule={"max_runtime": "45m"})
    world.sync(-MONTH)
    minutes = range(-MONTH, 0, 1_439)
    for minute in minutes:
        world.put(minute, "in the gap", minute)

    tick = ticks.schedule(0)

    assert range_of(tick) == (key_of(at(-10 * MOST_PARTITIONS)), key_of(at(-10)))
    assert tick.run_requests[0].tags[MAX_RUNTIME_TAG] == "2700"
    run = ticks.execute(tick)
    assert run.metadata("s3")["window"] == window(-MONTH, 0)
    assert sorted(world.items()) == list(minutes)
    assert world.instance.get_run_by_id(run.result.run_id).tags[MAX_RUNTIME_TAG] == "2700"


@pytest.mark.parametrize(("every", "minute"), [("1h", 120), ("3m", 78)])
def test_a_changed_cadence_continues_without_a_gap(world, ticks, every, minute):
    world.run(70)
    world.put(1, "just after", 70)
    world.configure(every=every)

    assert ticks.execute(ticks.schedule(minute)).metadata("s3")["window"] == window(70, minute)
    assert world.items() == {1: "just after"}


def test_a_damaged_log_skips_its_table_and_fails_the_tick_only_if_it_is_the_last(world, ticks):
    add_table(world, "other")
    world.configure({"items": {}, "other": {}})
    for table in ("items", "other"):
        world.extract(10, table)

    world.log().folder.put("_log/99999998.json", b"?")
    assert tables_in(ticks.schedule(20)) == [["other"]]

    world.log("other").folder.put("_log/99999998.json", b"?")
    with pytest.raises(dg.DagsterError) as raised:
        ticks.schedule(20)
    assert "is damaged" in str(raised.value.__cause__)


def every_tick(ticks):
    sensors = [ticks.sensor(name) for name in ("first_run", "unpublished", "deletes")]
    return [ticks.schedule(30), ticks.schedule(30, "verify_schedule"), *sensors]


@pytest.mark.parametrize("held", ["source", "table"])
def test_a_hold_binds_every_schedule_and_sensor_but_no_run_on_demand(world, ticks, held):
    def configure(enabled):
        hold = {"schedule": {"enabled": enabled}}
        own = hold if held == "table" else {}
        tables = {"items": {"deletes": "remove", **own}, "new": own}
        world.configure(tables, verify={"every": "1d"}, **(hold if held == "source" else {}))

    configure(enabled=False)
    assert world.run(10, tables=["items"]).success
    assert world.run(20, tables=["items"], job="extract").success

    for tick in every_tick(ticks):
        assert not tick.run_requests
        assert f"{held} {world.name}" in tick.skip_message
        assert "is on hold: sync.yaml has schedule.enabled: false" in tick.skip_message

    configure(enabled=True)
    assert [len(tick.run_requests) for tick in every_tick(ticks)] == [1] * 5


def test_a_held_table_does_not_stop_the_others_and_the_tick_logs_why(world, ticks, capfd):
    add_table(world, "held")
    world.configure({"items": {}, "held": {"schedule": {"enabled": False}}})
    world.extract(10)
    world.extract(10, "held")

    assert tables_in(ticks.schedule(20)) == [["items"]]
    assert f"Skipped held: table {world.name}.held is on hold" in "".join(capfd.readouterr())
