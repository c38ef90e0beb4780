"""COPY from parquet on S3, as a stream in PostgreSQL's binary COPY format."""

import json
import shutil
import tempfile
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from botocore.exceptions import BotoCoreError, ClientError
from pgpq import ArrowToPostgresBinaryEncoder

from sync_assets.local.redshift.actions import Copy
from sync_assets.local.redshift.tokens import Refusal

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import GetObjectOutputTypeDef

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
BATCH_BYTES = 4 * 1024 * 1024

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_INSTANTS = (pa.timestamp("us"), pa.timestamp("ms"))
# The parquet types that each column type loads from. The first is the one that PostgreSQL is sent.
LOADS_FROM = {
    "bool": (pa.bool_(),),
    "int2": (pa.int16(), pa.int8()),
    "int4": (pa.int32(), pa.int16(), pa.int8()),
    "int8": (pa.int64(),),
    "float4": (pa.float32(),),
    "float8": (pa.float64(),),
    "date": (pa.date32(),),
    "timestamp": _INSTANTS,
    "timestamptz": _INSTANTS,
    "varchar": _TEXT,
    "bpchar": _TEXT,
    "bytea": (pa.binary(), pa.large_binary(), pa.binary_view()),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    modifier: int
    declared: str


class Loader:
    def __init__(self, s3: "S3Client", iam_role: str) -> None:
        self._s3 = s3
        self._iam_role = iam_role

    def stream(self, copy: Copy, columns: Sequence[Column]) -> Generator[bytes, None, None]:
        if copy.iam_role not in ("default", self._iam_role):
            raise _failure(f"Not authorized to get credentials of role {copy.iam_role}")
        yield HEADER
        try:
            for url, size, mandatory in self._manifest(copy.url) if copy.manifest else self._list(copy.url):
                yield from self._file(url, size, mandatory, columns)
        except ClientError as error:
            if error.response["Error"]["Code"] in ("SlowDown", "KMS.ThrottlingException"):
                raise _failure("Spectrum Scan Error: Access throttled") from None
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise _failure(f"S3ServiceException: {error}, Status {status}") from None
        except BotoCoreError:
            raise _failure("Spectrum Scan Error: Retries exceeded") from None
        yield TRAILER

    def _get(self, url: str) -> "GetObjectOutputTypeDef | None":
        bucket, key = _locate(url)
        try:
            return self._s3.get_object(Bucket=bucket, Key=key)
        except self._s3.exceptions.NoSuchKey:
            return None

    def _manifest(self, url: str) -> list[tuple[str, int, bool]]:
        if not (found := self._get(url)):
            raise _failure(f"Problem reading manifest file: {url} does not exist")
        try:
            return [
                (str(entry["url"]), entry["meta"]["content_length"], entry.get("mandatory", False))
                for entry in json.load(found["Body"])["entries"]
            ]
        except (ValueError, KeyError, TypeError):
            raise _failure(
                f"Manifest {url} must be JSON whose entries have url and meta.content_length"
            ) from None

    def _list(self, url: str) -> list[tuple[str, int, bool]]:
        bucket, prefix = _locate(url)
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        found = [item for page in pages for item in page.get("Contents", [])]
        if not found:
            raise _failure(f"The specified S3 prefix '{prefix}' does not exist")
        return [(f"s3://{bucket}/{item['Key']}", item["Size"], True) for item in found]

    def _file(self, url: str, size: int, mandatory: bool, columns: Sequence[Column]) -> Iterator[bytes]:
        if not (found := self._get(url)):
            if mandatory:
                raise _failure(f"Mandatory url is not present in manifest file: {url}")
            return
        with tempfile.SpooledTemporaryFile(BATCH_BYTES) as file:
            shutil.copyfileobj(found["Body"], file, 1024 * 1024)
            if file.tell() != size:
                raise _scan_error(url, f"has {file.tell()} bytes, but its content_length is {size}")
            try:
                yield from _encode(url, pq.ParquetFile(file, coerce_int96_timestamp_unit="us"), columns)
            except (pa.ArrowException, OSError, ValueError) as error:
                raise _scan_error(url, f"cannot be read: {error}") from None


def _encode(url: str, file: pq.ParquetFile, columns: Sequence[Column]) -> Iterator[bytes]:
    found = file.schema_arrow
    if len(found) != len(columns):
        raise _scan_error(
            url,
            f"has an unmatched number of columns. Table columns: {len(columns)}, Data columns: {len(found)}",
        )
    schema = pa.schema(
        (str(place), _wire_type(url, column, found[place].type, file.schema.column(place).physical_type))
        for place, column in enumerate(columns)
    )
    encoder = ArrowToPostgresBinaryEncoder(schema)
    encoder.write_header()
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        rows = min(16_384, 1 + BATCH_BYTES * group.num_rows // (1 + group.total_byte_size))
        for batch in file.iter_batches(rows, row_groups=[index], use_threads=False):
            arrays = [array.cast(type_) for array, type_ in zip(batch.columns, schema.types, strict=True)]
            for column, array in zip(columns, arrays, strict=True):
                # PostgreSQL checks a VARCHAR's length during COPY, but not a bytea's.
                if column.type == "bytea" and 0 < column.modifier < (
                    pc.max(pc.binary_length(array)).as_py() or 0
                ):
                    raise _scan_error(
                        url, f"has a value too long for column '{column.name}', {column.declared}"
                    )
            yield encoder.write_batch(pa.record_batch(arrays, schema=schema))
    # The encoder holds back its last rows, and another file may follow them.
    yield encoder.finish().removesuffix(TRAILER)


def _wire_type(url: str, column: Column, found: pa.DataType, physical: str) -> pa.DataType:
    if pa.types.is_dictionary(found):
        found = found.value_type
    if pa.types.is_timestamp(found):
        found = pa.timestamp(found.unit)
    if column.type == "numeric" and pa.types.is_decimal(found) and physical == "FIXED_LEN_BYTE_ARRAY":
        if column.declared == f"numeric({found.precision},{found.scale})":
            return pa.decimal128(found.precision, found.scale)
    elif found in LOADS_FROM.get(column.type, ()):
        return LOADS_FROM[column.type][0]
    raise _scan_error(
        url,
        f"has an incompatible Parquet schema for column '{column.name}'. "
        f"Column type: {column.declared}, Parquet schema: {found} as {physical}",
    )


def _locate(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def _failure(message: str) -> Refusal:
    return Refusal(message, "XX000")


def _scan_error(url: str, problem: str) -> Refusal:
    return _failure(f"Spectrum Scan Error: File '{url}' {problem}")
