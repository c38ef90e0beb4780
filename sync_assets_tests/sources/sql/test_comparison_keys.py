"""Two keys must have the same comparison key exactly when the source finds them equal."""

import psycopg
import pytest

from sync_assets_tests.sources.sql.servers import POSTGRES, SQL_SERVER, read, through

SPELLINGS = ["abc", "ABC", "abc ", " abc", "àbc", "ÀBC", "abd", "abc|", "", " "]


def assert_comparison_keys_agree(db, type_, values, equal="a.k = b.k"):
    prefix = db.pick("", "N")
    db.table(f"id int, k {type_}", *(f"{i}, {prefix}'{value}'" for i, value in enumerate(values)))
    source = db.source(key="k")
    assert source.describe().match == ("_key_1",)
    keys = {row["id"]: row["_key_1"] for row in read(source).to_pylist()}
    same = {(a, b) for a in keys for b in keys if keys[a] == keys[b]}
    assert same == set(db.run(f"SELECT a.id, b.id FROM $.t AS a JOIN $.t AS b ON {equal}"))
    assert not any(key.endswith(" ") for key in keys.values())
    assert max(len(key.encode()) for key in keys.values()) <= source.describe().column("_key_1").type.length


def create_or_skip(db, statement):
    try:
        db.run(statement)
    except psycopg.NotSupportedError as error:
        pytest.skip(f"this build of PostgreSQL cannot: {error}")


@pytest.mark.parametrize("type_", ["varchar(4)", "char(4)"])
def test_under_the_default_collation(db, type_):
    assert_comparison_keys_agree(db, type_, SPELLINGS)


@through(SQL_SERVER)
@pytest.mark.parametrize("type_", ["varchar(4)", "nvarchar(4000)"])
@pytest.mark.parametrize("collation", ["CI_AS", "CS_AS", "CI_AI", "BIN2"])
def test_under_sql_servers_collations(db, type_, collation):
    assert_comparison_keys_agree(db, f"{type_} COLLATE Latin1_General_{collation}", SPELLINGS)


@through(POSTGRES)
@pytest.mark.parametrize("locale", ["und-u-ks-level1", "und-u-ks-level2", "und-u-ks-level1-kc-true", "und"])
def test_under_a_nondeterministic_collation(db, locale):
    create_or_skip(
        db, f"CREATE COLLATION $.loose (provider = icu, locale = '{locale}', deterministic = false)"
    )
    assert_comparison_keys_agree(db, "varchar(4) COLLATE $.loose", [*SPELLINGS, "a\u0300bc"])


@through(POSTGRES)
def test_citext(db):
    create_or_skip(db, f"CREATE EXTENSION citext SCHEMA {db.schema}")
    assert_comparison_keys_agree(db, "$.citext", SPELLINGS, equal="a.k OPERATOR($.=) b.k")


@through(POSTGRES)
@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("numeric", ["1", "1.0", "10", "0.1"]),
        ("interval", ["1 day", "24 hours", "1 month", "30 days", "1 s"]),
    ],
)
def test_types_that_arrive_as_text_and_have_several_spellings(db, type_, values):
    assert_comparison_keys_agree(db, type_, values)


@through(SQL_SERVER)
@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("datetime2(7)", ["2020-01-01 00:00:00.1234567", "2020-01-01 00:00:00.1234568"]),
        ("time(7)", ["00:00:00.1234567", "00:00:00.1234568"]),
        ("datetimeoffset(7)", ["2020-01-01 01:00:00.1234567 +01:00", "2020-01-01 00:00:00.1234567 +00:00"]),
    ],
)
def test_keys_with_a_seventh_digit(db, type_, values):
    db.needs_sql_server("seventh digit")
    assert_comparison_keys_agree(db, type_, values)


def test_numbers_and_guids_need_no_comparison_key(db):
    db.table(f"a int, b {db.pick('uuid', 'uniqueidentifier')}, c varchar(3), PRIMARY KEY (a, b, c)")
    assert db.source().describe().match == ("a", "b", "_key_3")
