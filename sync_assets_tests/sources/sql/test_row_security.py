"""PostgreSQL's row security, wherever a query meets it."""

import pytest

from sync_assets.errors import SyncError, TransientError
from sync_assets_tests.sources.sql.servers import POSTGRES, PSYCOPG, ids, through

SECURE = ("ALTER TABLE $.t ENABLE ROW LEVEL SECURITY", "CREATE POLICY odd ON $.t USING (id = 1)")


@pytest.fixture
def url(db):
    db.table("id int", "1", "2")
    url = db.user()
    db.run(f"GRANT pg_read_all_data TO {db.schema}")
    return url


def restricted(source):
    return [r.on.rpartition(".")[2] for r in source.restrictions()]


@through(PSYCOPG)
@pytest.mark.parametrize(
    ("statements", "listed_as", "filtered"),
    [
        ([], "$.t", True),
        (["ALTER USER {me} BYPASSRLS"], "$.t", False),
        (["ALTER TABLE $.t OWNER TO {me}"], "$.t", False),
        (["ALTER TABLE $.t OWNER TO {me}", "ALTER TABLE $.t FORCE ROW LEVEL SECURITY"], "$.t", True),
        ([], "$.outer", False),
        (["ALTER VIEW $.inner OWNER TO {me}"], "$.outer", True),
        (["ALTER VIEW $.inner SET (security_invoker = on)"], "$.outer", True),
        (["ALTER VIEW $.outer SET (security_invoker = on)"], "$.outer", False),
        (["CREATE TABLE $.parent (id int)", "ALTER TABLE $.t INHERIT $.parent"], "$.parent", False),
    ],
)
def test_row_security_is_reported_exactly_where_it_hides_rows(db, url, statements, listed_as, filtered):
    if "invoker" in str(statements) and db.run("SHOW server_version_num") < [("15",)]:
        pytest.skip("PostgreSQL has security_invoker from version 15")
    db.run(
        *SECURE, "CREATE VIEW $.inner AS SELECT * FROM $.t", "CREATE VIEW $.outer AS SELECT * FROM $.inner"
    )
    db.run("SELECT 1", *(statement.format(me=db.schema) for statement in statements))
    source = db.source(listed_as, url=url)
    assert (restricted(source), ids(source)) == ((["t"], [1]) if filtered else ([], [1, 2]))


@through(POSTGRES)
def test_row_security_behind_a_function_or_in_a_filter_is_reported(db, url):
    db.table("id int", "1", "2", name="open")
    db.run(
        "CREATE FUNCTION $.f() RETURNS SETOF int STABLE LANGUAGE plpgsql "
        "AS 'BEGIN RETURN QUERY SELECT id FROM $.t; END'",
        "CREATE VIEW $.v AS SELECT $.f() AS id",
    )

    def sources():
        return [db.source("$.v", url=url), db.source("$.open", url=url, where=f"id IN (TABLE {db.schema}.t)")]

    assert [source.restrictions() for source in sources()] == [(), ()]
    db.run(*SECURE)
    assert [([r.kind for r in s.restrictions()], ids(s)) for s in sources()] == [(["row_security"], [1])] * 2


@through(PSYCOPG)
def test_row_security_that_only_the_read_meets_fails_it_until_it_is_declared(db, url):
    db.table("id int", "1", "2", name="open")
    db.run(
        *SECURE,
        "CREATE FUNCTION $.known(wanted int) RETURNS bool LANGUAGE plpgsql "
        "AS 'BEGIN RETURN wanted IN (TABLE $.t); END'",
    )
    options = {"url": url, "where": f"{db.schema}.known(id)"}
    with pytest.raises(SyncError, match="row-level security.*allow_row_security"):
        ids(db.source("$.open", **options))
    assert ids(db.source("$.open", allow_row_security=True, **options)) == [1]


@through(POSTGRES)
@pytest.mark.parametrize("allowed", [False, True])
def test_row_security_that_begins_after_describing_fails_the_read(db, url, allowed):
    source = db.source(url=url, allow_row_security=allowed)
    assert source.restrictions() == ()
    db.run(*SECURE)
    with pytest.raises(TransientError, match="row security was switched on"):
        ids(source)


@through(PSYCOPG)
def test_doctor_warns_unless_it_is_declared_and_its_remedy_lifts_it(db, url):
    db.run(*SECURE)
    [warning] = [f for f in db.source(url=url).diagnose() if f.fix]
    assert (f"give {db.schema} BYPASSRLS" in warning.fix, warning.fatal) == (True, False)
    assert not any(f.fix for f in db.source(url=url, allow_row_security=True).diagnose())
