import os
from contextlib import ExitStack, closing
from functools import cache

import pytest
from pysqlbridge.certificate import self_signed
from pysqlbridge.logins import Login, LoginStore
from pysqlbridge.server import start_background
from sqlalchemy import URL

from sync_assets.local.postgres import Postgres
from sync_assets_tests.sources.sql.scripted import Script
from sync_assets_tests.sources.sql.servers import POSTGRES, SQL_SERVER, Scratch, connect, with_driver

PASSWORD = " wi;re@}$ "


@pytest.fixture(scope="session")
def postgres_server():
    """A server apart from the local stack's, so that no other test's transaction shows in its clock."""
    server = Postgres(settings={"max_prepared_transactions": "2", "autovacuum": "off"}).start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def admin():
    """One connection for each URL, to make and drop tables with."""
    with ExitStack() as connections:
        yield cache(lambda url: connections.enter_context(closing(connect(url))))


@pytest.fixture(params=POSTGRES + SQL_SERVER)
def db(request, admin):
    if request.param in POSTGRES:
        url = request.getfixturevalue("postgres_server").url
    elif not (url := os.environ.get("SYNC_TEST_MSSQL_URL")):
        pytest.skip("SYNC_TEST_MSSQL_URL names no SQL Server")
    url = with_driver(url, request.param)
    with Scratch(url, admin(url)) as scratch:
        yield scratch


@pytest.fixture(scope="session")
def tds_server():
    server, _ = start_background(
        certificate=self_signed(), logins=LoginStore([Login("sync", PASSWORD, False)])
    )
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(params=SQL_SERVER)
def wire(request, tds_server):
    options = {"TrustServerCertificate": "yes"}
    url = URL.create("mssql", "sync", PASSWORD, *tds_server.address, tds_server.database, options)
    tds_server.query_handler = Script(with_driver(url, request.param))
    return tds_server.query_handler
