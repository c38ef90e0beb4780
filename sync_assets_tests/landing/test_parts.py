import pyarrow as pa
import pyarrow.parquet as pq

# A page header starts with its type, in Thrift's compact encoding.
DATA_PAGE_V1 = b"\x15\x00"


def test_every_column_is_written_in_version_1_data_pages(world):
    world.source("ALTER TABLE items ADD COLUMN sold boolean DEFAULT true")
    world.put(1, "a", 1)
    folder = world.log().files(world.extract(10))
    [part] = [folder.get(item.name) for item in folder.list() if item.name.endswith(".parquet")]

    group = pq.ParquetFile(pa.BufferReader(part)).metadata.row_group(0)
    chunks = {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}

    assert {part[c.data_page_offset : c.data_page_offset + 2] for c in chunks.values()} == {DATA_PAGE_V1}
    assert "PLAIN" in chunks["sold"].encodings
