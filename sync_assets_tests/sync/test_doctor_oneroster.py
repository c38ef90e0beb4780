"""Doctor fails an API table for what would fail its run."""

from datetime import UTC, datetime, timedelta

import pytest

from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.local.oneroster.wire import failure

NOW = datetime.now(UTC)
INCREMENTAL = {"strategy": "modified_since"}


@pytest.fixture
def server():
    with OneRosterServer("id", "s3cret") as started:
        stamps = {id_: NOW - timedelta(days=days) for days, id_ in enumerate("cab", 1)}
        started.put("users", *({"sourcedId": id_, "dateLastModified": at} for id_, at in stamps.items()))
        yield started


def refuse(server, when):
    server.before = lambda request: failure(400, "No") if when(request.query) else None


FAULTS = {
    "value": (lambda s: s.put("users", {"sourcedId": "d", "enabledUser": "perhaps"}), {}, "`unfit_values"),
    "sort": (lambda s: setattr(s, "ignores_sort", True), {}, "`paging: offset`"),
    "cursor": (lambda s: s.ignores_filter_on.add("sourcedId"), {"page_size": 2}, "`paging: offset`"),
    "limit": (lambda s: refuse(s, lambda q: int(q.get("limit", 0)) > 100), {}, "`page_size`"),
    "filter ignored": (lambda s: s.ignores_filter_on.add("dateLastModified"), INCREMENTAL, "snapshot`"),
    "third predicate": (
        lambda s: refuse(s, lambda q: q.get("filter", "").count("AND") > 1),
        INCREMENTAL,
        "snapshot`",
    ),
    "no stamps": (
        lambda s: s.put("users", *({"sourcedId": id_, "dateLastModified": None} for id_ in "abc")),
        INCREMENTAL,
        "snapshot`",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_fails_that_table_with_the_remedy_and_goes_on_to_the_next(world, server, fault):
    cause, options, remedy = FAULTS[fault]
    cause(server)
    world.use_api(server, {"users": options | {"target": "a"}, "z": {"collection": "orgs", "page_size": 9}})

    code, output = world.cli("doctor")

    [failed] = [line for line in output.splitlines() if line.startswith("FAIL")]
    assert (code, f"{world.name}.a" in failed, remedy in failed) == (1, True, True), output
    assert f"ok    {world.name}.z: answers" in output


def test_it_passes_what_the_policy_allows_reads_little_and_lands_nothing(world, server):
    server.fill("users", 500)
    server.put("users", {"sourcedId": "0", "enabledUser": "perhaps"})
    world.use_api(server, {"users": INCREMENTAL | {"unfit_values": "null", "page_size": 2}})

    code, output = world.cli("doctor")

    assert (code, world.objects()) == (0, []), output
    assert len(server.requests) < 50
