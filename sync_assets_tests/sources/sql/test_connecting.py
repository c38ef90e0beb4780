import os
import subprocess
import sys
import traceback

import psycopg
import pytest
from pysqlbridge.certificate import self_signed

from sync_assets.errors import ConfigError, SyncError, TransientError
from sync_assets.sources.sql.diagnose import diagnose_source
from sync_assets_tests.sources.sql.servers import (
    POSTGRES,
    eventually,
    ids,
    open_source,
    read,
    require,
    source_config,
    through,
)


def problems(findings):
    return {f.detail: f.fix for f in findings if f.fix}


@through(POSTGRES)
def test_a_password_may_hold_any_character(db):
    db.table("id int", "1")
    url = db.user()
    db.run(f"GRANT pg_read_all_data TO {db.schema}")
    assert ids(db.source(url=url)) == [1]


@through(POSTGRES)
def test_rows_of_every_size_arrive_over_tls(db, postgres_server):
    certificate, pem = self_signed(), postgres_server.directory / "server.pem"
    pem.write_bytes(certificate.cert_pem + certificate.key_pem)
    pem.chmod(0o600)
    os.chown(pem, postgres_server.directory.stat().st_uid, -1)
    db.run(*(f"ALTER SYSTEM SET ssl_{part}_file = '{pem}'" for part in ("cert", "key")))
    try:
        db.run("ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
    except psycopg.errors.InvalidParameterValue:
        pytest.skip("this build of PostgreSQL has no TLS")
    db.callback(db.run, "ALTER SYSTEM RESET ssl", "SELECT pg_reload_conf()")
    eventually(lambda: db.run("SHOW ssl") == [("on",)])
    db.run("CREATE VIEW $.t AS SELECT repeat('x', n * 307) AS v FROM generate_series(1, 200) AS n")
    source = db.source(url=db.url.update_query_dict({"sslmode": "require"}))
    assert read(source)["v"].to_pylist() == ["x" * n * 307 for n in range(1, 201)]
    sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'sync-assets'"
    assert db.run(f"SELECT ssl FROM {sessions}") == [(True,)]


def test_a_wrong_password_is_not_retried_and_never_shown(db):
    password = "wrong" + ";@}$"
    with pytest.raises(SyncError, match="Check the user and the password") as caught:
        db.source(url=db.url.set(password=password)).describe()
    assert not isinstance(caught.value, TransientError)
    assert password not in "".join(traceback.format_exception(caught.value))


def test_a_missing_database_is_not_retried(db):
    with pytest.raises(SyncError, match="Check the database's name") as caught:
        db.source(url=db.url.set(database="absent")).describe()
    assert not isinstance(caught.value, TransientError)


def test_a_server_that_is_down_is_a_passing_fault(db, free_port):
    url = db.url.set(host="127.0.0.1", port=free_port)
    with pytest.raises(TransientError):
        db.source(url=url, settings={"connect_timeout": "1s"}).describe()
    driver, connection = diagnose_source("shop", source_config(url, connect_timeout="1s"))
    assert (driver.fix, connection.subject, connection.fatal) == (None, "shop connection", True)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mssql+pymssql://u:unused-secret@127.0.0.1/d", "starts with mssql\\+pyodbc://"),
        ("Server=x;PWD=secret", "starts with"),
        ("postgresql://u:unused-secret@127.0.0.1:port/d", "not a URL"),
    ],
)
def test_a_url_of_another_kind_is_refused_without_being_shown(url, message):
    with pytest.raises(ConfigError, match=message) as caught:
        open_source(url, "t").describe()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("scheme", "module", "remedy"),
    [("mssql+pyodbc", "pyodbc", "unixODBC"), ("mssql+mssqlpython", "mssql_python", "sync-assets[mssql]")],
)
def test_a_missing_driver_says_what_to_install(monkeypatch, scheme, module, remedy):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"sync_assets.sources.sql.drivers.{module}", raising=False)
    [finding] = diagnose_source("shop", source_config(f"{scheme}://u:unused-secret@127.0.0.1/d"))
    assert finding.fatal
    assert remedy in finding.fix


def test_a_missing_odbc_driver_says_what_to_install():
    require("pyodbc")
    with pytest.raises(SyncError, match="msodbcsql18") as caught:
        open_source("mssql+pyodbc://u:unused-secret@127.0.0.1/d?driver=Absent", "t").describe()
    assert not isinstance(caught.value, TransientError)


def test_importing_the_source_loads_no_driver():
    code = "import sys, sync_assets.sources.sql; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"pyodbc", "psycopg", "mssql_python", "sqlalchemy", "dagster"}.isdisjoint(loaded.split())


def test_doctor_finds_a_healthy_source_healthy(db):
    db.table("id int PRIMARY KEY, changed stamp NOT NULL")
    db.run("CREATE INDEX by_change ON $.t (changed)")
    assert problems(db.source(cursor="changed").diagnose()) == {}
    findings = diagnose_source("shop", source_config(db.url))
    checks = ["driver", "connection", "isolation", "open transactions"]
    assert [(f.subject, f.fatal) for f in findings] == [(f"shop {check}", False) for check in checks]


def test_doctor_finds_a_cursor_with_nulls_and_no_index(db):
    db.table("id int PRIMARY KEY, changed stamp", "1, NULL")
    (no_index, create_index), (nulls, _) = problems(db.source(cursor="changed").diagnose()).items()
    assert "no index" in no_index
    db.run(create_index)
    assert list(problems(db.source(cursor="changed").diagnose())) == [nulls]
    assert "NULL in 1 of the rows" in nulls


def test_doctor_reports_a_missing_table_as_a_finding(db):
    [finding] = db.source().diagnose()
    assert finding.fatal
    assert "no table or view" in finding.detail


@through(POSTGRES)
def test_doctor_prints_a_grant_that_works_and_notices_row_security(db):
    db.table("id int", "1")
    source = db.source(url=db.user())
    [finding] = source.diagnose()
    assert finding.fatal
    db.run(finding.fix)
    assert ids(source) == [1]
    db.run("ALTER TABLE $.t ENABLE ROW LEVEL SECURITY")
    assert [f.subject for f in source.diagnose() if f.fix] == ["shop.t row security"]
