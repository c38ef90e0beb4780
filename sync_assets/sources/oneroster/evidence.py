"""Landing each response with its receipt, and making the same rows from what was landed."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import pyarrow as pa

from sync_assets.errors import SyncError
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import Window
from sync_assets.sources.base import Batches, Keep
from sync_assets.sources.oneroster.client import Response
from sync_assets.sources.oneroster.page import Page
from sync_assets.sources.oneroster.receipt import RECEIPT_VERSION, Purpose, Receipt, Repeat
from sync_assets.sources.oneroster.refusal import Refusal
from sync_assets.sources.oneroster.rows import Rows

BODY = ".json.zst"
RECEIPT = ".receipt.json"

_REMEDY = "Restore the file from a backup or an older S3 version, or read the source again."


@dataclass
class Exchange:
    """A response and what the read made of it."""

    stem: str
    purpose: Purpose
    response: Response
    id_field: str
    parent: str | None
    page: Page | None = None
    ignored: list[Repeat] = field(default_factory=list)
    refused: str | None = None


def land(exchange: Exchange, keep: Keep) -> Receipt:
    response, page = exchange.response, exchange.page
    name = exchange.stem + BODY
    keep(name, pa.Codec("zstd", 1).compress(response.body, asbytes=True))
    receipt = Receipt(
        purpose=exchange.purpose,
        body=name,
        request=response.request,
        status=response.status,
        received_at=response.received_at,
        retried=response.retried,
        size=len(response.body),
        sha256=sha256(response.body).hexdigest(),
        parent=exchange.parent,
        id_field=exchange.id_field,
        response_key=None if page is None else page.key,
        records=0 if page is None else len(page),
        total_count=None if page is None else page.total,
        ignored=tuple(exchange.ignored),
        refused=exchange.refused,
    )
    # Not pydantic's writer, which refuses an id with a lone surrogate.
    text = json.dumps(receipt.model_dump(), indent=1, default=lambda moment: moment.isoformat())
    keep(exchange.stem + RECEIPT, text.encode())
    return receipt


def rebuild(
    schema: TableSchema, window: Window, names: Sequence[str], fetch: Callable[[str], bytes]
) -> Batches:
    """The rows of a landed read, from its files alone."""
    rows = Rows(schema, window)
    for stem in _stems(names):
        receipt = _receipt(stem + RECEIPT, fetch(stem + RECEIPT))
        if receipt.purpose != "rows" or receipt.response_key is None:
            continue
        body = _body(stem + BODY, fetch(stem + BODY), receipt)
        try:
            yield from rows.of(Page(body, [receipt.response_key], receipt.id_field), receipt)
        except Refusal as refusal:
            raise refusal.at(stem + BODY) from None


def _stems(names: Sequence[str]) -> list[str]:
    """The names of the responses, in the order of the read."""
    present = set(names)
    stems = {name.removesuffix(end) for name in names for end in (BODY, RECEIPT) if name.endswith(end)}
    if not stems:
        raise SyncError("This extraction has no landed responses to make rows from. Read the source again.")
    ordered = sorted(stems, key=lambda stem: [(len(part), part) for part in stem.split("/")])
    for name in (stem + end for stem in ordered for end in (BODY, RECEIPT)):
        if name not in present:
            raise SyncError(f"{name} is missing from the extraction. {_REMEDY}")
    return ordered


def _receipt(name: str, data: bytes) -> Receipt:
    try:
        document = json.loads(data)
        if document["version"] != RECEIPT_VERSION:
            raise SyncError(
                f"{name} has receipt version {document['version']!r}, which this release does not know. "
                "Upgrade sync-assets."
            )
        receipt = Receipt.model_validate(document)
    except (ValueError, KeyError, TypeError):
        raise SyncError(f"{name} is not a receipt. {_REMEDY}") from None
    if receipt.refused:
        raise SyncError(f"{name} belongs to a read that failed. Read the source again.")
    return receipt


def _body(name: str, data: bytes, receipt: Receipt) -> bytes:
    try:
        body: bytes = pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(receipt.size + 1)
    except (OSError, pa.ArrowException):
        raise SyncError(f"{name} cannot be decompressed. {_REMEDY}") from None
    if sha256(body).hexdigest() != receipt.sha256:
        raise SyncError(f"{name} does not have the SHA-256 that its receipt records. {_REMEDY}")
    return body
