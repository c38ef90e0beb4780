"""Parquet parts, encoded in memory."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sync_assets.landing.uploads import Uploads
from sync_assets.model.manifest import Role
from sync_assets.model.schema import ENTRY, EXTRACTION_ID

PART_BYTES, LARGE_PART_BYTES = 16 * 2**20, 64 * 2**20
"""Redshift loads files of 1 MB to 1 GB in parallel, and AWS advises 64 MB or more where there is that much."""
LARGE_LOAD_PARTS = 32
"""A load's parts grow only once there are this many, so that each of a cluster's slices has one to load."""

_GROUP_BYTES = 4 * 2**20
_PAGE_BYTES, _PAGE_ROWS = 128 * 2**10, 4096
_MOST_SHARES = 4
_FEW_BYTES, _SAMPLE_EVERY, _LEAST_SAVING = 64 * 2**10, 16, 0.1


class PartWriter:
    """Cuts a stream of batches into parts named `<stem>-<n>.parquet`.

    `writers` is how many work side by side. They share the memory of one, so their parts are smaller.
    `load_rows` is about how many rows all of them will write, if that is known. A large load gets larger parts.
    """

    def __init__(self, uploads: Uploads, stem: str, role: Role, writers: int = 1, load_rows: int = 0) -> None:
        self._uploads, self._stem, self._role = uploads, stem, role
        self._part_bytes = PART_BYTES // min(writers, _MOST_SHARES)
        self._large_part_bytes = LARGE_PART_BYTES // writers
        self._part_rows = load_rows // LARGE_LOAD_PARTS
        self._waiting: list[pa.RecordBatch] = []
        self._waiting_bytes = self._parts = self._rows = 0
        self._sink = io.BytesIO()
        self._writer: pq.ParquetWriter | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_rows:
            self._waiting.append(batch)
            self._waiting_bytes += batch.nbytes
        if self._waiting_bytes >= _GROUP_BYTES:
            self._encode()
        size = self._sink.tell()
        if size >= self._part_bytes and (self._rows >= self._part_rows or size >= self._large_part_bytes):
            self.flush()

    def flush(self) -> None:
        self._encode()
        if self._writer is None:
            return
        self._writer.close()
        self._uploads.add(
            f"{self._stem}-{self._parts:05d}.parquet", self._sink.getvalue(), self._role, self._rows
        )
        self._writer, self._sink, self._rows = None, io.BytesIO(), 0
        self._parts += 1

    def _encode(self) -> None:
        if not self._waiting:
            return
        group = pa.Table.from_batches(self._waiting)
        self._waiting, self._waiting_bytes = [], 0
        # COPY reads every page, so statistics buy nothing, and snappy does the dictionary's work for less.
        self._writer = self._writer or pq.ParquetWriter(
            self._sink,
            group.schema,
            compression={name: _codec(group[name]) for name in group.column_names},
            # Redshift's own UNLOAD writes these pages, and some readers get wrong values out of version 2.
            data_page_version="1.0",
            # A page this small is still in the processor's cache when it is compressed.
            data_page_size=_PAGE_BYTES,
            write_batch_size=_PAGE_ROWS,
            use_dictionary=[EXTRACTION_ID.name, ENTRY.name],
            write_statistics=False,
            store_schema=False,
        )
        self._writer.write_table(group)
        self._rows += group.num_rows


def _codec(values: pa.ChunkedArray) -> str:
    """No compression for text or bytes such as UUIDs, on which snappy is slowest and saves next to nothing."""
    if values.type not in (pa.string(), pa.binary()) or values.nbytes < _FEW_BYTES:
        return "snappy"
    sample = values[::_SAMPLE_EVERY].combine_chunks().buffers()[2]
    # A sample that one long value dominates says nothing of the others.
    is_typical = 0 < sample.size * _SAMPLE_EVERY <= 2 * values.nbytes
    is_random = is_typical and pa.compress(sample, "snappy").size > (1 - _LEAST_SAVING) * sample.size
    return "none" if is_random else "snappy"


def with_lineage(batch: pa.RecordBatch, extraction_id: str, number: int) -> pa.RecordBatch:
    first = pa.repeat(pa.scalar(0, pa.int8()), batch.num_rows)
    batch = batch.append_column(
        EXTRACTION_ID.name, pa.DictionaryArray.from_arrays(first, pa.array([extraction_id]))
    )
    return batch.append_column(ENTRY.name, pa.repeat(pa.scalar(number, pa.int64()), batch.num_rows))


def numbered(batch: pa.RecordBatch, name: str, after: int) -> pa.RecordBatch:
    """The batch with a column that counts on from `after`."""
    ones = pa.repeat(pa.scalar(1, pa.int64()), batch.num_rows)
    return batch.append_column(name, pc.cumulative_sum(ones, start=after))


def read_part(data: bytes, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    part = pq.ParquetFile(pa.BufferReader(data))
    for group in range(part.num_row_groups):
        yield from part.read_row_group(group, columns, use_threads=False).to_batches()
