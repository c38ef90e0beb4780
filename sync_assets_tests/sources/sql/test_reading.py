import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sync_assets.errors import SyncError, TransientError
from sync_assets.model.arrow import BATCH_BYTES
from sync_assets.model.bounds import Bounds
from sync_assets_tests.sources.sql.servers import POSTGRES, eventually, ids, read, through

MEGABYTE = 2**20


def wide_table(db, narrow, wide):
    db.table(f"id int PRIMARY KEY, v {db.pick('text', 'varchar(max)')}")
    repeat = db.pick("repeat('x'", "REPLICATE(CAST('x' AS varchar(max))")
    db.fill(f"n, {repeat}, CASE WHEN n > {narrow} THEN {MEGABYTE} ELSE 1 END)", narrow + wide)


def ours(db, condition="true"):
    """The process ids of the source's sessions on PostgreSQL."""
    return db.run(f"SELECT pid FROM pg_stat_activity WHERE application_name = 'sync-assets' AND {condition}")


def block_table(db):
    """Holds a lock that no isolation level reads past, and gives a test of whether a read waits on it."""
    db.needs_sql_server("way to interrupt a statement")
    db.run("BEGIN TRANSACTION", "ALTER TABLE $.t ADD later int", on=db.connect())
    if not db.mssql:
        return lambda: bool(ours(db, "wait_event_type = 'Lock'"))
    return lambda: bool(db.run("SELECT 1 FROM sys.dm_tran_locks WHERE request_status = 'WAIT'"))


def test_batches_stay_bounded_and_values_whole_when_rows_suddenly_get_wide(db):
    wide_table(db, narrow=5_000, wide=80)
    before, held, sizes, lengths = pa.total_allocated_bytes(), [], [], []
    for batch in db.source().read_rows(Bounds()):
        held.append(pa.total_allocated_bytes() - before)
        sizes.append(batch.nbytes)
        lengths += pc.binary_length(batch["v"]).to_pylist()
    assert sorted(lengths) == [1] * 5_000 + [MEGABYTE] * 80
    assert max(sizes) <= BATCH_BYTES
    assert max(held) < 40 * MEGABYTE


def test_a_row_larger_than_a_batch_arrives_whole(db):
    db.table(f"v {db.pick('bytea', 'varbinary(max)')}")
    size = BATCH_BYTES + 1
    value = db.pick(
        f"repeat('x', {size})::bytea", f"CAST(REPLICATE(CAST('x' AS varchar(max)), {size}) AS varbinary(max))"
    )
    db.run(f"INSERT INTO $.t VALUES ({value})")
    assert read(db.source())["v"].to_pylist() == [b"x" * size]


def test_a_read_sees_one_moment_and_the_next_read_sees_what_committed_meanwhile(db):
    if db.mssql and db.run("SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()") != [
        (1,)
    ]:
        pytest.skip("the database does not allow snapshot isolation")
    wide_table(db, narrow=0, wide=40)
    source = db.source()
    reading = source.read_rows(Bounds())
    seen = next(reading)["id"].to_pylist()
    db.run("UPDATE $.t SET id = 41 WHERE id = 1", "INSERT INTO $.t VALUES (42, '')")
    assert sorted(seen + [i for batch in reading for i in batch["id"].to_pylist()]) == list(range(1, 41))
    assert ids(db.source(columns="id")) == list(range(2, 43))


def test_an_uncommitted_row_is_never_read(db):
    db.table("id int PRIMARY KEY", "1")
    db.run("BEGIN TRANSACTION", "INSERT INTO $.t VALUES (2)", on=db.connect())
    try:
        assert ids(db.source(settings={"query_timeout": "2s"})) == [1]
    except TransientError:
        assert db.mssql, "only a SQL Server without row versions makes a reader wait"


def test_slices_are_read_side_by_side_from_one_object(db):
    db.table("id int PRIMARY KEY")
    db.fill("n", 999)
    source, together = db.source(slices=4), threading.Barrier(4)

    def one(part):
        together.wait()
        return ids(source, part=part)

    with ThreadPoolExecutor(4) as pool:
        assert [i for some in pool.map(one, source.slices_within(Bounds())) for i in some] == list(
            range(1, 1_000)
        )


def test_cancel_ends_every_waiting_query_on_the_server(db):
    db.table("id int PRIMARY KEY", "1")
    source = db.source()
    source.describe()
    pool = db.enter_context(ThreadPoolExecutor(2))
    is_waiting = block_table(db)
    reads = [pool.submit(read, source) for _ in range(2)]
    eventually(is_waiting)
    source.cancel()
    for future in reads:
        with pytest.raises(SyncError, match="cancelled") as caught:
            future.result()
        assert not isinstance(caught.value, TransientError)
    eventually(lambda: not is_waiting())


def test_a_read_that_is_cancelled_between_batches_fails_rather_than_ends(db):
    wide_table(db, narrow=0, wide=40)
    source = db.source()
    reading = source.read_rows(Bounds())
    next(reading)
    source.cancel()
    with pytest.raises(SyncError, match="cancelled"):
        list(reading)


def test_a_silent_server_is_a_passing_fault_and_its_query_ends(db):
    db.table("id int PRIMARY KEY", "1")
    source = db.source(settings={"query_timeout": "1s"})
    is_waiting = block_table(db)
    with pytest.raises(TransientError, match="query_timeout"):
        read(source)
    eventually(lambda: not is_waiting())


@through(POSTGRES)
def test_the_timeout_does_not_bound_a_read_that_keeps_delivering(db):
    db.run(
        "CREATE VIEW $.t AS SELECT repeat('x', 9000) AS v, pg_sleep(0.002)::text FROM generate_series(1, 500)"
    )
    assert read(db.source(settings={"query_timeout": "1s"})).num_rows == 500


@through(POSTGRES)
def test_closing_a_read_ends_its_query_and_leaving_the_source_ends_every_session(db):
    wide_table(db, narrow=0, wide=40)
    with db.source() as source:
        reading = source.read_rows(Bounds())
        next(reading)
        assert ours(db, "state <> 'idle'")
        reading.close()
        eventually(lambda: not ours(db, "state <> 'idle'"))
        source.clock()
        assert ours(db)
    eventually(lambda: not ours(db))


@through(POSTGRES)
def test_a_lost_connection_is_a_passing_fault_and_the_source_reads_again(db):
    wide_table(db, narrow=0, wide=40)
    source = db.source()
    reading = source.read_rows(Bounds())
    next(reading)
    db.run(*(f"SELECT pg_terminate_backend({pid}, 10000)" for (pid,) in ours(db)))
    with pytest.raises(TransientError):
        list(reading)
    assert len(ids(source)) == 40


@through(POSTGRES)
def test_an_error_after_the_first_rows_fails_the_read(db):
    db.run("CREATE VIEW $.t AS SELECT 1 / (9000 - n) AS v FROM generate_series(1, 9000) AS n")
    with pytest.raises(SyncError, match="division by zero"):
        read(db.source())


@through(POSTGRES)
def test_a_read_cannot_write(db):
    db.table("id serial", "1")
    with pytest.raises(SyncError, match="read-only transaction"):
        read(db.source(where=f"nextval('{db.schema}.t_id_seq') > 0"))
