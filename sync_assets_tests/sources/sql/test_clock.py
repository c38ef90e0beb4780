from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sync_assets.model.bounds import Bounds, cursor_bounds
from sync_assets.model.window import Window, complete_until
from sync_assets.sources.sql.diagnose import diagnose_source
from sync_assets_tests.sources.sql.servers import POSTGRES, PSYCOPG, SQL_SERVER, ids, source_config, through

FAR = datetime(2999, 1, 1, tzinfo=UTC)


@pytest.fixture
def source(db):
    db.table(f"id int PRIMARY KEY, changed {db.pick('timestamptz', 'datetimeoffset')}")
    return db.source(cursor="changed")


def test_the_clock_is_the_servers(db, source):
    clock = source.clock()
    db.run(f"INSERT INTO $.t VALUES (1, {db.pick('now()', 'SYSDATETIMEOFFSET()')})")
    assert clock.now <= source.newest_cursor() <= source.clock().now


def test_a_row_that_commits_late_is_in_the_next_window(db, source):
    db.needs_sql_server("transaction views")
    writer, now = db.connect(), db.pick("now()", "SYSDATETIMEOFFSET()")
    db.run("BEGIN TRANSACTION", f"INSERT INTO $.t VALUES (1, {now})", on=writer)
    clock = source.clock()
    assert clock.best_effort is None
    assert clock.oldest_open.description.startswith(db.pick("pid ", "session "))
    db.run("COMMIT", on=writer)
    assert clock.oldest_open.started_at <= source.newest_cursor() + timedelta(milliseconds=4)
    following = Window(start=complete_until(FAR, clock, timedelta(0)), end=FAR)
    assert ids(source, cursor_bounds(following, source.describe(), ZoneInfo("UTC"))) == [1]


@through(POSTGRES)
def test_a_transaction_counts_before_its_first_write(db, source):
    [(began,)] = db.run("BEGIN", "SELECT now()", on=db.connect())
    assert source.clock().oldest_open.started_at == began


@through(POSTGRES)
def test_a_prepared_transaction_counts_from_before_its_stamps(db, source):
    [(stamp,)] = db.run("BEGIN", "INSERT INTO $.t VALUES (1, now()) RETURNING changed")
    db.run("PREPARE TRANSACTION 'pending'")
    db.callback(db.run, "ROLLBACK PREPARED 'pending'")
    oldest = source.clock().oldest_open
    assert oldest.started_at <= stamp
    assert "'pending'" in oldest.description


@through(POSTGRES)
def test_our_own_reads_and_other_databases_do_not_count(db, source):
    db.table("v text", name="big")
    db.run("INSERT INTO $.big SELECT repeat('x', 1000000) FROM generate_series(1, 20)")
    reading = db.source("$.big").read_rows(Bounds())
    next(reading)
    db.url = db.url.set(database="template1")
    db.run("BEGIN", "SELECT txid_current()", on=db.connect())
    assert source.clock().oldest_open is None


@through(POSTGRES)
def test_without_the_grant_the_clock_says_that_it_is_best_effort(db, source):
    url = db.user()
    db.run(f"ALTER USER {db.schema} SET TimeZone = 'Asia/Kolkata'")
    clock = db.source(url=url).clock()
    assert f"GRANT pg_read_all_stats TO {db.schema}" in clock.best_effort
    assert clock.utc_offset == timedelta(hours=5, minutes=30)
    assert "GRANT pg_read_all_stats" in diagnose_source("shop", source_config(url))[-1].fix
    db.run(f"GRANT pg_read_all_stats TO {db.schema}")
    assert db.source(url=url).clock().best_effort is None


@through(["postgresql+psycopg"])
def test_a_standby_is_best_effort(db, source, postgres_server):
    standby = postgres_server.standby().start()
    db.callback(standby.stop)
    assert "standby" in db.source(url=standby.url).clock().best_effort


@through(POSTGRES)
def test_a_materialized_view_is_best_effort(db, source):
    db.run("CREATE MATERIALIZED VIEW $.copy AS SELECT * FROM $.t")
    assert "materialized view" in db.source("$.copy").clock().best_effort


@through(PSYCOPG)
@pytest.mark.parametrize(
    ("behind", "reason"),
    [
        ("$.t", None),
        ("$.copy", "reads the materialized view"),
        ("$.far", "reads the foreign table"),
        ("$.parent", "reads the foreign table"),
        ("$.rows()", "gets rows from the function rows"),
    ],
)
def test_a_view_is_as_best_effort_as_what_it_reads(db, source, behind, reason):
    db.foreign_table("far", "id int")
    db.run(
        "CREATE MATERIALIZED VIEW $.copy AS TABLE $.t",
        "CREATE TABLE $.parent (id int)",
        "ALTER TABLE $.far INHERIT $.parent",
        "CREATE FUNCTION $.rows() RETURNS TABLE (id int) LANGUAGE sql AS 'SELECT id FROM $.copy'",
        f"CREATE VIEW $.inner AS SELECT id FROM {behind}",
        "CREATE VIEW $.outer AS TABLE $.inner",
    )
    found = db.source("$.outer").clock().best_effort
    assert reason in found if reason else found is None


@through(POSTGRES)
@pytest.mark.parametrize("name", ["sync-assets", "pg_dump"])
def test_no_name_keeps_a_transaction_from_counting(db, source, name):
    [(began,)] = db.run(f"SET application_name = '{name}'", "BEGIN", "SELECT now()", on=db.connect())
    assert source.clock().oldest_open.started_at == began


@through(POSTGRES)
def test_the_newest_cursor_passes_over_infinity(db, source):
    db.run("INSERT INTO $.t VALUES (1, 'infinity'), (2, '2020-01-01Z')")
    assert source.newest_cursor() == datetime(2020, 1, 1, tzinfo=UTC)


@through(SQL_SERVER)
def test_a_server_without_transaction_views_is_best_effort(db, source):
    assert ("has no sys.dm_tran" in (source.clock().best_effort or "")) == db.babelfish
