"""Publishing a landed SQL extraction again."""

import json

import pytest
from click.testing import CliRunner

from sync_assets.cli.main import cli
from sync_assets.errors import SyncError, TransientError
from sync_assets.landing.log import MANIFEST
from sync_assets.model.mark import Span
from sync_assets.sync.replay import replay


@pytest.fixture
def history(world):
    """Three entries. The source is gone afterwards, so a replay cannot be reading it."""
    world.put(1, "first", 1)
    world.sync(10)
    world.put(2, "second", 11)
    world.put(3, "second", 11)
    world.sync(20)
    world.put(3, "third", 21)
    world.sync(30)
    world.configure(url="postgresql://nobody@127.0.0.1:1/nothing")
    return world.log()


def url(log, number):
    return log.files(log.entry(number)).url()


def test_a_replay_restores_its_rows_and_moves_none_backwards(world, history):
    world.query("DELETE FROM @items WHERE id > 1")
    world.query("UPDATE @items SET name = 'not replaced'")

    code, output = world.cli(
        "replay", url(history, 2).removeprefix(f"s3://{history.folder.bucket}/").rstrip("/")
    )

    assert (code, "2 inserted" in output) == (0, True)
    assert world.items() == {1: "not replaced", 2: "second", 3: "third"}
    assert (world.ledger()[3:], history.length()) == ([(2, "replayed")], 3)


def test_a_replay_of_a_replaced_entry_only_records_that(world):
    world.put(1, "deleted since", 1)
    world.sync(10)
    world.source("DELETE FROM items")
    world.sync(20, full=True)

    replay(*world.parts(), url(world.log(), 1))

    assert (world.items(), world.ledger()[2:]) == ({}, [(1, "superseded")])


def test_a_replay_of_an_unpublished_entry_brings_the_earlier_ones_along(world):
    world.put(1, "a", 1)
    world.extract(10)
    world.put(2, "b", 11)
    world.extract(20)
    replay(*world.parts(), url(world.log(), 2))
    assert world.items() == {1: "a", 2: "b"}


def test_a_replay_whose_reply_is_lost_adds_one_ledger_row(world, history, monkeypatch):
    warehouse = world.connections.warehouse
    transaction = warehouse.transaction

    def commit_and_vanish(batch):
        transaction(batch)
        raise TransientError("connection lost")

    monkeypatch.setattr(warehouse, "transaction", commit_and_vanish)
    replay(*world.parts(), url(history, 2))
    assert world.ledger()[3:] == [(2, "replayed")]


@pytest.mark.parametrize("number", [2, 3], ids=["its own", "a later one"])
@pytest.mark.parametrize("harm", ["was changed", "is missing"])
def test_a_harmed_part_is_refused_by_name(world, history, number, harm):
    manifest = history.manifest(history.entry(number))
    [part], folder = manifest.files, history.files(manifest)
    folder.put(part.name, bytes(part.size)) if harm == "was changed" else folder.delete([part.name])

    code, output = world.cli("replay", url(history, 2))

    assert (code, f"{folder.url(part.name)} {harm}" in output, len(world.ledger())) == (1, True, 3)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"format_version": 3}, "has format version 3"), ({"mode": "full"}, "was changed")],
)
def test_a_changed_manifest_is_refused_by_name(world, history, change, complaint):
    folder = history.files(history.entry(2))
    folder.put(MANIFEST, json.dumps(json.loads(folder.get(MANIFEST)) | change).encode())
    with pytest.raises(SyncError, match=f"{folder.url(MANIFEST)} {complaint}"):
        replay(*world.parts(), folder.url())


def test_a_row_outside_the_manifests_window_is_refused(world):
    world.sync(10)
    world.put(1, "too early", 5)
    source, land = world.plan(20)
    read = source.read
    source.read = lambda span, *rest: read(Span(window=span.window.model_copy(update={"start": None})), *rest)
    entry = land()

    with pytest.raises(SyncError, match="id=1 lies outside the window"):
        replay(*world.parts(), world.log().files(entry).url())
    assert world.items() == {}


def test_a_prefix_without_an_entry_or_a_table_is_refused(world, history):
    assert world.cli("replay", url(history, 2)[:-4] + "000/")[0] == 1
    code, output = world.cli("replay", "s3://elsewhere/x")
    assert (code, "belongs to no table" in output) == (2, True)


def test_the_command_replays_even_if_dagsters_instance_is_gone(world):
    world.put(1, "a", 1)
    world.sync(10)
    world.query("UPDATE @items SET name = 'by hand'")
    env = {"SYNC_CONFIG": str(world.path), "DAGSTER_HOME": str(world.path.parent / "gone")}

    result = CliRunner().invoke(cli, ["replay", url(world.log(), 1)], env=env)

    assert (result.exit_code, "Dagster was not told" in result.output, world.items()) == (0, True, {1: "a"})
