"""The table that the SQL rows move, and the fingerprint by which each copy of it is checked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sync_assets.landing.store import Folder
from sync_assets_tests.benchmarks.bed import T0, Bed, Database
from sync_assets_tests.benchmarks.report import Cost, expect

Fingerprint = tuple[Any, ...]

COLUMNS = f"""
    n::bigint AS id,
    (n::bigint * 7919 % 100003)::int AS customer,
    (n % 50)::smallint AS quantity,
    (n::bigint * 104729 % 10000019 / 100.0)::numeric(12, 2) AS amount,
    n % 9973 / 64.0::float8 AS weight,
    n % 3 = 0 AS paid,
    (ARRAY['new', 'packed', 'shipped', 'returned'])[n % 4 + 1]::varchar(10) AS status,
    md5(n::text)::varchar(32) AS reference,
    ('customer' || n % 100003 || '@example.com')::varchar(60) AS email,
    (CASE WHEN n % 5 > 0 THEN 'Leave at door ' || n % 997 || ', "Zoë"' END)::varchar(200) AS note,
    DATE '2020-01-01' + n % 2000 AS ordered_on,
    TIMESTAMP '{T0:%Y-%m-%d}' - n * INTERVAL '1.001 s' AS stamp
"""
_SUMMED = ("id", "customer", "quantity", "amount", "weight", "paid")
_MEASURED = ("status", "reference", "email", "note")
_GREATEST = ("ordered_on", "stamp")


@contextmanager
def orders(bed: Bed, rows: int, name: str = "orders") -> Iterator[Fingerprint]:
    bed.source.execute(f"CREATE TABLE {name} AS SELECT {COLUMNS} FROM generate_series(1, {rows}) n")
    try:
        bed.source.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (id), ALTER stamp SET NOT NULL")
        bed.source.execute(f"CREATE INDEX ON {name} (stamp)")
        settle(bed.source, name)
        yield of_table(bed.source, name)
    finally:
        bed.source.execute(f"DROP TABLE {name}")


def settle(database: Database, table: str) -> None:
    """Do now what PostgreSQL would otherwise do during someone's turn."""
    database.execute(f"VACUUM (FREEZE, ANALYZE) {table}")
    database.execute("CHECKPOINT")


def land(
    bed: Bed, table: str, wanted: Fingerprint, options: dict[str, Any], hour: int | None = 1, **settings: Any
) -> Cost:
    """The product's first read of a table, to S3."""
    name = bed.fresh()
    bed.configure(name, {table: options}, **settings)
    cost = bed.sync("--extract-only", hour=hour)
    expect("sync-assets", of_parquet(bed.bucket / name), wanted)
    return cost


def land_with_dlt(bed: Bed, url: str, table: str, wanted: Fingerprint, backend: str) -> Cost:
    name = bed.fresh()
    cost = bed.dlt("dlt_sql.py", name, url, table, backend)
    expect(f"dlt with {backend}", of_parquet(bed.bucket / name), wanted)
    return cost


def of_table(database: Database, table: str) -> Fingerprint:
    terms = [
        "count(*)",
        *(f"sum({name}::int)" if name == "paid" else f"sum({name})" for name in _SUMMED),
        *(f"sum(octet_length({name}))" for name in _MEASURED),
        *(f"max({name})" for name in _GREATEST),
    ]
    return _plain(database.execute(f"SELECT {', '.join(terms)} FROM {table}").fetchall()[0])


def of_parquet(folder: Folder) -> Fingerprint:
    return of_batches(drained(folder))


def of_batches(batches: Iterable[pa.RecordBatch]) -> Fingerprint:
    found = [
        (
            batch.num_rows,
            *(pc.sum(batch[name], min_count=0).as_py() for name in _SUMMED),
            *(pc.sum(pc.binary_length(batch[name]), min_count=0).as_py() for name in _MEASURED),
            *(pc.max(batch[name]).as_py() for name in _GREATEST),
        )
        for batch in batches
    ]
    columns = list(zip(*found, strict=True))
    return _plain([*map(sum, columns[: -len(_GREATEST)]), *map(max, columns[-len(_GREATEST) :])])


def drained(folder: Folder, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """The rows of each parquet file in a folder, which is then cleared: the stand-in keeps S3 in memory."""
    for item in folder.list():
        if item.name.endswith(".parquet") and "_dlt" not in item.name:
            yield from pq.ParquetFile(pa.BufferReader(folder.get(item.name))).iter_batches(columns=columns)
    folder.clear()


def _plain(values: Iterable[Any]) -> Fingerprint:
    """Contenders differ in whether a timestamp has a zone, and all are in UTC."""
    return tuple(value.replace(tzinfo=None) if hasattr(value, "tzinfo") else value for value in values)
