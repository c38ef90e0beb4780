"""The warehouse suite. It runs on both executors, and on a real Redshift if the environment names one."""

import json
from decimal import Decimal

import pytest

from sync_assets.errors import SyncError, TransientError
from sync_assets.sources.sql.source import SqlSource
from sync_assets.sync.publish import publish
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.sql import literal
from sync_assets_tests.world import local


@pytest.fixture
def world(any_warehouse):
    return any_warehouse


def spy(monkeypatch, world):
    """Every statement that the world's executor is given from now on."""
    seen, warehouse = [], world.connections.warehouse
    query, transaction = warehouse.query, warehouse.transaction
    monkeypatch.setattr(warehouse, "query", lambda sql: seen.append(sql) or query(sql))
    monkeypatch.setattr(warehouse, "transaction", lambda batch: seen.extend(batch) or transaction(batch))
    return seen


def test_a_merge_replaces_by_key_and_counts(world):
    world.put(1, "stays", 1)
    world.put(2, "old", 1)
    first = world.sync(10)
    world.put(2, None, 11)
    world.put(3, "it's 100% \\ é", 11)
    second = world.sync(20)

    assert world.items() == {1: "stays", 2: None, 3: "it's 100% \\ é"}
    assert [(p.inserted, p.updated) for p in (first, second)] == [(2, 0), (1, 1)]
    assert world.ledger() == [(1, "published"), (2, "published")]
    assert world.leftovers() == []


def test_an_empty_delta_writes_its_ledger_row_and_position_and_nothing_else(world, monkeypatch):
    world.put(1, "a", 1)
    world.sync(10)
    seen = spy(monkeypatch, world)

    world.sync(20)

    writes = [sql.split(" (")[0] for sql in seen if not sql.startswith("SELECT")]
    position, ledger = f'"{world.name}"."_sync_position_items"', f'"{world.name}"."_sync_ledger"'
    assert writes == [
        f"LOCK {position}",
        f"INSERT INTO {ledger}",
        f"DELETE FROM {position}",
        f"INSERT INTO {position}",
    ]


def test_a_backlog_loads_with_one_copy_and_the_highest_entry_wins(world, monkeypatch):
    world.sync(10)
    for minute in (11, 21, 31):
        world.put(1, f"at {minute}", minute)
        world.put(minute, "own", minute)
        last = world.extract(minute + 9)
    seen = spy(monkeypatch, world)

    publication = publish(*world.parts(), last)

    assert world.items() == {1: "at 31", 11: "own", 21: "own", 31: "own"}
    assert (publication.entries, publication.inserted) == (range(2, 5), 4)
    assert sum(sql.startswith("COPY") for sql in seen) == 1


def test_a_later_entry_wins_even_with_an_older_stamp(world):
    world.sync(10)
    world.put(1, "first", 19)
    world.extract(20)
    world.put(1, "second", 12)
    world.sync(20, since=10)
    assert world.items() == {1: "second"}


def test_a_bad_statement_at_the_end_leaves_everything_untouched(world, monkeypatch):
    world.put(1, "old", 1)
    world.sync(10)
    world.put(1, "new", 11)
    warehouse = world.connections.warehouse
    transaction = warehouse.transaction
    monkeypatch.setattr(
        warehouse, "transaction", lambda batch: transaction([*batch, "SELECT * FROM no_such"])
    )

    with pytest.raises(SyncError, match="no_such"):
        world.sync(20)

    assert (world.items(), world.ledger(), world.leftovers()) == ({1: "old"}, [(1, "published")], [])


def test_a_failed_first_load_leaves_no_target(world, monkeypatch):
    warehouse = world.connections.warehouse
    transaction = warehouse.transaction
    monkeypatch.setattr(
        warehouse, "transaction", lambda batch: transaction([*batch, "SELECT * FROM no_such"])
    )
    with pytest.raises(SyncError, match="no_such"):
        world.sync(10)
    with pytest.raises(SyncError, match='items" does not exist'):
        world.items()
    assert world.leftovers() == []


def test_a_lost_reply_to_commit_publishes_once(world, monkeypatch):
    world.put(1, "a", 1)
    warehouse = world.connections.warehouse
    transaction = warehouse.transaction

    def commit_and_vanish(batch):
        transaction(batch)
        warehouse.close()
        raise TransientError("connection lost")

    monkeypatch.setattr(warehouse, "transaction", commit_and_vanish)

    assert world.sync(10).position == 1
    assert (world.items(), world.ledger(), world.leftovers()) == ({1: "a"}, [(1, "published")], [])


def test_a_refusal_that_cannot_be_told_from_a_lost_race_is_retried(world, monkeypatch):
    def lost(sql):
        raise TransientError("connection lost")

    def abort_and_vanish(batch):
        monkeypatch.setattr(world.connections.warehouse, "query", lost)
        raise SyncError("division by zero")

    monkeypatch.setattr(world.connections.warehouse, "transaction", abort_and_vanish)
    with pytest.raises(TransientError):
        world.sync(10)


def test_what_a_killed_attempt_left_is_swept_by_the_next(world):
    world.sync(10)
    parts = world.parts()
    attempt = f"load_{'0' * 32}"
    world.query(f"CREATE TABLE @{parts.target.names.work_prefix}{attempt}_0 (n INTEGER)")
    parts.log.staging.put(f"{attempt}/0.manifest", b"{}")
    assert len(world.leftovers()) == 2

    world.sync(20)

    assert world.leftovers() == []


def test_a_full_run_gets_past_an_entry_that_cannot_load(world):
    world.sync(10)
    world.put(1, "a", 11)
    entry = world.extract(20)
    log = world.log()
    [part] = log.manifest(entry).files
    log.files(entry).delete([part.name])
    with pytest.raises(SyncError, match=f"{part.name} of entry 2 is missing"):
        world.sync(30)

    world.sync(40, full=True)

    assert world.items() == {1: "a"}
    assert world.ledger() == [(1, "published"), (2, "superseded"), (3, "superseded"), (4, "published")]


def test_a_part_of_another_extraction_fails_the_lineage_check(world):
    world.put(1, "a", 1)
    first = world.extract(10)
    world.put(1, "b", 11)
    second = world.extract(20)
    log = world.log()
    manifest = log.manifest(second)
    stolen = log.read(log.manifest(first), log.manifest(first).files[0])
    log.files(second).put(manifest.files[0].name, stolen)

    with pytest.raises(SyncError, match="but the manifests promise 1|was changed"):
        publish(*world.parts(), second)
    assert world.ledger() == []


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("(1, 'a'), (1, 'b'), (2, 'c')", r"key \(id\) is not unique.*id=1"),
        ("(NULL, 'a')", r"key \(id\) is NULL in 1 rows"),
    ],
)
def test_a_key_that_is_not_one_publishes_nothing(world, rows, complaint, monkeypatch):
    """As when the bad row comes after the source's own check of the key."""
    monkeypatch.setattr(SqlSource, "check_key", lambda *_: None)
    world.source(
        f"CREATE TABLE loose AS SELECT id::int, name, %s AS stamp FROM (VALUES {rows}) v (id, name)", local(1)
    )
    world.configure({"loose": {"key": ["id"]}})
    with pytest.raises(SyncError, match=complaint):
        world.sync(10, "loose")
    with pytest.raises(SyncError, match="does not exist"):
        world.query("SELECT * FROM @loose")


def test_a_row_that_one_scan_returned_twice_is_reduced_to_its_newest_and_counted(world):
    world.put(1, "before it moved", 1)
    parts = world.parts()
    source, land = world.plan(10)
    read = source.read

    def twice(*arguments):
        yield from list(read(*arguments))
        world.put(1, "after it moved", 2)
        yield from read(*arguments)

    source.read = twice

    assert publish(*parts, land()).repeats == 1
    assert world.items() == {1: "after it moved"}


def test_a_dropped_target_is_rebuilt_from_s3_alone(world):
    world.put(1, "a", 1)
    first = world.extract(10)
    world.put(2, "b", 11)
    world.sync(20)
    world.source("DROP TABLE items")
    world.query("DROP TABLE @items")

    assert publish(*world.parts(), first).rebuilt

    assert world.items() == {1: "a", 2: "b"}
    assert world.ledger()[-1] == (2, "rebuilt")


def test_a_swapped_target_is_rebuilt(world):
    world.put(1, "a", 1)
    world.sync(10)
    world.query("CREATE TABLE @backup AS SELECT * FROM @items")
    world.put(1, "b", 11)
    world.sync(20)
    world.query("DROP TABLE @items")
    world.query("ALTER TABLE @backup RENAME TO items")

    world.sync(30)

    assert world.items() == {1: "b"}


def test_a_warehouse_restored_from_a_backup_catches_up(world):
    world.put(1, "a", 1)
    world.sync(10)
    tables = ("items", "_sync_position_items", "_sync_ledger")
    for table in tables:
        world.query(f"CREATE TABLE @saved{table} AS SELECT * FROM @{table}")
    world.put(2, "b", 11)
    world.sync(20)
    for table in tables:
        world.query(f"DELETE FROM @{table}")
        world.query(f"INSERT INTO @{table} SELECT * FROM @saved{table}")

    assert world.sync(30).entries == range(2, 4)
    assert world.items() == {1: "a", 2: "b"}


def test_a_position_that_is_not_in_the_log_is_refused_until_a_full_run(world):
    world.put(1, "a", 1)
    world.sync(10)
    world.connections.root.clear()
    world.put(1, "b", 2)

    for until in (20, 30):
        with pytest.raises(SyncError, match="is not in the log.*bulk_mode"):
            world.sync(until)
    assert world.items() == {1: "a"}

    world.sync(40, full=True)
    assert world.items() == {1: "b"}


def test_a_broken_link_in_the_log_is_refused_until_a_full_run(world):
    world.sync(10)
    world.extract(20)
    last = world.extract(30)
    folder = world.log().folder
    forged = json.loads(folder.get("_log/99999997.json")) | {"extraction_id": "another"}
    folder.put("_log/99999997.json", json.dumps(forged).encode())
    with pytest.raises(SyncError, match="entry 3 follows extraction"):
        publish(*world.parts(), last)
    folder.delete(["_log/99999997.json"])
    with pytest.raises(SyncError, match="entry 2, .* is missing"):
        publish(*world.parts(), last)

    assert world.sync(40, full=True).position == 4


def test_someone_elses_table_is_left_alone(world):
    world.query(f"CREATE SCHEMA {world.name}")
    world.query("CREATE TABLE @items (id INTEGER, name VARCHAR(9))")
    world.query("INSERT INTO @items VALUES (7, 'theirs')")
    with pytest.raises(SyncError, match="sync-assets did not make it"):
        world.sync(10, full=True)
    assert world.items() == {7: "theirs"}


def test_each_kind_of_value_arrives_equal(world):
    world.source(
        'CREATE TABLE kinds (id int8 PRIMARY KEY, "User" bool, "Group" int2, n numeric(18,9), f4 real, f8 float8, '
        "d date, t time, ts timestamp, tz timestamptz, b bytea, g uuid)"
    )
    world.source(
        "INSERT INTO kinds VALUES (-9223372036854775808, true, 255, 123456789.123456789, 0.5, 1e300, '0001-01-01', "
        "'23:59:59.999999', '9999-12-31 23:59:59.999999', '2020-01-01 00:00-07', '\\x00ff', "
        "'9c0c9eed-feac-474e-9ad7-c5b9280424d1')"
    )
    world.source("INSERT INTO kinds (id) VALUES (0)")
    world.configure({"kinds": {"strategy": "snapshot", "distkey": "id", "sortkey": ["ts", "User"]}})

    world.sync(10, "kinds")

    as_text = ", ".join(f"CAST({c} AS VARCHAR(40))" for c in ("d", "t", "ts", "tz"))
    full, empty = world.query(
        f'SELECT id, "user", "group", n, f4, f8, {as_text}, TO_HEX(b), LOWER(g) FROM @kinds ORDER BY id'
    )
    assert (*full[:3], Decimal(full[3]), *full[4:]) == (
        *(-(2**63), True, 255, Decimal("123456789.123456789"), 0.5, 1e300, "0001-01-01", "23:59:59.999999"),
        *(
            "9999-12-31 23:59:59.999999",
            "2020-01-01 07:00:00+00",
            "00ff",
            "9c0c9eed-feac-474e-9ad7-c5b9280424d1",
        ),
    )
    assert empty == (0, *[None] * 11)


def test_keys_that_differ_by_a_trailing_blank_are_two_rows(world):
    world.source("CREATE TABLE codes (code text PRIMARY KEY, n int, stamp timestamp)")
    world.configure({"codes": {}})
    world.source("INSERT INTO codes VALUES ('a', 1, %s), ('a ', 2, %s), ('A', 3, %s)", *[local(1)] * 3)
    world.sync(10, "codes")
    world.source("UPDATE codes SET n = 4, stamp = %s WHERE n = 1", local(11))

    world.sync(20, "codes")

    assert world.query("SELECT code, n FROM @codes ORDER BY n") == [("a ", 2), ("A", 3), ("a", 4)]


def test_a_key_that_was_recased_in_a_case_insensitive_source_stays_one_row(world):
    world.source("CREATE EXTENSION IF NOT EXISTS citext SCHEMA public")
    world.source("CREATE TABLE codes (code citext PRIMARY KEY, stamp timestamp)")
    world.configure({"codes": {}})
    world.source("INSERT INTO codes VALUES ('abc', %s)", local(1))
    world.sync(10, "codes")
    world.source("UPDATE codes SET code = 'ABC', stamp = %s", local(11))

    world.sync(20, "codes")

    assert world.query("SELECT code FROM @codes") == [("ABC",)]


def test_results_come_whole_with_their_nulls_and_text_stays_text(world):
    text = "it's \\' 100%s :x $1 ; --"
    assert world.query(f"SELECT {literal(text)}, NULL, ''") == [(text, None, "")]
    world.source("INSERT INTO items SELECT n, NULL, NULL FROM generate_series(1, 350) n")
    world.sync(10)
    assert world.items() == dict.fromkeys(range(1, 351))


def test_another_database_than_the_configured_one_is_refused_before_any_write(world, monkeypatch):
    require = Executor.require_database
    with monkeypatch.context() as patch:
        patch.setattr(Executor, "require_database", lambda self, name: require(self, "elsewhere"))
        for until in (10, 20):
            with pytest.raises(SyncError, match="answers as database elsewhere"):
                world.sync(until)
    assert world.query(f"SELECT 1 FROM pg_namespace WHERE nspname = '{world.name}'") == []


def test_a_failure_after_a_column_was_added_is_not_taken_for_a_moved_position(world, monkeypatch):
    world.sync(10)
    world.source("ALTER TABLE items ADD COLUMN extra int")
    warehouse = world.connections.warehouse
    transaction = warehouse.transaction
    monkeypatch.setattr(
        warehouse, "transaction", lambda batch: transaction([*batch, "SELECT * FROM no_such"])
    )

    with pytest.raises(SyncError, match="no_such"):
        world.sync(20)
    assert "position moved" not in world.lines.text()


def test_a_scan_that_returns_most_keys_again_is_not_taken_for_moving_rows(world):
    world.put(1, "a", 1)
    source, land = world.plan(10)
    read = source.read
    source.read = lambda *arguments: iter(list(read(*arguments)) * 3)

    with pytest.raises(SyncError, match="is not unique: 2 rows repeat one"):
        publish(*world.parts(), land())
