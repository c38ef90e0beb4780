"""What format 2 left on S3 and in the warehouse. Every later release must pass these, with the files unchanged."""

import hmac
from datetime import timedelta

import pytest

from sync_assets.landing.log import PUBLISHED as PUBLISHED_NOTE
from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.sync.deferral import NotedPosition
from sync_assets.sync.prune import prune
from sync_assets.sync.publish import publish
from sync_assets.sync.replay import replay
from sync_assets_tests.history.kept import everything, names, versions
from sync_assets_tests.proofs.formats.fields import stored_fields
from sync_assets_tests.proofs.formats.site import LOGIN, Site, fixture_of, hour
from sync_assets_tests.proofs.oracle import HASH_KEY
from sync_assets_tests.proofs.test_format_v1 import LANDED, PUBLISHED, orders, results

TABLES = ("shop.orders", "shop.customers", "shop.stock", "school")
CUSTOMERS = [(1, "Oslo", False), (2, "Tromsø", True), (3, "Bodø", False)]
RESULTS = [("r1", 81.5, "zoë", 1), ("r2", 40, "zoë", 2)]


@pytest.fixture
def site(world):
    """Its sources are empty."""
    with OneRosterServer(*LOGIN) as server:
        made = Site(world, server, 2)
        made.restore(2)
        yield made


def customers(site):
    rows = site.world.target("SELECT id, city, _deleted_at IS NOT NULL, email FROM customers ORDER BY id")
    for id, *_, email in rows:
        assert email == hmac.new(HASH_KEY.encode(), b"%d@example.com" % id, "sha256").hexdigest()
    return [row[:3] for row in rows]


def publish_all(site):
    return [publish(*parts, parts.log.head()) for parts in map(site.parts, TABLES)]


def test_the_logs_open_and_each_file_matches_its_checksum(site):
    found = {}
    for name in TABLES:
        log = site.parts(name).log
        checkpoint = log.checkpoints.newest()
        manifests = list(map(log.manifest, log.chain(range(1, log.length() + 1))))
        own = manifests[checkpoint.freed :] if checkpoint else manifests
        for manifest in (*own, *(log.checkpoints.contents(checkpoint) if checkpoint else ())):
            assert all(len(log.read(manifest, file)) == file.size for file in manifest.files)
        reach = checkpoint and (checkpoint.last, checkpoint.freed, checkpoint.thinned)
        found[name] = (manifests[-1].mark.kind, [(m.mode, m.count()) for m in manifests], reach)

    assert found == {
        "shop.orders": (
            "time",
            [("initial", 4), ("delta", 1), ("delta", 0), ("repair", 1), ("delta", 1)],
            None,
        ),
        "shop.customers": (
            "time",
            [("initial", 2), ("delta", 1), ("repair", 0), ("delta", 0), ("delta", 1)],
            (4, 3, 0),
        ),
        "shop.stock": ("postgres_cdc", [("initial", 2), ("delta", 2), ("delta", 0)], None),
        "school": ("time", [("full", 2), ("delta", 1)], (2, 2, 2)),
    }


def test_the_targets_go_on_from_their_positions_and_are_rebuilt_alike_from_s3_alone(site):
    world = site.world
    assert orders(site) == PUBLISHED

    assert [(list(p.entries), p.rebuilt) for p in publish_all(site)] == [
        *[([5], False)] * 2,
        ([3], False),
        ([], False),
    ]
    assert "rebuilt" not in world.lines.text()
    assert versions(world, "city", table="customers") == {
        1: [("Bergen", hour(0.5), hour(1.5)), ("Oslo", hour(1.5), None)],
        2: [("Tromsø", hour(0.5), hour(3))],
        3: [("Bodø", hour(4.5), None)],
    }
    assert names(world, "amount", table="stock") == {1: [10, 9, 8], 2: [20, ...]}
    histories = [everything(world, table) for table in ("customers", "stock")]

    world.target(f"DROP SCHEMA {world.name} CASCADE")
    publish_all(site)

    assert (orders(site), customers(site), results(site)) == (LANDED, CUSTOMERS, RESULTS)
    assert world.target("SELECT id, amount FROM stock") == [(1, 8)]
    assert [everything(world, table) for table in ("customers", "stock")] == histories
    assert world.ledger("customers") == [(number, "published") for number in range(1, 6)]


def test_a_folded_table_is_replayed_read_on_from_its_mark_and_folded_again(site):
    world, name = site.world, "shop.customers"
    world.target("UPDATE customers SET city = 'damaged'; UPDATE assessment_results SET score = 0")
    for parts in map(site.parts, (name, "school")):
        replay(*parts, parts.log.files(parts.log.entry(1)).url())
    assert (customers(site), results(site), site.server.request_count) == (CUSTOMERS[:2], RESULTS, 0)

    site.put_customer(1, "Molde", 5.5)
    # The fixture was read from another server.
    entry = site.extract(name, 6, accept_move=True)
    publish(*site.parts(name), entry)
    assert (entry.mode, entry.window.start) == ("delta", hour(5))
    assert prune(*site.parts(name), timedelta(0)).folded == 2

    world.target("DROP TABLE customers, customers_history")
    publish(*site.parts(name), entry)
    assert customers(site) == [(1, "Molde", False), *CUSTOMERS[1:]]
    assert names(world, "city", table="customers")[1] == ["Bergen", "Oslo", "Molde"]


def test_a_deferred_entry_of_an_equal_snapshot_reaches_the_ledger_and_is_rebuilt_from_the_one_before(site):
    world, parts = site.world, site.parts("bank")
    head, noted = parts.log.head(), NotedPosition.model_validate_json(parts.log.folder.get(PUBLISHED_NOTE))
    assert (head.quiet_since, parts.log.manifest(head).unchanged_rows) == (1, 2)
    assert (noted.entry, noted.rows, noted.lacks_nothing_of(head)) == (1, 2, True)

    assert not publish(*parts, head).moved_rows
    assert world.ledger("rates") == [(1, "published"), (2, "published")]
    world.target("DROP TABLE rates")
    publish(*parts, head)
    assert world.target("SELECT code, rate FROM rates ORDER BY 1") == [("NOK", 11), ("USD", 1)]


def test_a_range_replaces_its_rows_and_ids_are_appended_with_or_without_the_target(site):
    world = site.world
    for is_rebuild in (False, True):
        for parts in map(site.parts, ("shop.visits", "shop.events")):
            assert publish(*parts, parts.log.head()).rebuilt == is_rebuild
        assert world.target("SELECT page FROM visits ORDER BY stamp") == [
            ("old",),
            *[("home",)] * 2,
            ("cart",),
        ]
        assert world.target("SELECT id, what FROM events ORDER BY id") == [
            (1, "opened"),
            (2, "paid"),
            (3, "closed"),
        ]
        world.target("DROP TABLE visits, events")


def test_every_stored_field_is_still_read_and_no_other_is_required():
    released, now = (
        set((fixture_of(2) / "fields.txt").read_text(encoding="utf-8").splitlines()),
        stored_fields(),
    )
    records = {line.removesuffix(": object") for line in released if line.endswith(": object")}

    assert {line for line in released - now if not line.endswith(" is required")} == set()
    required = (line for line in now - released if line.endswith(" is required"))
    assert {line for line in required if line.rpartition(".")[0] in records} == set()
