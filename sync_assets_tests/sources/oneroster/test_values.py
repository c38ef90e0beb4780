import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from sync_assets.errors import SyncError
from sync_assets.landing.fit import fit
from sync_assets.local.oneroster.wire import Reply
from sync_assets.model.arrow import BATCH_BYTES, arrow_schema
from sync_assets.model.window import Window
from sync_assets.sources.oneroster.page import MAX_DEPTH


def fitted(source, policy, window=None):
    """The last batch of a read and its originals, after the table's policy."""
    batches = source.read_rows(window or Window(), lambda name, data: None)
    return [fit(batch, source.describe(), policy, "api.t") for batch in batches][-1]


def test_a_record_becomes_typed_columns_and_its_own_text(api, server):
    text = (
        b'{"sourcedId":"r1","status":"tobedeleted","dateLastModified":"2026-09-01T12:00:00.263Z",'
        b'"metadata":{"xp":[1,2.5]},"student":{"sourcedId":"s1","href":"h"},"score":80,'
        b'"scoreDate":"2026-08-31","late":"true","unknown":1}'
    )
    server.put("assessment_results", text)

    [row] = api.read("assessment_results").to_pylist()

    assert {name: value for name, value in row.items() if value is not None} == {
        "sourced_id": "r1",
        "status": "tobedeleted",
        "date_last_modified": datetime(2026, 9, 1, 12, 0, 0, 263_000, UTC),
        "metadata": b'{"xp":[1,2.5]}',
        "student_sourced_id": "s1",
        "score": 80.0,
        "score_date": datetime(2026, 8, 31, tzinfo=UTC),
        "late": "true",
        "_key_1": "r1|",
        "record": text,
        "_page": "pages/000001.json.zst",
    }


@pytest.mark.parametrize(
    "number", ["123456789012345678901234567890", "0.12345678901234567890123", "1.10", "1E400", "-0", "1e2"]
)
def test_no_number_loses_a_digit(api, server, number):
    metadata = b'{"n":%b}' % number.encode()
    text = b'{"sourcedId":"a","metadata":%b}' % metadata
    server.put("users", text)

    [row] = api.read(fields={"metadata.n": "text"}).to_pylist()

    assert (row["record"], row["metadata"], row["metadata_n"]) == (text, metadata, number)


def test_a_pretty_printed_body_gives_each_records_own_text(api, server):
    records = [b'{ "sourcedId" : "a",\n "sms": "\\u00e9]," }', b'{"sourcedId":"b"}']
    body = b'\xef\xbb\xbf {"x": {"users": [1]},\n "users" : [ %b ]\n}\n' % b" ,\n".join(records)
    server.before = lambda _: Reply(200, body)

    rows = api.read(paging="none")

    assert rows["record"].to_pylist() == records
    assert rows["sms"].to_pylist() == ["é],", None]


def test_what_redshift_cannot_hold_is_delivered_whole(api, server):
    odd = {"givenName": "a\0b", "familyName": "x" * 70_000, "sms": "\ud800", "metadata": {"\udc00": ["\0"]}}
    server.put("users", {"sourcedId": "a", **odd})

    rows = api.read()

    assert rows["given_name"].to_pylist() == ["a\0b"]
    assert rows["family_name"].to_pylist() == ["x" * 70_000]
    assert rows["sms"].chunk(0).view(pa.binary()).to_pylist() == [b"\xed\xa0\x80"]
    assert rows["metadata"].to_pylist() == [b'{"\\udc00":["\\u0000"]}']
    assert json.loads(rows["record"][0].as_py()).items() >= odd.items()


def test_ids_that_differ_in_case_or_trailing_blanks_have_different_comparison_keys(api):
    api.users("a", "A", "a ")

    assert api.read()["_key_1"].to_pylist() == ["a|", "A|", "a |"]


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("text", [2026, True, "x"], ["2026", "true", "x"]),
        ("integer", [2**63 - 1, "7", 3.0], [2**63 - 1, 7, 3]),
        ("float", [1, "2.5", 2**60], [1.0, 2.5, 2.0**60]),
        ("boolean", ["true", False, "FALSE"], [True, False, False]),
        ("date", ["2026-09-01", "2026-09-01T00:00:00.000Z", None], [date(2026, 9, 1)] * 2 + [None]),
        ("date", ["2026-09-01T05:00:00Z", "2026-09-01T23:30:00-07:00"], [date(2026, 9, 1)] * 2),
        (
            "timestamp",
            ["2026-09-01T05:00:00-07:00", "2026-09-01T12:00:00", "2026-09-01T12:00:00.0000001Z"],
            [datetime(2026, 9, 1, 12, tzinfo=UTC)] * 3,
        ),
        ("json", ["x", [], None], [b'"x"', b"[]", None]),
    ],
)
def test_other_spellings_of_a_value_are_understood(api, server, kind, given, expected):
    server.put("users", *({"sourcedId": f"u{n}", "extra": value} for n, value in enumerate(given)))

    assert api.read(fields={"extra": kind})["extra"].to_pylist() == expected


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("text", {"a": 1}),
        ("integer", 1.5),
        ("integer", 2**63),
        ("integer", True),
        ("float", "high"),
        ("float", "NaN"),
        ("float", "1e999"),
        ("float", True),
        ("boolean", 1),
        ("date", "0000-01-01"),
        ("timestamp", "9999-12-31T23:59:59-05:00"),
        ("timestamp", "0001-01-01T00:00:00+05:00"),
        ("date", "2026-02-30"),
        ("timestamp", 1_700_000_000),
        ("timestamp", ""),
    ],
)
def test_a_value_that_does_not_fit_follows_the_policy(api, server, kind, value):
    server.put("users", {"sourcedId": "good"}, {"sourcedId": "odd", "metadata": {"x": value}})
    source = api.source(fields={"metadata.x": kind})

    with pytest.raises(SyncError, match="sourced_id='odd', column metadata.x is .*`metadata.x: json`.*null`"):
        fitted(source, "fail")
    rows, originals = fitted(source, "truncate")

    assert rows["metadata_x"].to_pylist() == [None, None]
    assert json.loads(rows["record"][1].as_py())["metadata"] == {"x": value}
    assert [json.loads(original) for original in originals["value"].to_pylist()] == [value]


def test_a_built_in_column_can_be_given_another_type(api, server):
    server.put("results", {"sourcedId": "r", "score": "A+"})

    assert api.read("results", fields={"score": "text"})["score"].to_pylist() == ["A+"]


def test_a_reference_that_is_not_an_object_follows_the_policy(api, server):
    server.put(
        "results", {"sourcedId": "a", "student": {"sourcedId": "s0"}}, {"sourcedId": "r", "student": "s1"}
    )

    with pytest.raises(SyncError, match="sourced_id='r', column student.sourcedId has 's1' in") as raised:
        fitted(api.source("results"), "fail")
    rows, originals = fitted(api.source("results"), "null")

    assert "`fields`" not in str(raised.value)
    assert (rows["student_sourced_id"].to_pylist(), originals["value"].to_pylist()) == (
        ["s0", None],
        [b'"s1"'],
    )


def test_a_record_that_repeats_a_field_name_follows_the_policy(api, server):
    repeating = b'{"sourcedId":"b","n":1.10,"metadata":{"x":1,"X":2,"\\u0078":3}}'
    nested = b'{"sourcedId":"c","x":{"x":1}, "y":[{"x":1},{"x":1}]}'
    server.put("users", {"sourcedId": "a"}, repeating, nested)

    with pytest.raises(SyncError, match="sourced_id='b', column record repeats the field name 'x'"):
        fitted(api.source(), "fail")
    rows, originals = fitted(api.source(), "null")

    assert rows["record"].to_pylist()[1:] == [b'{"sourcedId":"b","n":1.10,"metadata":{"x":3,"X":2}}', nested]
    assert originals["value"].to_pylist() == [repeating]


def test_a_repeated_name_is_blamed_on_its_own_record_after_the_boundary_row_is_dropped(api, server):
    api.users("a", "b", "c")
    server.put("users", b'{"sourcedId":"d","x":1,"x":2}')

    with pytest.raises(SyncError, match="sourced_id='d'"):
        fitted(api.source(page_size=3), "fail")


@pytest.mark.parametrize(
    ("record", "remedy"),
    [
        ({"sourcedId": "a" * 1_025}, "never altered: correct it at the source.$"),
        ({"sourcedId": "a", "sms": "x" * 4_097}, "source, declare `sms: text` under `fields`, or set"),
        ({"sourcedId": "a", "sms": "x" * 65_536}, "source, or set"),
        ({"sourcedId": "a", "dateLastModified": "soon"}, "source, or set `unfit_values: null`"),
    ],
    ids=["key", "long", "too long", "cursor"],
)
def test_a_remedy_is_one_that_an_api_table_has(api, server, record, remedy):
    server.put("users", record)

    with pytest.raises(SyncError, match=remedy):
        fitted(api.source(), "fail")


def test_a_stamp_that_cannot_be_read_is_not_taken_for_one_outside_the_window(api, server):
    server.put("users", {"sourcedId": "a", "dateLastModified": "9/1/2026"})
    server.ignores_filter_on = {"dateLastModified"}

    rows, _ = fitted(api.source(), "null", Window(start=datetime(2026, 9, 1, tzinfo=UTC)))

    assert rows["date_last_modified"].to_pylist() == [None]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>Sign in</html>",
        b'{"users":[{"sourcedId":"a"}',
        b"[]",
        b"{}",
        b'{"users":null}',
        b'{"orgs":[]}',
        b'{"users":["a"]}',
        b'{"users":[],"totalCount":"many"}',
        b'{"users":[],"imsx_codeMajor":"failure"}',
        b'{"users":[{"sourcedId":"a","n":NaN}]}',
        b'{"users":[{"sourcedId":"\xff"}]}',
    ],
)
def test_a_body_that_is_not_the_expected_json_fails_and_is_kept(api, server, body):
    server.before = lambda _: Reply(200, body)

    with pytest.raises(SyncError, match="not the expected JSON"):
        api.read()
    assert api.body("pages/000001.json.zst") == body
    assert "not the expected JSON" in api.receipts()[0]["refused"]


@pytest.mark.parametrize("record", [b"{}", b'{"sourcedId":""}', b'{"sourcedId":null}', b'{"sourcedId":[]}'])
def test_a_record_without_an_id_fails(api, server, record):
    server.before = lambda _: Reply(200, b'{"users":[%b]}' % record)

    with pytest.raises(SyncError, match="record 1 has no usable sourcedId"):
        api.read()


def nested(depth, core):
    inside = b"[" * (depth - 1) + core + b"]" * (depth - 1)
    return Reply(200, b'{"users":[{"sourcedId":"a","metadata":%b}]}' % inside)


@pytest.mark.parametrize("core", [b"1", b"1.10"])
def test_nesting_is_allowed_up_to_the_limit(api, server, core):
    server.before = lambda _: nested(MAX_DEPTH, core)

    assert api.ids(paging="none") == ["a"]


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 1_010, 100_000])
def test_deeper_nesting_fails(api, server, depth):
    server.before = lambda _: nested(depth, b"1")

    with pytest.raises(SyncError, match=f"nests deeper than {MAX_DEPTH}"):
        api.read()


def test_a_page_of_wide_records_is_cut_into_batches(api, server):
    server.put("users", *({"sourcedId": f"u{n}", "sms": "x" * 900_000} for n in range(6)))

    batches = list(api.source(paging="none").read_rows(Window(), api.keep))

    assert sum(map(len, batches)) == 6
    assert max(batch.nbytes for batch in batches) <= BATCH_BYTES


def test_a_read_of_keys_only_has_just_those_columns(api, server):
    server.put("users", {"sourcedId": "a", "enabledUser": "perhaps"})
    source = api.source()
    keys = source.describe().keys_only()

    [batch] = source.read_rows(Window(), api.keep, keys)

    assert batch.schema == arrow_schema(keys.columns)
    assert batch.to_pylist() == [{"sourced_id": "a", "_key_1": "a|"}]
