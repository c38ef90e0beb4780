"""Signing in, time limits and termination."""

import os
import signal
import threading
import time

import pytest
import redshift_connector

from sync_assets.errors import SyncError, TransientError
from sync_assets.settings.warehouse import WarehouseConfig
from sync_assets.warehouse.connector import connect_arguments
from sync_assets.warehouse.data_api import DataApi
from sync_assets.warehouse.executor import refusal
from sync_assets_tests.world import WAREHOUSES

LOGIN = (
    "host",
    "user",
    "password",
    "iam",
    "cluster_identifier",
    "db_user",
    "is_serverless",
    "serverless_work_group",
)
BOTH = pytest.mark.parametrize("via", WAREHOUSES)


def config(**settings):
    return WarehouseConfig(database="dev", iam_role="default", **settings)


@pytest.mark.parametrize(
    ("settings", "login"),
    [
        (
            {"host": "h", "user": "u", "password": "a password"},
            {"host": "h", "user": "u", "password": "a password"},
        ),
        ({"cluster_identifier": "c", "user": "u"}, {"iam": True, "cluster_identifier": "c", "db_user": "u"}),
        ({"workgroup": "w"}, {"iam": True, "is_serverless": True, "serverless_work_group": "w"}),
    ],
)
def test_each_way_of_signing_in_gives_arguments_that_the_connector_knows(settings, login):
    arguments = connect_arguments(config(**settings))
    assert {name: value for name, value in arguments.items() if name in LOGIN} == login
    assert (arguments["ssl"], arguments["sslmode"]) == (True, "verify-full")
    assert set(arguments) <= set(redshift_connector.connect.__code__.co_varnames)


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ({"workgroup": "w", "user": "u"}, {"WorkgroupName": "w"}),
        ({"cluster_identifier": "c", "user": "u"}, {"ClusterIdentifier": "c", "DbUser": "u"}),
        ({"cluster_identifier": "c", "secret_arn": "s"}, {"ClusterIdentifier": "c", "SecretArn": "s"}),
        ({"host": "w.1.us-east-1.redshift-serverless.amazonaws.com"}, {"WorkgroupName": "w"}),
    ],
)
def test_the_data_api_is_addressed_by_workgroup_or_cluster(settings, address):
    assert DataApi(config(via="data_api", **settings))._address() == {"Database": "dev", **address}


@pytest.mark.parametrize(
    ("message", "passing"),
    [
        ("1023 Serializable isolation violation on table", True),
        ("deadlock detected", True),
        ("permission denied", False),
    ],
)
def test_only_a_passing_fault_is_retried(message, passing):
    assert isinstance(refusal(message), TransientError) == passing


def wait_for_sleepers(world, count):
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE %s"
    while world.target(sleeping, f"%{world.name}%") != [(count,)]:
        time.sleep(0.02)


@BOTH
def test_a_statement_past_the_time_limit_is_ended(world, via):
    world.document["warehouse"] = {**WAREHOUSES[via], "timeout": "2s"}
    world.configure()
    with pytest.raises(SyncError, match="warehouse.timeout"):
        world.query(f"SELECT pg_sleep(3000) AS {world.name}")
    wait_for_sleepers(world, 0)


@BOTH
def test_a_terminated_run_cancels_its_transaction(world, via):
    world.document["warehouse"] = WAREHOUSES[via]
    world.configure()
    world.put(1, "kept", 1)
    world.sync(10)
    threading.Thread(
        target=lambda: (wait_for_sleepers(world, 1), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)

    with pytest.raises(KeyboardInterrupt):
        world.connections.warehouse.transaction(
            [f"DELETE FROM {world.name}.items", f"SELECT pg_sleep(3000) AS {world.name}"]
        )

    signal.signal(signal.SIGINT, previous)
    wait_for_sleepers(world, 0)
    assert world.items() == {1: "kept"}


def test_a_closed_port_is_a_passing_fault(world, free_port):
    world.document["warehouse"]["port"] = free_port
    world.configure()
    with pytest.raises(TransientError, match=f"Cannot connect to Redshift at .*:{free_port}"):
        world.query("SELECT 1")
