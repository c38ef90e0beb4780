from datetime import datetime

import pytest

from sync_assets.errors import SyncError
from sync_assets.model.bounds import Bounds
from sync_assets.sources.sql.slices import Slice
from sync_assets_tests.sources.sql.servers import SQL_SERVER, ids, through


def parts_of(source, count=None):
    stored = [part.model_dump_json() for part in source.slices_within(Bounds(), count)]
    return [Slice.model_validate_json(part) for part in stored]


def assert_even_and_whole(source, parts, rows):
    found = [ids(source, part=part) for part in parts]
    assert sorted(i for some in found for i in some) == list(range(1, rows + 1))
    assert [len(some) for some in found] == [rows // len(parts)] * len(parts)


@pytest.mark.parametrize(
    ("postgres", "mssql"),
    [
        (("bigint", "n * n * n - 999"), ("bigint", "n * n * n - 999")),
        (("numeric(9,4)", "n / 7.0"), ("money", "n / 7.0")),
        (("text", "chr(65 + n) || '''é%?' || n"), ("varchar(20)", "CONCAT(CHAR(65 + n), N'''é%?', n)")),
        (("uuid", "gen_random_uuid()"), ("uniqueidentifier", "NEWID()")),
        (("date", "date '2020-01-01' + n"), ("date", "DATEADD(day, n, '20200101')")),
        (("timestamptz", "now() + n * interval '1 us'"), ("datetime", "DATEADD(ms, 10 * n, '20200101')")),
    ],
)
def test_key_ranges_hold_every_row_once_and_evenly(db, postgres, mssql):
    type_, value = db.pick(postgres, mssql)
    db.table(f"id int, k {type_} PRIMARY KEY")
    db.fill(f"n, {value}", 40)
    source = db.source(slices=4)
    assert_even_and_whole(source, parts_of(source), 40)


def test_a_composite_key_is_cut_even_within_one_leading_value(db):
    db.table("tenant varchar(3), id int, PRIMARY KEY (tenant, id)")
    db.fill("CASE WHEN n > 35 THEN 'a' ELSE 'b' END, n", 40)
    source = db.source(slices=2)
    parts = parts_of(source, count=5)
    assert [str(part) for part in parts[:2]] == ["(tenant, id) < (b, 4)", "(b, 4) <= (tenant, id) < (b, 12)"]
    assert_even_and_whole(source, parts, 40)


def test_ranges_also_hold_keys_that_come_later_and_nulls(db):
    db.table("id int, a int NULL, b int NULL")
    db.fill("n, n / 3, n", 9)
    source = db.source(key=["a", "b"], slices=3)
    parts = parts_of(source)
    db.run("INSERT INTO $.t VALUES (10, -99, 0), (11, 99, 0), (12, NULL, 1), (13, 1, NULL), (14, 99, NULL)")
    assert sorted(i for part in parts for i in ids(source, part=part)) == list(range(1, 15))


@pytest.mark.parametrize(("rows", "expected"), [(0, 1), (1, 1), (3, 3)])
def test_few_rows_give_fewer_ranges(db, rows, expected):
    db.table("id int PRIMARY KEY")
    db.fill("n", rows)
    source = db.source(slices=8)
    assert len(parts_of(source)) == expected
    assert_even_and_whole(source, parts_of(source), rows)


def test_a_large_table_is_cut_from_a_sample(db, monkeypatch):
    db.needs_sql_server("UPDATE STATISTICS")
    monkeypatch.setattr("sync_assets.sources.sql.slicer.SAMPLE_ROWS", 4_000)
    db.table("id int PRIMARY KEY, filler char(200)")
    db.fill("n, ''", 9_000)
    db.run(db.pick("ANALYZE $.t", "UPDATE STATISTICS $.t"))
    source = db.source(slices=3)
    assert source.estimated_rows() == 9_000
    found = [ids(source, part=part) for part in parts_of(source)]
    assert [i for some in found for i in some] == list(range(1, 9_001))
    assert len(found) == 3


@through(["postgresql+psycopg"])
def test_a_keyless_table_is_read_whole_but_cannot_be_cut(db):
    db.table("id int")
    assert [str(part) for part in parts_of(db.source())] == ["all rows"]
    with pytest.raises(SyncError, match="no key to cut into ranges"):
        parts_of(db.source(slices=2))


@through(SQL_SERVER)
def test_a_key_that_cannot_be_cut_is_read_whole_unless_slices_are_asked_for(db):
    db.table("id float PRIMARY KEY", "1", "2")
    assert parts_of(db.source(), count=2) == [Slice()]
    with pytest.raises(SyncError, match="no key to cut"):
        parts_of(db.source(slices=2))


def test_the_users_clauses_are_checked_and_read_within_the_bounds(db):
    db.table("id int PRIMARY KEY, changed stamp", "1, '2026-01-01'", "2, '2026-01-01'", "3, '2020-01-01'")
    source = db.source(cursor="changed", slices=["id = 1 OR id = 3 -- why?", "id >= 2 AND '%?' <> ''"])
    bounds = Bounds(low=datetime(2025, 1, 1))
    assert [ids(source, bounds, part) for part in source.slices_within(bounds, count=9)] == [[1], [2]]
    with pytest.raises(SyncError, match=r"1 row matches more than one of the `slices` \(keys: 3\)"):
        source.slices_within(Bounds())


def test_rows_in_no_clause_and_in_two_are_counted_with_sample_keys(db):
    db.table("id int PRIMARY KEY, region int NULL")
    db.fill("n, CASE WHEN n > 2 THEN n END", 9)
    with pytest.raises(SyncError) as caught:
        db.source(slices=["region > 0", "region < 100"]).slices_within(Bounds())
    assert "2 rows match none of the `slices` (keys: 1; 2)" in str(caught.value)
    assert "7 rows match more than one of the `slices` (keys: 3; 4; 5; 6; 7)" in str(caught.value)
