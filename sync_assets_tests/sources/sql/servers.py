"""A schema of its own on a real server, and sources that read it through one driver."""

import importlib.util
import logging
import os
import platform
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest
from sqlalchemy import make_url

from sync_assets.model.arrow import arrow_schema
from sync_assets.model.bounds import Bounds
from sync_assets.run import Run
from sync_assets.settings import TableConfig
from sync_assets.sources import opening
from sync_assets.sources.sql.drivers.odbc import connection_string, sql_server_options
from sync_assets.sources.sql.settings import SqlSourceConfig

POSTGRES = ["postgresql+psycopg", "postgresql+pyodbc"]
SQL_SERVER = ["mssql+pyodbc", "mssql+mssqlpython"]
PSYCOPG = POSTGRES[:1]
EVERYTHING = Bounds()


def through(schemes):
    return pytest.mark.parametrize("db", schemes, indirect=True)


def odbc_missing(reason):
    (pytest.fail if os.environ.get("SYNC_TEST_REQUIRE_ODBC") == "1" else pytest.skip)(reason)


def require(module):
    try:
        return importlib.import_module(module)
    except ImportError as error:
        odbc_missing(f"{module} does not load without unixODBC and its libraries: {error}")


def microsoft_driver():
    """The file of ODBC Driver 18 that mssql-python brings."""
    spec = importlib.util.find_spec("mssql_python_odbc")
    machine = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())
    system = "macos" if platform.system() == "Darwin" else "linux/debian_ubuntu"
    root = Path(next(iter(spec.submodule_search_locations))) if spec else None
    files = sorted(root.glob(f"libs/{system}/{machine}/lib/libmsodbcsql*")) if root else []
    return str(files[0]) if files else odbc_missing("mssql-python's ODBC Driver 18 is not installed")


def with_driver(url, scheme):
    url = make_url(url).set(drivername=scheme)
    if scheme == "mssql+mssqlpython":
        require("mssql_python")
    elif scheme.endswith("pyodbc"):
        installed = require("pyodbc").drivers()
        if scheme == "postgresql+pyodbc" and "PostgreSQL Unicode" not in installed:
            odbc_missing("psqlODBC is not installed (Debian: odbc-postgresql)")
        if scheme == "mssql+pyodbc" and "driver" not in url.query:
            url = url.update_query_dict({"driver": microsoft_driver()})
    return url


def source_config(url, **settings):
    text = url if isinstance(url, str) else url.render_as_string(hide_password=False)
    return SqlSourceConfig.model_validate(
        {"type": "sql", "url": text, "timezone": "UTC", "start": "2026-01-01", **settings}
    )


def open_source(url, listed_as, settings=None, **options):
    options = options if "cursor" in options else {"strategy": "snapshot", **options}
    source = source_config(url, tables={listed_as: options}, **(settings or {}))
    return opening.open_source(
        TableConfig("shop", "t", listed_as, source, source.tables[listed_as]), Run(logging.getLogger("test"))
    )


def connect(url):
    if url.drivername == "mssql+mssqlpython":
        return require("mssql_python").connect(
            connection_string(sql_server_options(url) | {"driver": None}), True
        )
    if url.drivername == "mssql+pyodbc":
        return require("pyodbc").connect(connection_string(sql_server_options(url)), autocommit=True)
    return psycopg.connect(url.set(drivername="postgresql").render_as_string(False), autocommit=True)


def read(source, bounds=EVERYTHING, part=None):
    return pa.Table.from_batches(source.read_rows(bounds, part), arrow_schema(source.describe().columns))


def ids(source, bounds=EVERYTHING, part=None):
    return sorted(read(source, bounds, part)["id"].to_pylist())


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the server never reached the expected state"
        time.sleep(0.02)


class Scratch(ExitStack):
    """In SQL given to it, `$.` stands for its schema. Names are in double quotes, which both engines take."""

    def __init__(self, url, admin):
        super().__init__()
        self.url = url
        self.mssql = url.drivername.startswith("mssql")
        self.schema = f"test_{uuid.uuid4().hex[:12]}"
        self._admin = admin
        self.run(f"CREATE SCHEMA {self.schema}")
        self.callback(self._drop)
        self.babelfish = self.mssql and "Babelfish" in self.run("SELECT @@VERSION")[0][0]

    def connect(self):
        connection = connect(self.url)
        self.callback(connection.close)
        return connection

    def pick(self, postgres, mssql):
        return mssql if self.mssql else postgres

    def run(self, *statements, on=None):
        for statement in statements:
            cursor = (on or self._admin).cursor()
            cursor.execute(statement.replace("$.", f"{self.schema}."))
            rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else None
            cursor.close()
        return rows

    def table(self, columns, *rows, name="t"):
        """`stamp` as a type is the engine's zoneless time of six digits."""
        columns = columns.replace(" stamp", self.pick(" timestamp", " datetime2(6)"))
        self.run(f"CREATE TABLE $.{name} ({columns})")
        if rows:
            self.run(f"INSERT INTO $.{name} VALUES {', '.join(f'({row})' for row in rows)}")

    def fill(self, values, count):
        """Inserts `values`, an expression of n, for each n from 1 to `count`."""
        digits = f"(VALUES {', '.join(f'({d})' for d in range(10))})"
        places = range(len(str(count)))
        number = " + ".join(f"{10**i} * d{i}.d" for i in places)
        tables = " CROSS JOIN ".join(f"{digits} AS d{i} (d)" for i in places)
        numbers = f"(SELECT 1 + {number} AS n FROM {tables}) AS numbers"
        self.run(f"INSERT INTO $.t SELECT {values} FROM {numbers} WHERE n <= {count}")

    def source(self, listed_as="$.t", settings=None, url=None, **options):
        listed_as = listed_as.replace("$", self.schema)
        return self.enter_context(open_source(url or self.url, listed_as, settings, **options))

    def user(self, password="pa;ss@}w$rd+%41{"):
        """The URL of a new PostgreSQL user who has no grant."""
        self.run(f"CREATE USER {self.schema} PASSWORD '{password}'")
        self.callback(self.run, f"DROP OWNED BY {self.schema} CASCADE", f"DROP USER {self.schema}")
        return self.url.set(username=self.schema, password=password)

    def foreign_table(self, name, columns):
        """A table through which PostgreSQL reads its own `t`."""
        url = self.url
        try:
            self.run(f"CREATE EXTENSION postgres_fdw SCHEMA {self.schema}")
        except psycopg.NotSupportedError as error:
            pytest.skip(f"this build of PostgreSQL cannot: {error}")
        self.run(
            f"CREATE SERVER {self.schema} FOREIGN DATA WRAPPER postgres_fdw "
            f"OPTIONS (host '{url.host}', port '{url.port}', dbname '{url.database}')",
            f"CREATE USER MAPPING FOR CURRENT_USER SERVER {self.schema} "
            f"OPTIONS (user '{url.username}', password '{url.password}')",
            f"CREATE FOREIGN TABLE $.{name} ({columns}) SERVER {self.schema} OPTIONS (table_name 't')",
        )

    def needs_sql_server(self, what):
        if self.babelfish:
            pytest.skip(f"Babelfish has no {what}")

    def _drop(self):
        if not self.mssql:
            self.run(f"DROP SCHEMA {self.schema} CASCADE")
            return
        mine = f"WHERE schema_id = SCHEMA_ID('{self.schema}')"
        for kind, catalog in (("VIEW", "views"), ("TABLE", "tables"), ("TYPE", "types")):
            for (name,) in self.run(f"SELECT name FROM sys.{catalog} {mine}"):
                self.run(f'DROP {kind} $."{name}"')
        self.run(f"DROP SCHEMA {self.schema}")
