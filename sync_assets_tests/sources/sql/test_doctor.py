"""`doctor` fails where a run would, and its remedy is one for the cause."""

import pytest

from sync_assets_tests.sources.sql.servers import PSYCOPG, through


def failure(source):
    [finding] = [f for f in source.diagnose() if f.fatal]
    return finding


@pytest.mark.parametrize(
    ("options", "cause", "remedy"),
    [
        ({"key": "n"}, "is not unique", "Set `key`"),
        ({"slices": ["id = 1"]}, "matches none of the `slices`", "Correct the clauses"),
        ({"slices": ["nope = 1"]}, "nope", "Check the table's `slices`,"),
        ({"where": "1 / (n - 1) = 0"}, "by zero", "Check the table's `where`,"),
    ],
)
def test_what_fails_only_on_rows_fails_doctor(db, options, cause, remedy):
    db.table("id int, n int", "1, 1", "2, 1")
    finding = failure(db.source(**options))
    assert cause in finding.detail
    assert remedy in finding.fix


@through(PSYCOPG)
@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("CREATE VIEW $.v AS SELECT 1 / id AS id FROM $.t", "See that the view"),
        ("CREATE MATERIALIZED VIEW $.v AS TABLE $.t WITH NO DATA", "Run REFRESH MATERIALIZED VIEW"),
    ],
)
def test_a_table_without_a_filter_is_not_told_to_check_it(db, statement, remedy):
    db.table("id int", "0")
    db.run(statement)
    assert failure(db.source("$.v")).fix.startswith(remedy)


@through(PSYCOPG)
def test_a_foreign_server_that_is_down_is_not_blamed_on_the_url(db, free_port):
    db.foreign_table("far", "id int")
    db.run(f"ALTER SERVER {db.schema} OPTIONS (SET port '{free_port}')")
    assert "behind a foreign table" in failure(db.source("$.far")).fix


@through(PSYCOPG)
def test_a_grant_that_the_user_has_is_not_asked_for(db):
    db.table("id int", "1")
    url = db.user()
    db.run("CREATE VIEW $.v AS TABLE $.t", f"ALTER VIEW $.v OWNER TO {db.schema}")
    db.run(f"GRANT USAGE ON SCHEMA {db.schema} TO {db.schema}")
    finding = failure(db.source("$.v", url=url))
    assert (finding.detail, "owner of the view" in finding.fix) == ("permission denied for table t", True)


@through(PSYCOPG)
def test_the_index_that_is_advised_for_a_partitioned_table_can_be_made(db):
    db.run("CREATE TABLE $.t (id int PRIMARY KEY, changed timestamp NOT NULL) PARTITION BY HASH (id)")
    source = db.source(cursor="changed")
    db.run(*(f.fix for f in source.diagnose() if f.fix))
    assert not any(f.fix for f in source.diagnose())
