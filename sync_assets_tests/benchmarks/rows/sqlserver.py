"""SQL Server's wire protocol to parquet on S3, from the server that SYNC_TEST_MSSQL_URL names."""

import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import URL

from sync_assets.sources.sql.drivers.odbc import connection_string, sql_server_options
from sync_assets_tests.benchmarks.bed import HERE, T0, Bed
from sync_assets_tests.benchmarks.orders import Fingerprint, land, land_with_dlt
from sync_assets_tests.benchmarks.report import Cost, fastest, figure, heading, note
from sync_assets_tests.sources.sql.servers import with_driver

_DIGIT = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"
_CREATE = """CREATE TABLE {table} (
    id bigint PRIMARY KEY, customer int, quantity smallint, amount decimal(12, 2), weight float, paid bit,
    status nvarchar(10), reference varchar(36), email nvarchar(60), note nvarchar(200), ordered_on date,
    stamp datetime2(6) NOT NULL
)"""
_FILL = """INSERT INTO {table} SELECT
    n, n * 7919 % 100003, n % 50, CAST(n * 104729 % 10000019 AS decimal(12, 2)) / 100,
    CAST(n % 9973 AS float) / 64, CASE WHEN n % 3 = 0 THEN 1 ELSE 0 END,
    CASE n % 4 WHEN 0 THEN N'new' WHEN 1 THEN N'packed' WHEN 2 THEN N'shipped' ELSE N'returned' END,
    CAST(NEWID() AS varchar(36)), CONCAT(N'customer', n % 100003, N'@example.com'),
    CASE WHEN n % 5 > 0 THEN CONCAT(N'Leave at door ', n % 997, N', "Zoe"') END,
    DATEADD(day, CAST(n % 2000 AS int), CAST('2020-01-01' AS date)),
    DATEADD(second, CAST(-n AS int), CAST('{day}' AS datetime2(6)))
FROM (SELECT CAST(1 + {number} AS bigint) AS n FROM {digits}) numbers WHERE n <= {rows}"""
_FINGERPRINT = """SELECT COUNT(*), SUM(id), SUM(CAST(customer AS bigint)), SUM(CAST(quantity AS bigint)),
    SUM(amount), SUM(weight), SUM(CAST(paid AS int)), SUM(LEN(status)), SUM(LEN(reference)), SUM(LEN(email)),
    SUM(LEN(note)), MAX(ordered_on), MAX(stamp) FROM {table}"""


def run(bed: Bed) -> None:
    rows = bed.scaled(5_000_000)
    heading(f"{rows:,} rows, SQL Server's wire protocol to parquet on S3")
    given = os.environ.get("SYNC_TEST_MSSQL_URL", "")
    if not given.startswith("mssql+pyodbc://"):
        note("Skipped: set SYNC_TEST_MSSQL_URL to the mssql+pyodbc:// URL of a scratch database.")
        return
    url = with_driver(given, "mssql+pyodbc")
    with _orders(url, rows) as table:
        contenders = {
            "mssql-python's Arrow reader, discarding": lambda: _bare(bed, url, table, "nothing"),
            "sync-assets, mssql-python": lambda: _ours(bed, url, table, "mssqlpython"),
            "the reader, encoding parquet": lambda: _bare(bed, url, table, "parquet"),
        }
        turns = [[contender() for contender in contenders.values()] for _ in range(bed.runs)]
    bare, ours, encoding = map(fastest, contenders, map(list, zip(*turns, strict=True)))
    with _orders(url, 10) as table:
        start = bed.best("sync-assets, 10 rows", lambda: _ours(bed, url, table, "mssqlpython"))
    figure("CPU over the bare reader's", ours.cpu / bare.cpu, "x", most=1.3)
    figure("the same for starting up and encoding alone", (start.cpu + encoding.cpu) / bare.cpu, "x")

    rows = bed.scaled(1_000_000)
    heading(f"{rows:,} rows, likewise")
    with _orders(url, rows) as table:
        arrow = fastest("sync-assets, mssql-python", [_ours(bed, url, table, "mssqlpython")])
        odbc = fastest("sync-assets, pyodbc", [_ours(bed, url, table, "pyodbc")])
        peer = fastest(
            "dlt, pyarrow on pyodbc",
            [land_with_dlt(bed, url.render_as_string(hide_password=False), *table, "pyarrow")],
        )
    figure("dlt's CPU over ours with mssql-python", peer.cpu / arrow.cpu, "x", least=4)
    figure("speed over dlt, both on pyodbc", peer.wall / odbc.wall, "x", least=1)


def _bare(bed: Bed, url: URL, table: tuple[str, Fingerprint], output: str) -> Cost:
    name, (rows, *_) = table
    connection = connection_string(sql_server_options(url) | {"driver": None})
    script = HERE / "peers" / "bare_mssql.py"
    return bed.timed(
        [sys.executable, script, output, name, str(rows)],
        {"MSSQL_CONNECTION": connection},
    )


def _ours(bed: Bed, url: URL, table: tuple[str, Fingerprint], driver: str) -> Cost:
    bed.env["MSSQL_URL"] = url.set(drivername=f"mssql+{driver}").render_as_string(hide_password=False)
    # Up to an earlier hour, the query would compare each stamp, which halves Babelfish's speed.
    return land(bed, *table, {}, hour=None, url="${MSSQL_URL}")


@contextmanager
def _orders(url: URL, rows: int) -> Iterator[tuple[str, Fingerprint]]:
    import pyodbc

    table, places = f"dbo.bench_{uuid.uuid4().hex[:8]}", range(len(str(rows - 1)))
    fill = _FILL.format(
        table=table,
        day=T0.date(),
        number=" + ".join(f"{10**place} * d{place}.d" for place in places),
        digits=", ".join(f"{_DIGIT} d{place}(d)" for place in places),
        rows=rows,
    )
    with closing(pyodbc.connect(connection_string(sql_server_options(url)), autocommit=True)) as server:
        server.execute(_CREATE.format(table=table))
        try:
            server.execute(fill)
            yield table, tuple(server.execute(_FINGERPRINT.format(table=table)).fetchall()[0])
        finally:
            server.execute(f"DROP TABLE {table}")
