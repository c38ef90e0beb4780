"""discover with patterns and --write, against real sources."""

import pytest

from sync_assets.config import load_config
from sync_assets.errors import ConfigError
from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.sources.patterns import matching_tables

NAMES = ["dbo.[Order Details]", "dbo.o", "dbo.[a.b]", "Sales.Customer", "Sales.Currency", "crm.customer"]


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        (["sales.*"], ["Sales.Customer", "Sales.Currency"]),
        (["CUSTOMER"], ["Sales.Customer", "crm.customer"]),
        (["*.cu?rency", "o", "dbo.o"], ["dbo.o", "Sales.Currency"]),
        (["[dbo].[Order Details]"], ["dbo.[Order Details]"]),
        (["dbo.[order*"], ["dbo.[Order Details]"]),
        (["dbo.Order Details"], ["dbo.[Order Details]"]),
        (['"dbo"."a.b"'], ["dbo.[a.b]"]),
    ],
)
def test_a_pattern_is_a_glob_in_any_case_whose_brackets_are_text(patterns, matched):
    assert matching_tables("shop", patterns, NAMES) == matched


@pytest.mark.parametrize(
    ("pattern", "near"),
    [("Sales.Custmer", "Sales.Customer"), ("sale.*", r"Sales.\*"), ("Sales", r"Sales.\*")],
)
def test_each_pattern_must_match(pattern, near):
    with pytest.raises(ConfigError, match=f"Did you mean {near}"):
        matching_tables("shop", ["dbo.*", pattern], NAMES)


def targets(world):
    return {table.listed_as: table.name for table in load_config(world.path).tables}


def test_only_matching_tables_that_are_not_listed_are_tried_and_added(world):
    name = world.name
    world.source("CREATE TABLE orders (id int PRIMARY KEY, stamp timestamp NOT NULL)")
    world.source("CREATE VIEW broken AS SELECT 1 / count(*) AS n FROM items")
    # A bare name in sync.yaml means the table in the search path, and not its namesake.
    bare = f"{name}_bare"
    world.source(f"CREATE TABLE public.{bare} (id int); CREATE TABLE {bare} (id int)")
    world.settings["tables"] = {f"[{name.upper()}].[Items]": {"target": f"{name}_orders"}, bare: {}}
    world.configure()
    before = targets(world)
    try:
        code, output = world.cli("discover", name, f"{name}.ORD*", f"{name}.items", bare, "--write")
    finally:
        world.source(f"DROP TABLE public.{bare}")
    written = world.path.read_bytes()

    assert targets(world) == before | {
        f"{name}.orders": f"{name}_orders_2",
        f"{name}.{bare}": f"{name}_{bare}",
    }
    assert (code, "broken" in output) == (0, False)
    assert output.startswith(f"Added 2 tables to {world.path}:\n  {name}.orders: {{cursor: stamp, target: ")
    assert output.endswith(f"It already listed 2 tables that matched.\nNext: sync-assets run {name}\n")

    code, output = world.cli("discover", name, f"{name}.*", "--write")
    assert (code, "Nothing to add" in output, "broken: division by zero" in output) == (0, True, True)
    assert world.cli("discover", name, f"{name}.broken", "--write")[0] == 1
    assert world.cli("discover", name, f"{name}.absent", "--write")[0] == 2
    assert f"{name}.orders: {{cursor: stamp" in world.cli("discover", name, f"{name}.orders")[1]
    assert "SYNC_CONFIG names" in world.cli("discover", "app", "--write")[1]
    assert world.path.read_bytes() == written


def test_collections_are_added_and_the_next_command_loads_them(world):
    with OneRosterServer("id", "s3cret") as server:
        server.fill("orgs", 2)
        world.use_api(server, {"people": {"collection": "users"}})

        code, output = world.cli("discover", world.name, "users", "org*", "--write")
        command = output.splitlines()[-1].removeprefix("Next: sync-assets ").split()

        assert (code, list(targets(world))) == (0, ["people", "orgs"])
        assert world.cli(*command)[0] == 0
    assert world.query("SELECT COUNT(*) FROM @orgs")[0][0] == 2
