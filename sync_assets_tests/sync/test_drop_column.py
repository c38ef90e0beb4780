"""Taking back a column that should never have been synced."""

import pytest

from sync_assets.landing.parts import read_part
from sync_assets.sync.publish import publish

SECRET = "078-05-1120"


@pytest.fixture
def leaked(world):
    world.put(1, SECRET, 1)
    world.put(2, SECRET, 11)
    world.sync(10)
    world.sync(20)
    return world


def columns(world):
    return [
        name
        for (name,) in world.target(
            "SELECT attname::text FROM pg_attribute WHERE attrelid = 'items'::regclass AND attnum > 0"
        )
    ]


def files_with_the_secret(world):
    root = world.connections.root
    parts = [name for name in world.objects() if name.endswith(".parquet")]
    return [name for name in parts if any(SECRET in str(b.to_pylist()) for b in read_part(root.get(name)))]


def test_one_command_removes_it_from_the_target_and_from_s3(leaked):
    world = leaked
    part = world.connections.root.get(files_with_the_secret(world)[0])
    world.log().staging.put(f"diff_{'0' * 32}/killed.parquet", part)
    world.configure({"items": {"sortkey": "id"}}, exclude=["name"])

    code, output = world.cli("drop-column", world.name, "Name")

    assert (code, "removed name from the target" in output) == (0, True), output
    assert ("name" in columns(world), files_with_the_secret(world)) == (False, [])
    assert world.query("SELECT id FROM @items ORDER BY id") == [(1,), (2,)]
    assert not world.sync(30).rebuilt


@pytest.mark.parametrize(
    ("column", "complaint"), [("name", "Add it to `exclude`"), ("nmae", "no column nmae. Did you mean name?")]
)
def test_a_column_that_is_still_synced_or_misspelled_changes_nothing(leaked, column, complaint):
    code, output = leaked.cli("drop-column", f"{leaked.name}.items", column)
    assert (code, complaint in output, leaked.log().length()) == (2, True, 2), output


def test_a_view_that_is_bound_to_it_is_named_before_the_table_is_read(leaked):
    leaked.target("CREATE VIEW people AS SELECT name FROM items")
    leaked.configure({"items": {"exclude": "name"}})
    code, output = leaked.cli("drop-column", f"{leaked.name}.items", "name")
    assert (code, "people is bound to column name" in output, leaked.log().length()) == (1, True, 2)


def test_a_rebuild_does_not_bring_an_excluded_column_back(leaked):
    leaked.configure({"items": {"exclude": "name"}})
    leaked.target("ALTER TABLE items DROP COLUMN name")
    parts = leaked.parts()

    publish(*parts, parts.log.head())

    assert ("name" in columns(leaked), leaked.query("SELECT COUNT(*) FROM @items")) == (False, [(2,)])


@pytest.mark.parametrize("published", [True, False], ids=["dropped by hand", "never published"])
def test_it_is_removed_from_s3_where_the_target_lacks_it(world, published):
    world.source("CREATE TABLE other (id int PRIMARY KEY, stamp timestamp)")
    world.put(1, SECRET, 1)
    (world.sync if published else world.extract)(10)
    world.configure({"items": {}, "other": {}}, exclude=["name"])
    world.sync(20)
    world.target("ALTER TABLE items DROP COLUMN IF EXISTS name")

    code, output = world.cli("drop-column", world.name, "NA_ME")

    assert (code, files_with_the_secret(world)) == (0, []), output


@pytest.mark.parametrize("options", [{"exclude": "NAME"}, {"columns": "id"}], ids=str)
def test_a_rebuild_does_not_bring_back_a_column_that_is_left_out(leaked, options):
    leaked.configure({"items": options})
    leaked.sync(30)
    leaked.target("ALTER TABLE items DROP COLUMN name; TRUNCATE items")

    assert (leaked.sync(40).rebuilt, "name" in columns(leaked)) == (True, False)


@pytest.mark.parametrize(
    ("kept", "excluded"), [("Ref", "ref"), ("ref", "Ref"), ("_ref", "ref"), ("ref", "ref, old")]
)
def test_excluding_one_of_two_columns_of_like_names_keeps_the_other(world, kept, excluded):
    world.put(1, "a", 1)
    world.source(
        f"""ALTER TABLE items ADD "{kept}" text DEFAULT 'kept', ADD "{excluded}" text DEFAULT 'no'"""
    )
    world.configure({"items": {"exclude": excluded}})
    world.sync(10)

    assert world.query("SELECT ref FROM @items") == [("kept",)]
