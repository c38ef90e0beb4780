"""Values that Redshift cannot hold."""

import json
import logging

import pyarrow as pa
import pytest

from sync_assets.errors import SyncError
from sync_assets.landing.fit import fit
from sync_assets.landing.parts import read_part
from sync_assets.model.arrow import text_array
from sync_assets.model.schema import Column, TableSchema, Type
from sync_assets.sync.verify import verify


def fitted(kind, value, policy, key="id"):
    length = {"text": 65_535, "binary": 4}.get(kind)
    columns = (
        Column(name="id", type=Type(kind="int32")),
        Column(name="v", type=Type(kind=kind, length=length)),
    )
    fine = {"text": "é😀", "binary": b"\0", "json": rb'{"a": "\ud83d\ude00 \\u0000"}'}[kind]
    values = text_array([fine, None, value]) if kind == "text" else pa.array([fine, None, value], pa.binary())
    batch = pa.record_batch({"id": pa.array([1, 2, 3], pa.int32()), "v": values})
    result, originals = fit(batch, TableSchema(columns=columns, key=(key,), match=(key,)), policy, "s.t")
    assert result["v"].to_pylist()[:2] == [fine, None]
    return result["v"][2].as_py(), originals


UNFIT = [
    ("text", "é" * 32_768, "é" * 32_767, None, "65,536 bytes"),
    ("text", "ab\0c", "ab", None, "NUL"),
    ("text", "ab\ud800c", "ab", None, "lone surrogate"),
    ("binary", b"12345", b"1234", None, "5 bytes"),
    (
        "json",
        rb'{"n": 1.10, "f": "a\u0000b"}',
        b'{"n": 1.10, "f": "a"}',
        b'{"n": 1.10, "f": null}',
        'field "f"',
    ),
    ("json", rb'{"f": ["\"\uDC00"]}', rb'{"f": ["\""]}', b'{"f": [null]}', "lone surrogate"),
    (
        "json",
        json.dumps({"f": "x" * 65_536}).encode(),
        json.dumps({"f": "x" * 65_535}).encode(),
        b'{"f": null}',
        "65,536",
    ),
    ("json", rb'{"\u0000": 1}', None, None, "field name"),
]


@pytest.mark.parametrize(("kind", "value", "truncated", "nulled", "problem"), UNFIT, ids=range(len(UNFIT)))
def test_each_policy(kind, value, truncated, nulled, problem):
    with pytest.raises(SyncError, match=f"s.t: in the row with id=3, column v .*{problem}.*unfit_values"):
        fitted(kind, value, "fail")
    assert fitted(kind, value, "null")[0] == nulled
    result, originals = fitted(kind, value, "truncate")
    assert result == truncated
    assert originals["value"].to_pylist() == [
        value.encode(errors="surrogatepass") if kind == "text" else value
    ]


@pytest.mark.parametrize(
    ("kind", "value"),
    [("text", "x" * 65_535), ("json", json.dumps(["x" * 65_535] * 3).encode())],
    ids=["text", "json"],
)
def test_a_value_at_the_limit_passes(kind, value):
    assert fitted(kind, value, "fail") == (value, None)


def test_a_key_is_never_altered():
    with pytest.raises(SyncError, match="A key is never altered"):
        fitted("text", "a\0", "truncate", key="v")


def test_one_oversized_value_among_a_million_rows(world):
    world.source("CREATE TABLE notes AS SELECT n AS id, 'ok' AS body FROM generate_series(1, 1000000) n")
    world.source("UPDATE notes SET body = repeat('x', 65536) WHERE id = 777777")
    options = {"strategy": "snapshot", "key": "id"}
    world.configure({"notes": options})
    with pytest.raises(SyncError, match="notes: in the row with id=777777, column body has 65,536 bytes"):
        world.extract(10, "notes")
    assert world.objects() == []

    world.source("DELETE FROM notes WHERE id < 777000")
    world.configure({"notes": {**options, "unfit_values": "null", "where": "id < 778000"}})
    run = world.run(10)

    assert run.metadata("s3", "notes")["unfit_values"] == 1
    assert world.query("SELECT id FROM @notes WHERE body IS NULL") == [(777_777,)]
    log = world.log("notes")
    manifest = log.manifest(log.head())
    [originals] = read_part(log.read(manifest, *manifest.of_role("originals")))
    assert (originals["key"].to_pylist(), originals["value"].to_pylist()) == (["id=777777"], [b"x" * 65_536])
    assert "1 in body" in run.log
    assert verify(*world.parts("notes")).equal
    assert world.lines.text(logging.WARNING) == ""


def test_rows_with_values_out_of_range_arrive_and_verify_as_equal(world):
    world.source("ALTER TABLE items ADD until timestamptz, ADD score numeric(5,2), ADD closes time")
    world.configure({"items": {"unfit_values": "null"}})
    world.put(1, "stamped for ever", 1)
    world.source("UPDATE items SET stamp = 'infinity'")
    world.sync(10)
    world.put(2, "odd", 11)
    world.source("UPDATE items SET until = 'infinity', score = 'NaN', closes = '24:00:00' WHERE id = 2")

    reached = world.sync(20).reached

    assert reached.unfit == {"until": 1, "score": 1}
    assert world.query(
        "SELECT id, stamp IS NULL, until, score, CAST(closes AS VARCHAR(8)) FROM @items ORDER BY 1"
    ) == [(1, True, None, None, None), (2, False, None, None, "24:00:00")]
    assert verify(*world.parts()).equal
