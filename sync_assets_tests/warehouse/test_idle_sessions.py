"""Redshift ends a session that has been idle: after an hour on Serverless, after four on a cluster."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sync_assets.errors import TransientError
from sync_assets.sources.sql.source import SqlSource
from sync_assets.sync.verify import verify
from sync_assets_tests.warehouse.users import sign_in_as_new_user


@pytest.fixture
def user(world):
    name = sign_in_as_new_user(world)
    world.query(f"CREATE SCHEMA {world.name}")
    world.query("CREATE TABLE @t (n INT)")
    world.query(f"ALTER USER {name} SESSION TIMEOUT 1.1")
    world.connections.warehouse.close()
    world.query("SELECT 1")
    return name


def outlast_the_session(world, user):
    while world.target("SELECT 1 FROM pg_stat_activity WHERE usename = %s", user):
        time.sleep(0.05)


def test_a_session_that_ended_while_idle_is_replaced_unnoticed(world, user):
    warehouse, insert = world.connections.warehouse, f"INSERT INTO {world.name}.t VALUES (1)"
    warehouse.query('CREATE TEMP TABLE "done with" (n INT)')
    warehouse.query('DROP TABLE IF EXISTS "done with"')

    outlast_the_session(world, user)
    warehouse.query(insert)
    outlast_the_session(world, user)
    assert warehouse.transaction([insert]) == [1]

    assert world.query("SELECT COUNT(*) FROM @t") == [(2,)]
    assert world.query("SHOW statement_timeout") == [("6h",)]


def test_a_session_that_took_a_temporary_table_along_is_a_passing_fault(world, user):
    world.query('CREATE TEMP TABLE "staged" (n INT)')
    outlast_the_session(world, user)

    with pytest.raises(TransientError, match="connection to Redshift was lost"):
        world.query('SELECT * FROM "staged"')
    assert world.query("SELECT COUNT(*) FROM @t") == [(0,)]


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_statement_whose_session_is_lost_under_it_is_not_sent_again(world, user, in_transaction):
    # A sequence counts attempts, since no rollback takes its numbers back.
    world.target(f"CREATE SEQUENCE attempts; GRANT USAGE ON attempts TO {user}")
    slow = f"SELECT pg_sleep(CASE WHEN nextval('{world.name}.attempts') = 1 THEN 300 ELSE 0 END)"
    warehouse = world.connections.warehouse
    end = (
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s AND wait_event = 'PgSleep'"
    )

    with ThreadPoolExecutor() as pool:
        sent = (
            pool.submit(warehouse.transaction, [slow]) if in_transaction else pool.submit(world.query, slow)
        )
        while not world.target(end, user):
            time.sleep(0.02)
        assert isinstance(sent.exception(), TransientError)

    assert world.target("SELECT last_value FROM attempts") == [(1,)]


def test_a_comparison_whose_readings_outlast_the_idle_limit_finishes(world, user, monkeypatch):
    world.put(1, "deleted", 1)
    world.put(2, "kept", 1)
    world.sync(10)
    world.source("DELETE FROM items WHERE id = 1")
    read, readings = SqlSource.read, []

    def slowly(*arguments):
        readings.append(outlast_the_session(world, user))
        return read(*arguments)

    monkeypatch.setattr(SqlSource, "read", slowly)

    # An extra row is looked for in a second reading, while the first is staged.
    assert (verify(*world.parts()).differences.extra, len(readings)) == (1, 2)
