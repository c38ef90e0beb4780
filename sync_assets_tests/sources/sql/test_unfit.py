"""Values that a database holds and Redshift does not, from each reader to the table's policy."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sync_assets.errors import SyncError
from sync_assets.landing.fit import fit
from sync_assets.model.arrow import arrow_schema
from sync_assets.model.schema import Column, TableSchema, Type
from sync_assets.sources.sql.batches import UnfitValue, bounded, conform
from sync_assets_tests.sources.sql.servers import EVERYTHING, POSTGRES, through

# The source's type, a value that fits, one that does not, and the original that is kept of it.
OUT_OF_RANGE = [
    ("date", "9999-12-31", "infinity", "infinity"),
    ("date", "0001-01-01", "-infinity", "-infinity"),
    ("date", "2020-01-01", "0044-03-15 BC", "0044-03-15 BC"),
    ("date", "2020-01-01", "5874897-12-31", "5874897-12-31"),
    ("timestamp", "9999-12-31 23:59:59.999999", "10000-01-01", "10000-01-01 00:00:00"),
    ("timestamp", "2020-01-01", "-infinity", "-infinity"),
    ("timestamptz", "2020-01-01Z", "infinity", "infinity"),
    ("timestamptz", "9999-12-31 23:59:59+05", "9999-12-31 23:59:59-05", "10000-01-01 04:59:59"),
    ("timestamptz", "0001-01-01Z", "0001-01-01 00:00+05", "0001-12-31 19:00:00 BC"),
    ("numeric(5,2)", "999.99", "NaN", "NaN"),
    ("numeric(38,0)", "1", "NaN", "NaN"),
]


def fitted(source, policy):
    """The rows by id, and the originals."""
    rows, originals = {}, []
    for read in source.read_rows(EVERYTHING):
        batch, changed = fit(read, source.describe(), policy, "shop.t")
        assert batch.schema == arrow_schema(source.describe().columns)
        rows |= {row.pop("id"): row for row in batch.to_pylist()}
        originals += changed.to_pylist() if changed else []
    return rows, originals


@through(POSTGRES)
@pytest.mark.parametrize("policy", ["null", "truncate"])
def test_a_value_out_of_range_becomes_null_and_its_row_arrives(db, policy):
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(OUT_OF_RANGE))
    fine, unfit = (", ".join(f"'{case[at]}'" for case in OUT_OF_RANGE) for at in (1, 2))
    others = "true, '-Infinity', 0.1, 'NaN', '\\x00', '24:00:00'"
    db.table(f"id int PRIMARY KEY, b bool, f float8, r real, s text, y bytea, t time, {columns}")
    db.run(f"INSERT INTO $.t VALUES (1, {others}, {fine})")
    clean, none = fitted(db.source(), policy)
    db.run(f"INSERT INTO $.t VALUES (2, {others}, {unfit})", "INSERT INTO $.t VALUES (3)")

    rows, originals = fitted(db.source(), policy)

    assert (rows[1], none) == (clean[1], [])
    assert rows[2] == clean[1] | {f"c{i}": None for i in range(len(OUT_OF_RANGE))}
    assert set(rows[3].values()) == {None}
    assert [(o["key"], o["column"], o["value"].decode()) for o in originals] == [
        ("id=2", f"c{i}", case[3]) for i, case in enumerate(OUT_OF_RANGE)
    ]


@through(POSTGRES)
def test_by_default_it_fails_naming_table_key_and_column(db):
    db.table('id int PRIMARY KEY, "Odd" timestamptz', "1, NULL", "2, '9999-12-31 23:59:59-05'")
    message = "shop.t: in the row with id=2, column Odd is '10000-01-01 04:59:59' in UTC.*`exclude`.*null`"
    with pytest.raises(SyncError, match=message):
        fitted(db.source(), "fail")


@through(POSTGRES)
def test_a_key_out_of_range_is_never_altered(db):
    db.table("n numeric(3), id int, until date, PRIMARY KEY (id, until)", "1, 7, 'infinity'")
    with pytest.raises(SyncError, match="id=7, until='infinity', column until .*never altered.*`where`"):
        fitted(db.source(), "null")


def test_a_value_of_a_column_that_was_widened_meanwhile_is_not_given_up(db):
    db.table("id int PRIMARY KEY, n bigint, d decimal(9,2)", "1, 3000000000, 1234567.89")
    source = db.source()
    for name, narrow in (("n", Type(kind="int32")), ("d", Type(kind="decimal", precision=4, scale=2))):
        with pytest.raises(SyncError, match=f"column {name} "):
            list(source.read_rows(EVERYTHING, schema=TableSchema(columns=(Column(name=name, type=narrow),))))


def batch_of(type_, values):
    schema = TableSchema(
        columns=(Column(name="id", type=Type(kind="int64")), Column(name="v", type=type_)), key=("id",)
    )
    return conform([pa.array(range(len(values))), pa.array(values)], arrow_schema(schema.columns)), schema


def test_unfit_values_stay_with_their_rows_when_batches_are_joined_and_filtered():
    clean, schema = batch_of(Type(kind="date"), ["2020-01-01"])
    mixed, _ = batch_of(Type(kind="date"), ["infinity", "2020-01-02", "-infinity"])

    batches = [b.filter(pc.greater(b["id"], 0)) for b in bounded([clean, mixed, mixed, clean])]
    _, (rows, originals), _ = (fit(batch, schema, "null", "t") for batch in batches)

    assert rows.to_pydict() == {"id": [1, 2] * 2, "v": [date(2020, 1, 2), None] * 2}
    assert originals.select(["key", "value"]).to_pylist() == [{"key": "id=2", "value": b"-infinity"}] * 2
    assert fit(mixed.slice(1, 1), schema, "fail", "t") == (mixed.slice(1, 1).select(["id", "v"]), None)


def test_text_that_is_no_value_of_the_type_is_not_taken_for_one_out_of_range():
    with pytest.raises(UnfitValue) as raised:
        batch_of(Type(kind="decimal", precision=3, scale=1), ["NaN", "1.25"])
    assert raised.value.value == "1.25"


def test_text_that_ends_in_half_a_utf16_unit_follows_the_policy():
    batch, schema = batch_of(Type(kind="text", length=9), ["é".encode("utf-16-le"), b"a\0b", None])
    assert fit(batch, schema, "truncate", "t")[0]["v"].to_pylist() == ["é", "a", None]
    assert fit(batch, schema, "null", "t")[0]["v"].to_pylist() == ["é", None, None]
