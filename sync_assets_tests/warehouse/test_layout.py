"""A target's dist and sort keys outlast the replacement of their columns, and a kill in the midst of it."""

from itertools import count

import pytest

from sync_assets.errors import SyncError, TransientError
from sync_assets.sync.publish import publish
from sync_assets.warehouse.layout import layout, released, restore
from sync_assets_tests.warehouse.users import sign_in_as_new_user

KEYS = {"distkey": "id", "sortkey": ["stamp", "id"]}


class Killed(BaseException):
    pass


class Dying:
    """An executor whose process is killed after so many changes: nothing that it tries later arrives."""

    def __init__(self, warehouse, changes):
        self.warehouse, self.changes = warehouse, changes

    def __getattr__(self, name):
        return getattr(self.warehouse, name)

    def _send(self, send, sql):
        if self.changes == 0:
            raise Killed
        self.changes -= "_sync_layout" in str(sql) or "ALTER" in str(sql)
        return send(sql)

    def query(self, sql):
        if self.changes and sql.startswith("SELECT"):
            return self.warehouse.query(sql)
        return self._send(self.warehouse.query, sql)

    def transaction(self, statements):
        return self._send(self.warehouse.transaction, statements)


def keys(world):
    """The dist key, the sort key, and whether each of them is AUTO."""
    oid = f"'{world.name}.items'::regclass"
    [(style,)] = world.target(f"SELECT releffectivediststyle FROM pg_class_info WHERE reloid = {oid}")
    [(first,)] = world.target(f"SELECT sortkey1 FROM svv_table_info WHERE table_id = {oid}")
    found = layout(world.connections.warehouse, world.parts().target.names, "items")
    return *found, style >= 10, (first or "").startswith("AUTO(")


def notes(world):
    return world.target(
        "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tablename LIKE %s",
        world.name,
        "_sync_layout%",
    )


def let_redshift_choose(world):
    for clause in ("DISTKEY id", "DISTSTYLE AUTO", "SORTKEY (stamp, id)", "SORTKEY AUTO"):
        world.query(f"ALTER TABLE @items ALTER {clause}")


@pytest.mark.parametrize("auto", [False, True], ids=["chosen", "auto"])
@pytest.mark.parametrize("retyped", [False, True], ids=["widened", "retyped"])
def test_a_kill_after_any_statement_loses_no_key(world, auto, retyped):
    world.source("ALTER TABLE items ALTER id TYPE numeric(9)")
    world.configure({"items": {} if auto else KEYS})
    world.put(1, "a", 1)
    world.sync(10)
    if auto:
        let_redshift_choose(world)

    for changes in count(1):
        wider = f"numeric({9 + changes})"
        other = "varchar(9)" if changes % 2 else "int USING id::int"
        world.source(f"ALTER TABLE items ALTER id TYPE {other if retyped else wider}")
        parts, entry = world.parts(), world.extract(10 + 10 * changes, full=retyped)
        dying = Dying(parts.target.warehouse, changes)
        try:
            publish(*parts.through(dying), entry)
        except Killed:
            parts.target.warehouse.close()
        publish(*parts, entry)

        assert (keys(world), notes(world)) == (("id", ["stamp", "id"], auto, auto), []), changes
        assert [str(id_) for id_ in world.items()] == ["1"]
        if dying.changes:
            break
    assert changes > 6


def test_keys_that_redshift_chose_stay_its_choice_for_a_user_who_cannot_see_that(world):
    sign_in_as_new_user(world, "data_api")
    world.put(1, "a", 1)
    world.sync(10)
    let_redshift_choose(world)
    world.source("ALTER TABLE items ALTER id TYPE bigint")

    world.sync(20)

    assert keys(world) == ("id", ["stamp", "id"], True, True)


def test_keys_that_were_set_by_hand_do_not_become_auto(world):
    world.put(1, "a", 1)
    world.sync(10)
    world.query("ALTER TABLE @items ALTER DISTKEY id, ALTER SORTKEY (id)")
    world.source("ALTER TABLE items ALTER id TYPE bigint")

    world.sync(20)

    assert keys(world) == ("id", ["id"], False, False)


@pytest.fixture
def keyed(world):
    """The arguments that release `name`, the dist key and half of the sort key."""
    world.configure({"items": {"distkey": "name", "sortkey": ["name", "id"]}})
    world.put(1, "a", 1)
    world.sync(10)
    return world.connections.warehouse, world.parts().target.names, "items", {"name"}


@pytest.mark.parametrize("successor", [None, "SUPER"])
def test_a_column_that_can_be_no_key_any_more_leaves_the_rest_of_the_keys(world, keyed, successor):
    with released(*keyed):
        world.query("ALTER TABLE @items DROP COLUMN name")
        if successor:
            world.query(f"ALTER TABLE @items ADD COLUMN name {successor}")

    assert (keys(world), notes(world)) == ((None, ["id"], True, False), [])


def test_a_failed_change_gets_its_keys_back_at_once(world, keyed):
    with pytest.raises(SyncError, match="division by zero"), released(*keyed):
        world.query("SELECT 1 / 0")
    assert (keys(world), notes(world)) == (("name", ["name", "id"], False, False), [])


def test_a_change_that_another_run_restored_the_keys_under_is_a_passing_fault(world, keyed):
    def change():
        with released(*keyed):
            restore(*keyed[:2])
            world.query("ALTER TABLE @items DROP COLUMN name")

    with pytest.raises(TransientError, match="another run"):
        change()
    assert keys(world)[:2] == ("name", ["name", "id"])


@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [
        ("ALTER TABLE @items ALTER DISTKEY id, ALTER SORTKEY (stamp)", ("id", ["stamp"])),
        ("DROP TABLE @items", ("name", ["name", "id"])),
    ],
)
def test_what_was_done_by_hand_after_a_kill_is_respected(world, keyed, meanwhile, expected):
    with pytest.raises(Killed), released(*keyed):
        raise Killed
    world.query(meanwhile)

    world.sync(20)

    assert (keys(world)[:2], notes(world)) == (expected, [])


def test_an_interleaved_key_is_not_given_up_since_it_could_not_be_put_back(world, keyed):
    world.query("CREATE TABLE @woven (id INT, name VARCHAR(9)) INTERLEAVED SORTKEY (id, name)")
    with pytest.raises(SyncError, match="interleaved"), released(*keyed[:2], "woven", {"name"}):
        pass
    assert layout(*keyed[:2], "woven") == (None, ["id", "name"])
