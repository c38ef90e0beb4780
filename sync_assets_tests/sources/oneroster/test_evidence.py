import json
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pytest

from sync_assets.errors import SyncError
from sync_assets.local.oneroster.wire import Reply
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import Window
from sync_assets.sources.oneroster.evidence import rebuild

LANDED = Path(__file__).parent / "landed_v1"


def rebuilt(api, window=None):
    return list(rebuild(api.source().describe(), window or Window(), list(api.files), api.files.__getitem__))


def test_each_response_is_landed_exactly_with_its_receipt(api, server):
    api.numbered_users(4)
    sent = []
    server.after = lambda _, reply: sent.append(reply.body) or reply

    api.read(page_size=3)

    receipts = api.receipts()
    assert [api.body(receipt["body"]) for receipt in receipts] == sent
    assert [receipt["sha256"] for receipt in receipts] == [sha256(body).hexdigest() for body in sent]
    assert [(r["purpose"], r["status"], r["records"], r["total_count"]) for r in receipts] == [
        ("rows", 200, 3, 4),
        ("rows", 200, 2, 2),
        ("confirmation", 200, 2, 2),
        ("rows", 200, 1, 1),
    ]
    assert receipts[1]["request"].endswith("limit=3&offset=0&filter=sourcedId%3E%3D%27u0002%27")


def test_a_rebuild_needs_no_server(api, server):
    api.numbered_users(7)
    rows = api.read(page_size=3)
    server.stop()

    assert pa.Table.from_batches(rebuilt(api)).equals(rows)


def test_a_rebuild_checks_the_window(api):
    api.users("a")
    api.read()

    with pytest.raises(SyncError, match="pages/000001.json.zst: record 'a' lies outside the window"):
        rebuilt(api, Window(end=datetime(2000, 1, 1, tzinfo=UTC)))


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("pages/000001.json.zst", None, "is missing"),
        ("pages/000001.receipt.json", None, "is missing"),
        ("pages/000001.json.zst", pa.compress(b'{"users":[]}', "zstd", True), "does not have the SHA-256"),
        ("pages/000001.json.zst", b"not zstd", "cannot be decompressed"),
        ("pages/000001.receipt.json", b"[", "is not a receipt"),
        ("pages/000001.receipt.json", b'{"version": 2}', "has receipt version 2"),
    ],
)
def test_a_changed_or_missing_file_is_refused_by_name(api, name, content, problem):
    api.users("a")
    api.read()
    del api.files[name]
    if content:
        api.files[name] = content

    with pytest.raises(SyncError, match=f"{name} {problem}"):
        rebuilt(api)


def test_the_files_of_a_failed_read_give_no_rows(api, server):
    api.users("a")
    server.before = lambda _: Reply(200, b"{}") if len(server.requests) == 2 else None
    with pytest.raises(SyncError, match="not the expected JSON"):
        api.read()

    with pytest.raises(SyncError, match="belongs to a read that failed"):
        rebuilt(api)


def test_files_landed_by_the_first_release_give_the_same_rows():
    """The fixture is never made again: a change that breaks this test breaks users' replays."""
    schema = TableSchema.model_validate_json((LANDED / "schema.json").read_bytes())
    names = [path.relative_to(LANDED).as_posix() for path in LANDED.glob("p*/**/*.*")]

    batches = rebuild(schema, Window(), names, lambda name: (LANDED / name).read_bytes())

    rows = json.loads(json.dumps(pa.Table.from_batches(batches).to_pylist(), default=str))
    assert rows == json.loads((LANDED / "rows.json").read_bytes())
