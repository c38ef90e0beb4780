import random
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sync_assets.landing import parts
from sync_assets.landing.uploads import Uploads
from sync_assets.sync.publish import publish
from sync_assets_tests.world import local

# A page header starts with its type, in Thrift's compact encoding.
DATA_PAGE_V1 = b"\x15\x00"


def chunks_of(part):
    group = pq.ParquetFile(pa.BufferReader(part)).metadata.row_group(0)
    return {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}


def test_every_column_is_written_in_version_1_data_pages(world):
    world.source("ALTER TABLE items ADD COLUMN sold boolean DEFAULT true")
    world.put(1, "a", 1)
    folder = world.log().files(world.extract(10))
    [part] = [folder.get(item.name) for item in folder.list() if item.name.endswith(".parquet")]

    chunks = chunks_of(part)

    assert {part[c.data_page_offset : c.data_page_offset + 2] for c in chunks.values()} == {DATA_PAGE_V1}
    assert "PLAIN" in chunks["sold"].encodings


def test_random_text_is_stored_uncompressed_beside_other_columns_and_is_loaded(any_warehouse):
    world = any_warehouse
    world.source("ALTER TABLE items ADD COLUMN token text")
    world.source(
        "INSERT INTO items SELECT n, repeat('same', 4), %s, md5(n::text) FROM generate_series(1, 5000) n",
        local(1),
    )
    world.source("ALTER TABLE items ADD COLUMN note text DEFAULT repeat('same', 4), ADD COLUMN nothing text")
    world.source(
        "UPDATE items SET note = CASE WHEN id > 1 THEN note "
        "ELSE (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n) END"
    )
    entry = world.extract(10)
    manifest = world.log().manifest(entry)
    [part] = [world.log().read(manifest, file) for file in manifest.of_role("rows")]

    codecs = {name: chunk.compression for name, chunk in chunks_of(part).items()}
    publish(*world.parts(), entry)

    assert {name: codec for name, codec in codecs.items() if codec != "SNAPPY"} == {"token": "UNCOMPRESSED"}
    right = "SELECT COUNT(*) FROM @items WHERE token = MD5(CAST(id AS VARCHAR))"
    assert world.query(right) == [(5000,)]


@pytest.mark.parametrize(("load_rows", "rows_in_each"), [(0, 100), (3_200, 100), (6_400, 200), (10**6, 400)])
def test_a_large_load_has_larger_parts_of_equal_size(world, monkeypatch, load_rows, rows_in_each):
    for name, size in {"_GROUP_BYTES": 1, "PART_BYTES": 99_000, "LARGE_PART_BYTES": 399_000}.items():
        monkeypatch.setattr(parts, name, size)
    noise = random.Random(1)
    with Uploads(world.log().folder / "parts") as uploads:
        writer = parts.PartWriter(uploads, "part", "rows", load_rows=load_rows)
        for _ in range(16):
            writer.write(pa.record_batch({"v": [noise.randbytes(1_000) for _ in range(50)]}))
        writer.flush()

    assert [file.rows for file in uploads.files()] == [rows_in_each] * (800 // rows_in_each)


@pytest.mark.parametrize(("megabytes", "at_once"), [(1, 2), (25, 1)])
def test_large_files_are_uploaded_one_at_a_time(megabytes, at_once):
    running, most = [], []

    class Slow:
        def put(self, name, data):
            running.append(name)
            time.sleep(0.1)
            most.append(len(running))
            running.remove(name)
            return "etag"

    with Uploads(Slow()) as uploads:
        for name in "abc":
            uploads.add(name, bytes(megabytes * 2**20))

    assert (len(uploads.files()), max(most)) == (3, at_once)
