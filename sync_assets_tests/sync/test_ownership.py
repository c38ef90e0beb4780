"""A log belongs to one source, one target and one way of comparing keys."""

import psycopg
import pytest
from sqlalchemy import make_url

from sync_assets.errors import SyncError
from sync_assets.landing.store import Folder
from sync_assets.model.identity import Origin
from sync_assets.sync.publish import publish
from sync_assets.sync.replay import replay
from sync_assets.sync.verify import verify
from sync_assets.warehouse import probes
from sync_assets_tests.world import WAREHOUSES, local


@pytest.fixture
def production(world):
    world.put(1, "production", 1)
    world.sync(10)
    return world


@pytest.fixture
def other_database(world):
    """The URL of a database with the same table and other rows."""
    world.source(f"CREATE DATABASE {world.name}")
    url = (
        make_url(world.env["SOURCE_URL"])
        .set(drivername="postgresql", database=world.name)
        .render_as_string(False)
    )
    with psycopg.connect(url, autocommit=True) as other:
        other.execute(f"CREATE SCHEMA {world.name}")
        other.execute(
            f"CREATE TABLE {world.name}.items (id int PRIMARY KEY, name varchar(20), stamp timestamp)"
        )
        other.execute(f"INSERT INTO {world.name}.items VALUES (2, 'staging', %s)", [local(11)])
    yield url
    world.source(f"DROP DATABASE {world.name} WITH (FORCE)")


def as_another_warehouse(world, monkeypatch):
    monkeypatch.setattr(probes, "warehouse_id", lambda _: "another namespace/dev")
    world.document["warehouse"]["host"] = "localhost"
    world.configure()


@pytest.mark.parametrize("strategy", ["window", "snapshot"])
def test_staging_is_refused_the_log_of_production_even_for_a_full_run(production, other_database, strategy):
    world, objects = production, production.objects()
    world.configure(
        {"items": {"strategy": strategy}}, url=other_database, target_schema=f"{world.name}_staging"
    )
    both = rf"from .* would read .*/{world.name}; it feeds {world.name}.items .* {world.name}_staging.items"

    for full in (False, True):
        with pytest.raises(SyncError, match=f"{both}.*landing.prefix.*--accept-move"):
            world.sync(20, full=full)
    with pytest.raises(SyncError, match=f"feeds {world.name}.items .* would feed {world.name}_staging.items"):
        publish(*world.parts(), world.log().head())

    assert world.objects() == objects


def test_another_database_is_neither_read_nor_compared_until_its_move_is_accepted(production, other_database):
    world = production
    world.configure(url=other_database)
    with pytest.raises(SyncError, match="--accept-move.*--full"):
        world.sync(20)
    with pytest.raises(SyncError, match="--accept-move"):
        verify(*world.parts(), repair=True, allow_drop=True)

    assert world.cli("run", "--accept-move", "--until", local(20))[0] == 0

    assert (world.extract(30).mode, world.items()) == ("delta", {1: "production", 2: "staging"})


def test_a_full_run_reloads_the_same_target_from_another_database(production, other_database):
    production.configure(url=other_database)
    production.sync(20, full=True)
    assert (production.items(), production.extract(30).mode) == ({2: "staging"}, "delta")


def test_new_addresses_of_the_same_servers_need_no_confirming(production):
    world = production
    world.document["warehouse"]["host"] = "localhost"
    world.configure(url=world.env["SOURCE_URL"].replace("127.0.0.1", "localhost"))
    world.sync(20)
    world.document["warehouse"] = WAREHOUSES["data_api"]
    world.configure()
    world.put(1, "later", 21)

    assert (world.sync(30).updated, world.items()) == (1, {1: "later"})


def test_a_second_warehouse_with_the_same_names_is_refused(production, monkeypatch):
    as_another_warehouse(production, monkeypatch)
    with pytest.raises(SyncError, match="feeds .* at 127.0.0.1.* would feed .* at localhost"):
        production.extract(20)


def test_a_moved_target_is_built_from_the_log_and_the_old_one_is_refused(production):
    world = production
    world.configure(target_schema=f"{world.name}_new")

    assert world.sync(20, accept_move=True).entries == range(1, 3)

    assert world.target(f"SELECT name FROM {world.name}_new.items") == [("production",)]
    world.configure(target_schema=world.name)
    with pytest.raises(SyncError, match=f"feeds {world.name}_new.items"):
        world.sync(30)


def test_a_new_warehouse_is_filled_without_the_source_once_that_is_confirmed(production, monkeypatch):
    world = production
    world.target(f"DROP SCHEMA {world.name} CASCADE")
    world.source("DROP TABLE items")
    as_another_warehouse(world, monkeypatch)
    parts = world.parts()
    url = parts.log.files(parts.log.head()).url()
    with pytest.raises(SyncError, match="--accept-move"):
        replay(*parts, url)

    assert world.cli("replay", url, "--accept-move")[0] == 0
    assert world.items() == {1: "production"}


def test_a_copy_of_a_log_may_feed_another_target(production):
    world, root = production, production.connections.root
    for name in world.objects():
        Folder(root.client, root.bucket, f"{root.prefix}copy/").put(name, root.get(name))
    world.document["landing"]["prefix"] += "/copy"
    world.configure(target_schema=f"{world.name}_copy")

    world.sync(20)

    assert world.target(f"SELECT name FROM {world.name}_copy.items") == [("production",)]


def test_an_extraction_needs_no_word_of_the_warehouse(production, monkeypatch):
    monkeypatch.delenv("REDSHIFT_HOST")
    production.configure()
    assert production.extract(20).number == 2


def test_a_key_that_comes_to_ignore_case_is_refused_until_a_full_run(world):
    world.source("CREATE EXTENSION IF NOT EXISTS citext SCHEMA public")
    world.source("CREATE TABLE codes (code text PRIMARY KEY, n int, stamp timestamp)")
    world.source("INSERT INTO codes VALUES ('Abc', 1, %s)", local(1))
    world.configure({"codes": {"deletes": "mark"}})
    world.sync(10, "codes")
    world.source("ALTER TABLE codes ALTER code TYPE citext")
    world.source("UPDATE codes SET n = 2, stamp = %s", local(11))

    with pytest.raises(SyncError, match="compares the key changed.*--full"):
        world.sync(20, "codes")
    with pytest.raises(SyncError, match="compares the key changed"):
        verify(*world.parts("codes"), repair=True, keys_only=True, allow_drop=True)
    world.sync(20, "codes", full=True)

    assert world.query("SELECT code, n, _deleted_at FROM @codes") == [("Abc", 2, None)]


@pytest.mark.parametrize("strategy", ["window", "snapshot"])
def test_a_new_key_leaves_one_row_for_each_however_many_reloads_were_landed(world, strategy):
    options = {"deletes": "mark", "strategy": strategy}
    world.configure({"items": options})
    world.put(1, "a", 1)
    world.put(2, "b", 1)
    world.sync(10)
    world.configure({"items": {**options, "key": "name"}})
    world.extract(20, full=strategy == "window")

    world.sync(30, full=strategy == "window")

    assert world.query("SELECT id, _deleted_at FROM @items ORDER BY id") == [(1, None), (2, None)]


@pytest.mark.parametrize("old_format", [False, True])
def test_a_part_that_was_replaced_by_one_of_the_same_size_is_refused(world, old_format, monkeypatch):
    if old_format:
        put = Folder.put
        monkeypatch.setattr(Folder, "put", lambda *arguments: put(*arguments) and None)
    world.sync(10)
    world.put(1, "genuine", 11)
    entry, log = world.extract(20), world.log()
    [part] = log.manifest(entry).files
    log.files(entry).put(part.name, log.read(log.manifest(entry), part).replace(b"genuine", b"swapped"))

    with pytest.raises(SyncError, match=f"{part.name} of entry 2 was changed"):
        publish(*world.parts(), entry)
    assert world.items() == {}


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ({"server_id": "after a failover"}, True),
        ({"address": "alias:5432/shop"}, True),
        ({"database_id": "16384"}, True),
        ({"address": "standby:5432/shop", "server_id": "another"}, False),
        ({"database_id": "701/16384"}, False),
        ({"database_id": "6384"}, False),
    ],
)
def test_a_database_is_known_by_its_id_and_by_its_address_or_server(other, same):
    origin = Origin(address="primary:5432/shop", database_id="700/16384", server_id="one")
    assert origin.same_database(origin.model_copy(update=other)) == same


@pytest.mark.parametrize(
    ("fine", "coarse", "key"),
    [
        ("timestamp", "date", "'2020-01-01 10:00'"),
        ("timestamp", "timestamp(0)", "'2020-01-01 10:00:00.25'"),
        ("numeric(10,2)", "int", "1.25"),
        ("float8", "real", "0.1"),
    ],
)
def test_a_key_that_the_source_has_rounded_is_refused_until_a_full_run(world, fine, coarse, key):
    world.source(f"CREATE TABLE keyed (k {fine} PRIMARY KEY, name text, stamp timestamp)")
    world.source(f"INSERT INTO keyed VALUES ({key}, 'old', %s)", local(1))
    world.configure({"keyed": {"deletes": "mark"}})
    world.sync(10, "keyed")
    world.source(f"ALTER TABLE keyed ALTER k TYPE {coarse}")
    world.source("UPDATE keyed SET name = 'new', stamp = %s", local(11))

    with pytest.raises(SyncError, match="the key column k changed from .* may have rounded"):
        world.sync(20, "keyed")
    world.sync(20, "keyed", full=True)

    assert world.query("SELECT name FROM @keyed") == [("new",)]
