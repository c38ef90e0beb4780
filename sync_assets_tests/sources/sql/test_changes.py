"""A table that is altered while it is read."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sync_assets.errors import SyncError, TransientError
from sync_assets.model.bounds import Bounds
from sync_assets_tests.sources.sql.servers import (
    POSTGRES,
    PSYCOPG,
    SQL_SERVER,
    eventually,
    ids,
    read,
    through,
)

RELOAD = ("TRUNCATE TABLE $.t", "INSERT INTO $.t VALUES (1, 1), (2, 2)")
REWRITE = ("ALTER TABLE $.t ALTER n TYPE bigint",)


def behind(db, statements, work):
    """The result of `work`, which starts while the statements are uncommitted and waits for them."""
    writer = db.connect()
    db.run("BEGIN TRANSACTION", *statements, on=writer)
    waiting = "SELECT 1 FROM pg_catalog.pg_locks WHERE granted = 'f'"
    if db.mssql and not db.babelfish:
        waiting = "SELECT 1 FROM sys.dm_tran_locks WHERE request_status = 'WAIT'"
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        try:
            eventually(lambda: working.done() or db.run(waiting))
        finally:
            db.run("COMMIT", on=writer)
        return working.result()


def described(db, *arguments, **options):
    source = db.source(*arguments, **options)
    source.describe()
    source.restrictions()
    return source


def test_a_read_that_waits_for_a_reload_gets_its_rows(db):
    db.table("id int, n int", "9, 9")
    source = described(db)
    try:
        assert behind(db, RELOAD, lambda: ids(source)) == [1, 2]
    except TransientError:
        assert db.mssql, "only SQL Server's SNAPSHOT gives up at a change of the table"


@through(PSYCOPG)
@pytest.mark.parametrize("listed_as", ["$.t", "$.v", "$.parent"])
@pytest.mark.parametrize("statements", [RELOAD, ("ALTER TABLE $.t ADD r float DEFAULT random()",)])
def test_so_does_one_through_a_view_or_a_parent_with_a_grant_on_one_column(db, listed_as, statements):
    db.table("id int, n int", name="parent")
    db.run("CREATE TABLE $.t () INHERITS ($.parent)", "CREATE VIEW $.v AS SELECT id FROM $.t")
    db.run("INSERT INTO $.t VALUES (1, 1), (2, 2)")
    url = db.user()
    db.run(
        f"GRANT USAGE ON SCHEMA {db.schema} TO {db.schema}",
        f"GRANT SELECT (id) ON {listed_as} TO {db.schema}",
    )
    source = described(db, listed_as, url=url, columns="id")
    assert behind(db, statements, lambda: ids(source)) == [1, 2]


@through(PSYCOPG)
def test_so_does_one_of_a_partitioned_table_and_of_a_materialized_view(db):
    db.run(
        "CREATE TABLE $.whole (id int, n int) PARTITION BY RANGE (id)",
        "CREATE TABLE $.t PARTITION OF $.whole DEFAULT",
        "CREATE MATERIALIZED VIEW $.copy AS SELECT * FROM $.whole",
    )
    whole, copy = described(db, "$.whole"), described(db, "$.copy")
    assert behind(db, RELOAD, lambda: ids(whole)) == [1, 2]
    assert behind(db, ["REFRESH MATERIALIZED VIEW $.copy"], lambda: ids(copy)) == [1, 2]


@through(PSYCOPG)
def test_so_does_one_of_a_foreign_table(db):
    db.table("id int, n int", "1, 1", "2, 2")
    db.foreign_table("far", "id int")
    source = described(db, "$.far")
    assert behind(db, REWRITE, lambda: ids(source)) == [1, 2]


@through(POSTGRES)
def test_the_key_check_and_the_cuts_see_the_reloaded_rows_too(db):
    db.table("id int, n int")
    source = described(db, key="id", slices=2)
    assert len(behind(db, RELOAD, lambda: source.slices_within(Bounds()))) == 2
    with pytest.raises(SyncError, match="not unique"):
        behind(db, [*RELOAD, RELOAD[1]], lambda: source.check_key(Bounds()))


@through(POSTGRES)
def test_a_rewrite_that_only_a_function_meets_fails_the_read(db):
    db.table("id int, n int", "1, 1", "2, 2")
    db.run(
        "CREATE FUNCTION $.f() RETURNS SETOF int STABLE LANGUAGE plpgsql "
        "AS 'BEGIN RETURN QUERY SELECT id FROM $.t; END'",
        "CREATE VIEW $.v AS SELECT $.f() AS id",
    )
    source = described(db, "$.v")
    with pytest.raises(TransientError, match=r"\.t was truncated or rewritten"):
        behind(db, REWRITE, lambda: ids(source))
    assert ids(source) == [1, 2]


@through(PSYCOPG)
def test_a_table_that_is_swapped_for_one_of_its_shape_is_read(db):
    db.table("id int", "9")
    source = described(db)
    swap = ["CREATE TABLE $.new AS SELECT 1 AS id", "DROP TABLE $.t", "ALTER TABLE $.new RENAME TO t"]
    assert behind(db, swap, lambda: ids(source)) == [1]


@pytest.mark.parametrize("uncommitted", [False, True])
def test_a_column_that_is_widened_after_describing_is_read_again_and_whole(db, uncommitted):
    db.table("id int, v varchar(5)")
    source, long = described(db), "Feathers" * 4
    widen = [
        f"ALTER TABLE $.t ALTER COLUMN v {db.pick('TYPE ', '')}varchar(40)",
        f"INSERT INTO $.t VALUES (1, '{long}')",
    ]
    if not uncommitted:
        db.run(*widen)
    with pytest.raises(TransientError):
        behind(db, widen if uncommitted else [], lambda: next(source.read_rows(Bounds())))
    assert read(db.source())["v"].to_pylist() == [long]


@through(PSYCOPG)
@pytest.mark.parametrize(
    "change",
    [
        "ALTER n TYPE bigint",
        "ALTER n DROP NOT NULL",
        'ALTER v TYPE text COLLATE "C"',
        "ALTER at TYPE timestamptz",
        "DROP n",
        "RENAME TO gone",
    ],
)
def test_any_change_to_a_synced_column_is_a_passing_fault(db, change):
    db.table("n int NOT NULL, v text, at timestamp", "1, 'a', now()")
    source = described(db)
    db.run(f"ALTER TABLE $.t {change}")
    with pytest.raises(TransientError, match="while the table was being read"):
        read(source)


@through(PSYCOPG)
def test_a_change_to_another_column_is_none(db):
    db.table("id int, n int", "1, 1")
    source = described(db, exclude="n")
    db.run(*REWRITE, "ALTER TABLE $.t ADD later int")
    assert ids(source) == [1]


@through(SQL_SERVER)
def test_the_query_itself_does_not_cut_a_widened_value(db):
    db.table("v varchar(5)")
    query = db.source().sql(Bounds())
    db.run("ALTER TABLE $.t ALTER COLUMN v varchar(20)", "INSERT INTO $.t VALUES ('Feathers')")
    assert db.run(query) == [("Feathers",)]
