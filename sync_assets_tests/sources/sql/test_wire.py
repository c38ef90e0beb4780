"""Microsoft's ODBC Driver 18 over TLS, against a TDS server whose answers are scripted.

It pins what the drivers do to the bytes that SQL Server sends, and what we make of its errors and its
transaction views. It cannot show that SQL Server takes our T-SQL.
"""

import select
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from pysqlbridge.tds.result import Column, ColumnType, Integer, NVarChar, QueryError, QueryResult

from sync_assets.errors import SyncError, TransientError
from sync_assets.model.arrow import text_array
from sync_assets.model.bounds import Bounds
from sync_assets.sources.sql.diagnose import diagnose_source
from sync_assets_tests.sources.sql.scripted import result
from sync_assets_tests.sources.sql.servers import open_source, read, source_config

NULL_MAX = b"\xff" * 8


@dataclass(frozen=True)
class Packed(ColumnType):
    """A type that pysqlbridge lacks: its TYPE_INFO, and values as they go on the wire."""

    info: bytes
    length_bytes: int = 1

    def type_info(self):
        return self.info

    def encode(self, value):
        if self.length_bytes == 8:
            chunk = struct.pack("<I", len(value or b"")) + value if value else b""
            return NULL_MAX if value is None else struct.pack("<Q", len(value)) + chunk + bytes(4)
        if value is None:
            return b"\xff\xff" if self.length_bytes == 2 else b"\0"
        return len(value).to_bytes(self.length_bytes, "little") + value


def read_table(wire, bounds=None, **options):
    with open_source(wire.url, "dbo.T", **options) as source:
        return read(source, bounds or Bounds())


@pytest.mark.parametrize("size", [40, -1])
@pytest.mark.parametrize("nuls", [[], ["\0", "a\0b\0"]])
def test_lone_surrogates_nuls_and_byte_order_marks_arrive_as_they_are(wire, size, nuls):
    values = ["\ufeffa", "a\ud83d", "\udc00b", None, "", "😀", "\ufffd", "\ufffe", "Āa", *nuls]
    values += ["é" * 70_000] if size < 0 else []

    def rows(sql):
        if "AS varbinary" not in sql:
            kind = NVarChar(20 if size > 0 else None)
            # pysqlbridge leaves out the terminator of an empty MAX value.
            kind = kind if size > 0 else Packed(kind.type_info(), 8)
        else:
            kind = Packed(b"\xa5" + struct.pack("<h", size), 2 if size > 0 else 8)
        packed = [
            v if v is None or isinstance(kind, NVarChar) else v.encode("utf-16-le", "surrogatepass")
            for v in values
        ]
        return QueryResult([Column("id", Integer(4)), Column("v", kind)], list(enumerate(packed)))

    wire.table([("id", "int", 4, 0), ("v", "nvarchar", size, 0)], rows)
    arrived = read_table(wire)["v"].combine_chunks()
    assert arrived.view(pa.binary()).to_pylist() == text_array(values).view(pa.binary()).to_pylist()


def test_a_seventh_digit_is_dropped_and_never_rounded(wire):
    last_tick, last_day = (864_000_000_000 - 1).to_bytes(5, "little"), (3_652_058).to_bytes(3, "little")
    kinds = [Integer(1), Packed(b"\x2a\x07"), Packed(b"\x29\x07"), Packed(b"\x2a\x07")]
    rows = [(255, last_tick + last_day, last_tick, last_tick + bytes(3)), (0, None, None, None)]
    wire.table(
        [
            ("id", "tinyint", 1, 0),
            ("d", "datetime2", 8, 7),
            ("t", "time", 5, 7),
            ("z", "datetimeoffset", 10, 7),
        ],
        QueryResult([Column(f"c{i}", kind) for i, kind in enumerate(kinds)], rows),
    )
    table = read_table(wire)
    assert table.schema.types == [pa.int16(), pa.timestamp("us"), pa.string(), pa.timestamp("us", "UTC")]
    assert table.to_pydict() == {
        "id": [255, 0],
        "d": [datetime.max, None],
        "t": ["23:59:59.999999", None],
        "z": [datetime(1, 1, 1, 23, 59, 59, 999_999, UTC), None],
    }


def test_a_key_with_a_seventh_digit_gets_a_comparison_key(wire):
    wire.table([("at", "datetime2", 8, 7)], result())
    with open_source(wire.url, "dbo.T") as source:
        assert source.describe().match == ("_key_1",)
        assert "CAST([at] AS varchar(27)) + '|'" in source.sql(Bounds())


def test_bounds_travel_as_parameters_and_are_cast_to_the_cursors_type(wire):
    wire.table(
        [("id", "int", 4, 0), ("At", "datetime", 8, 3)], QueryResult([Column("id", Integer(4))] * 2, [])
    )
    read_table(wire, Bounds(low=datetime(2026, 1, 2), high=datetime(2026, 1, 3)), cursor="at")
    [(sql, values, session)] = [heard for heard in wire.heard if "FROM [dbo].[T]" in heard[0]]
    assert "[At] >= CAST(@P1 AS datetime) AND [At] < CAST(@P2 AS datetime)" in sql
    assert values == ["2026-01-02T00:00:00", "2026-01-03T00:00:00"]
    assert session["app"] == ("sync-assets" if "pyodbc" in wire.url.drivername else "MSSQL-Python")


@pytest.mark.parametrize(
    ("state", "level"),
    [({}, "SNAPSHOT"), ({"snapshots": 0}, "READ COMMITTED"), ({"in_memory": 1}, "READ COMMITTED")],
)
def test_snapshot_isolation_is_used_where_the_database_allows(wire, state, level):
    wire.table([("id", "int", 4, 0)], result((1,)), **state)
    assert read_table(wire).num_rows == 1
    last = [sql for sql, *_ in wire.heard if "ISOLATION LEVEL" in sql][-1]
    assert f"ISOLATION LEVEL {level}" in last


@pytest.mark.parametrize(
    ("number", "message", "passes"),
    [
        (1205, "Transaction (Process ID 51) was deadlocked on lock resources with another process.", True),
        (3961, "Snapshot isolation transaction failed in database 'shop' because of a DDL statement.", True),
        (601, "Could not continue scan with NOLOCK due to data movement.", True),
        (40501, "The service is currently busy. Retry the request after 10 seconds.", True),
        (10928, "Resource ID : 1. The request limit for the database is 30 and has been reached.", True),
        (3952, "Snapshot isolation transaction failed because snapshot isolation is not allowed.", False),
        (229, "The SELECT permission was denied on the object 'timeout'.", False),
        (207, "Invalid column name 'deadlock_timeout'.", False),
        (245, "Conversion failed when converting the varchar value 'timed out' to data type int.", False),
        (4104, 'The multi-part identifier "a.timeout" could not be bound.', False),
    ],
)
def test_only_faults_that_pass_are_transient(wire, number, message, passes):
    wire.table([("id", "int", 4, 0)], QueryError(message, number=number))
    with pytest.raises(SyncError) as caught:
        read_table(wire)
    assert isinstance(caught.value, TransientError) == passes
    assert message.rstrip(".") in str(caught.value)


def test_an_error_after_the_first_rows_fails_the_read(wire):
    class CutShort(QueryResult):
        def encode(self, *arguments, **options):
            rows = result(*[(n,) for n in range(20_000)]).encode(*arguments, **options)
            failure = QueryResult([], [], error=QueryError("Divide by zero error encountered.", number=8134))
            done_token_bytes = 13
            return rows[:-done_token_bytes] + failure.encode(*arguments, **options)

    wire.table([("id", "int", 4, 0)], CutShort([], []))
    with pytest.raises(SyncError, match="Divide by zero"):
        read_table(wire)


@pytest.fixture
def stalled(wire, tds_server, monkeypatch):
    """The read gets no answer until the client speaks again, which in TDS can only be to cancel."""
    here, serve = threading.local(), tds_server.finish_request
    waiting, interrupted = threading.Event(), threading.Event()

    def serve_and_remember(connection, address):
        here.connection = connection
        serve(connection, address)

    def stall(_):
        waiting.set()
        if select.select([here.connection], [], [], 30)[0]:
            interrupted.set()
        return result((1,))

    monkeypatch.setattr(tds_server, "finish_request", serve_and_remember)
    wire.table([("id", "int", 4, 0)], stall)
    return waiting, interrupted


def test_cancel_reaches_a_server_that_has_not_answered_yet(wire, stalled):
    waiting, interrupted = stalled
    with open_source(wire.url, "dbo.T") as source, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read, source)
        assert waiting.wait(30)
        source.cancel()
        with pytest.raises(SyncError, match="cancelled"):
            reading.result()
    assert interrupted.is_set()


def test_a_silent_server_is_a_passing_fault_and_is_told_to_stop(wire, stalled):
    with pytest.raises(TransientError, match="query_timeout"):
        read_table(wire, settings={"query_timeout": "1s"})
    assert stalled[1].is_set()


def test_a_wrong_password_and_an_unknown_certificate_are_not_retried(wire):
    for url, remedy in (
        (wire.url.set(password="not-the-password"), "Check the user and the password"),
        (wire.url.difference_update_query(["TrustServerCertificate"]), "TrustServerCertificate=yes"),
    ):
        with pytest.raises(SyncError, match=remedy) as caught:
            open_source(url, "dbo.T").describe()
        assert not isinstance(caught.value, TransientError)


def test_a_transaction_begun_in_the_repeated_hour_counts_from_the_earlier_one(wire):
    wire.clock(result(("2026-11-01T01:30:00", "user_transaction", 51, "erp", "Orders")))
    with open_source(wire.url, "dbo.T", {"server_timezone": "America/Chicago"}) as source:
        clock = source.clock()
    assert (clock.now, clock.utc_offset) == (
        datetime(2026, 11, 1, 7, 45, 0, 123456, UTC),
        timedelta(hours=-6),
    )
    assert clock.oldest_open.started_at == datetime(2026, 11, 1, 6, 30, tzinfo=UTC)
    assert clock.oldest_open.description.startswith("session 51, login erp, program Orders")
    assert clock.best_effort is None


DENIED = QueryError(
    "VIEW SERVER STATE permission was denied on object 'server', database 'master'.", number=300
)


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"oldest": DENIED}, "GRANT VIEW SERVER STATE TO [sync]"),
        ({"oldest": DENIED, "edition": 5}, "GRANT VIEW DATABASE STATE TO [sync]"),
        ({"oldest": result(), "updateability": "READ_ONLY"}, "replica"),
    ],
)
def test_without_the_grant_or_on_a_replica_the_clock_is_best_effort(wire, state, reason):
    wire.clock(**state)
    with open_source(wire.url, "dbo.T") as source:
        assert reason in source.clock().best_effort


def test_doctor_asks_for_snapshot_isolation(wire):
    wire.clock(result())
    wire.answers["ProductVersion"] = result(("16.0", "Shop", "sync"))
    fixes = [f.fix for f in diagnose_source("shop", source_config(wire.url)) if f.fix]
    assert fixes == ["ALTER DATABASE [Shop] SET ALLOW_SNAPSHOT_ISOLATION ON;"]
