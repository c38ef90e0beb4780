"""Which database a source is, and how it compares its keys."""

from urllib.parse import quote

import psycopg
import pytest

from sync_assets.local.postgres import Postgres
from sync_assets.sources.sql.address import address
from sync_assets_tests.sources.sql.servers import (
    POSTGRES,
    PSYCOPG,
    SQL_SERVER,
    source_config,
    through,
    with_driver,
)


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("mssql+pyodbc://u:unused-secret@DB.test/d?driver=x", "db.test:1433"),
        ("mssql+mssqlpython://v:unused-secret@db.test:1433/d", "db.test:1433"),
        ("mssql+pyodbc://u:unused-secret@db.test,1500/d", "db.test:1500"),
        ("mssql+pyodbc://u:unused-secret@db.test/d?port=1500", "db.test:1500"),
        (
            f"mssql+pyodbc:///?odbc_connect={quote('PWD={unused;Server=}}x}; Server = tcp:DB.test,1500')}",
            "db.test:1500",
        ),
        (f"mssql+pyodbc:///?odbc_connect={quote('DSN=erp;PWD=unused-secret')}", "erp"),
        ("postgresql://u:unused-secret@/d?host=db.test&port=1500&sslmode=require", "db.test:1500"),
    ],
)
def test_an_address_is_the_same_however_the_url_is_written(url, place):
    assert address(source_config(url), 1433) == place


def test_the_origin_is_the_same_through_either_driver(db):
    db.table("id int")
    origins = {db.source("$.T", url=with_driver(db.url, s)).origin() for s in db.pick(POSTGRES, SQL_SERVER)}
    [origin] = origins
    assert origin.address == f"{db.url.host}:{db.url.port or 1433}/{db.url.database}"
    assert origin.table == f"{db.schema}.t"


@through(PSYCOPG)
def test_another_user_or_host_name_is_the_same_database_and_server(db):
    db.table("id int")
    first, second = db.source().origin(), db.source(url=db.user().set(host="localhost")).origin()
    assert first.address != second.address
    assert (first.database_id, first.server_id) == (second.database_id, second.server_id)


@through(PSYCOPG)
def test_a_standby_is_the_same_database_and_a_namesake_is_not(db, postgres_server):
    def origin(url):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {db.schema} CREATE TABLE t (id int)")
        return db.source(url=url).origin()

    db.table("id int")
    own, standby = (
        db.source().origin(),
        db.source(url=db.enter_context(postgres_server.standby()).url).origin(),
    )
    assert (standby.database_id == own.database_id, standby.server_id == own.server_id) == (True, False)
    db.run(f"CREATE DATABASE {db.schema} TEMPLATE template0")
    db.callback(db.run, f"DROP DATABASE {db.schema} WITH (FORCE)")
    neighbour = origin(postgres_server.url.rpartition("/")[0] + f"/{db.schema}")
    namesake = origin(db.enter_context(Postgres()).url)
    assert len({own.database_id, neighbour.database_id, namesake.database_id}) == 3


@through(POSTGRES)
def test_a_host_that_withholds_its_identifier_still_has_an_origin(db):
    db.table("id int")
    db.run("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    db.callback(db.run, "GRANT EXECUTE ON FUNCTION pg_control_system TO PUBLIC")
    [(oid,)] = db.run("SELECT oid::text FROM pg_database WHERE datname = current_database()")
    assert db.source(url=db.user()).origin().database_id == oid


def assert_rules(db, groups):
    """Types share a rule exactly when they are in one group."""
    types = [type_ for group in groups for type_ in group]
    db.table(", ".join(f"c{i} {type_}" for i, type_ in enumerate(types)))
    rules = db.source(key=[f"c{i}" for i in range(len(types))]).describe().key_rules
    by_rule = {rule: [t for t, r in zip(types, rules, strict=True) if r == rule] for rule in rules}
    assert list(by_rule.values()) == groups


@through(POSTGRES)
def test_a_postgres_keys_rule_changes_with_its_comparison_key_and_not_with_its_width(db):
    try:
        db.run(f"CREATE EXTENSION citext SCHEMA {db.schema}")
        for level in (1, 2):
            options = f"provider = icu, locale = 'und-u-ks-level{level}', deterministic = false"
            db.run(f"CREATE COLLATION $.level{level} ({options})")
    except psycopg.NotSupportedError as error:
        pytest.skip(f"this build of PostgreSQL cannot: {error}")
    assert_rules(
        db,
        [
            ["int", "bigint", "numeric(20,0)"],
            ["varchar(10)", "text", 'text COLLATE "C"'],
            ["char(3)", "char(9)"],
            ["$.citext"],
            ["numeric"],
            ["text COLLATE $.level1"],
            ["text COLLATE $.level2", "varchar(5) COLLATE $.level2"],
        ],
    )


@through(SQL_SERVER)
def test_a_sql_server_keys_rule_changes_with_its_comparison_key_and_not_with_its_width(db):
    assert_rules(
        db,
        [
            ["int", "bigint"],
            ["varchar(5) COLLATE Latin1_General_CI_AS", "nchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS"],
            ["varchar(5) COLLATE Latin1_General_CS_AS", "varchar(5) COLLATE Latin1_General_BIN2"],
            ["varchar(5) COLLATE Latin1_General_CI_AI", "varchar(5) COLLATE SQL_Latin1_General_CP1_CI_AI"],
            ["varchar(5) COLLATE Finnish_Swedish_CI_AI"],
            ["varchar(5) COLLATE Turkish_CI_AS"],
        ],
    )
