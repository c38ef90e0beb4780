"""The ways in which sync.yaml names columns, and the source's own `exclude`."""

import pytest

from sync_assets.errors import SyncError
from sync_assets.settings import TableConfig
from sync_assets_tests.sources.sql.servers import read, source_config, through

pytestmark = through(["postgresql+psycopg", "mssql+mssqlpython"])

PEOPLE = 'id int PRIMARY KEY, ssn int, "Date Of Birth" date, "last, first" int, "last" int, changed stamp'
ALL = ["id", "ssn", "date_of_birth", "last_first", "last", "changed"]


def synced(source):
    return read(source).column_names


@pytest.mark.parametrize("under", ["table", "defaults", "source"])
def test_a_comma_list_is_a_list_unless_a_column_has_that_name(db, under):
    db.table(PEOPLE)
    for typed, left_out in [
        ("ssn, Date Of Birth", {"ssn", "date_of_birth"}),
        ("SSN,date_of_birth,", {"ssn", "date_of_birth"}),
        (["ssn, last", "[Date Of Birth]"], {"ssn", "last", "date_of_birth"}),
        ("last, first", {"last_first"}),
        ("[last, first], [ssn]", {"last_first", "ssn"}),
    ]:
        own = {"exclude": typed}
        settings = {"table": {}, "defaults": {"defaults": own}, "source": own}[under]
        source = db.source(settings=settings, **(own if under == "table" else {}))
        assert synced(source) == [name for name in ALL if name not in left_out], typed


def test_key_and_columns_take_comma_lists(db):
    db.table(PEOPLE)
    source = db.source(key="id, ssn", columns="changed, last")
    assert (source.describe().key, synced(source)) == (("id", "ssn"), ["id", "ssn", "last", "changed"])


def test_no_table_overrides_the_sources_exclude(db):
    db.table(PEOPLE)
    settings = {"exclude": ["ssn", "in_another_table"]}
    assert "ssn" not in synced(db.source(settings=settings, exclude=[]))
    assert synced(db.source(settings=settings, columns=["id", "ssn"])) == ["id"]
    assert synced(db.source(settings=settings, exclude=["last"])) == [
        "id",
        "date_of_birth",
        "last_first",
        "changed",
    ]


def test_the_sources_exclude_takes_every_spelling_of_a_name(db):
    db.table('id int, tax_id int, "Tax ID" int')
    assert synced(db.source(settings={"exclude": "tax_id"})) == ["id"]


@pytest.mark.parametrize(("name", "role"), [("id", "part of the key"), ("changed", "the cursor")])
def test_the_sources_exclude_cannot_take_the_key_or_the_cursor(db, name, role):
    db.table(PEOPLE)
    with pytest.raises(SyncError, match=f"{name} is {role}.*Take it off the source's `exclude`"):
        db.source(settings={"exclude": [name]}, cursor="changed").describe()


def test_every_wrong_name_of_a_table_is_reported_at_once(db):
    db.table(PEOPLE)
    with pytest.raises(SyncError) as raised:
        db.source(cursor="chnged", key="idd", exclude="snn, last").describe()
    assert [line.partition(", but")[0] for line in str(raised.value).splitlines()] == [
        "shop.t: `exclude` names snn",
        "shop.t: `key` names idd",
        "shop.t: `cursor` names chnged",
    ]


def test_excludes_agrees_with_what_is_read(db):
    db.table(PEOPLE)
    listed_as, options = f"{db.schema}.t", {"strategy": "snapshot", "exclude": ["last, first", "[SSN]"]}
    source = source_config(db.url, exclude="date_of_birth, other", tables={listed_as: options})
    table = TableConfig("shop", "t", listed_as, source, source.tables[listed_as])
    columns = ["id", "ssn", "Date Of Birth", "last, first", "last", "changed"]

    assert [c for c in columns if not table.excludes(c)] == ["id", "changed"]
    assert [c for c in columns if table.excludes(c, surely=True)] == ["last, first"]
    assert synced(db.source(settings={"exclude": source.exclude}, **options)) == ["id", "last", "changed"]
    assert (table.excludes("Date Of Birth"), table.excludes("id")) == (True, False)
