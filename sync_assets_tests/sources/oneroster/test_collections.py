from datetime import UTC, datetime, timedelta

from sync_assets.local.oneroster.demo import change
from sync_assets.model.window import Window
from sync_assets.sources.oneroster.collections import COLLECTIONS


def test_every_built_in_collection_reads_as_the_server_holds_it(api, server):
    server.fill_demo(datetime.now(UTC))
    for name in COLLECTIONS:
        assert sorted(api.ids(name)) == sorted(server.records(name)) != []


def test_the_demos_changes_are_the_next_windows_rows(api, server):
    server.fill("assessment_results", 50)
    start = datetime.now(UTC) - timedelta(seconds=1)
    source = api.config({}).sources["api"]
    names = ("url", "token_url", "client_id", "client_secret")

    changed = change({f"TIMEBACK_{name.upper()}": getattr(source, name).get() for name in names})

    rows = api.read("assessment_results", Window(start=start, end=datetime.now(UTC) + timedelta(seconds=1)))
    assert changed == {"assessment_results": (5, 3)}
    assert len(rows) == 8
    assert rows["comment"].to_pylist().count("Regraded.") == 3
    assert len(server.records("assessment_results")) == 55
