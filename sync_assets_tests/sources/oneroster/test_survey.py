from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from sync_assets.errors import SyncError
from sync_assets.local.oneroster.wire import failure
from sync_assets.model.window import Window
from sync_assets.sources.base import accept_rows
from sync_assets.sources.oneroster.collections import COLLECTIONS
from sync_assets.sources.oneroster.discover import discover


def discovered(api):
    return {found.listed_as: found for found in discover("api", api.config({}).sources["api"])}


def test_a_healthy_server_needs_no_fix(api, server):
    api.numbered_users(3)

    findings = api.source().diagnose_connection()

    assert [(f.subject, f.fix) for f in findings] == [("token", None), ("server", None), ("clock", None)]
    assert [request.query["limit"] for request in server.requests] == ["1"]


def test_a_wrong_path_fails_its_own_sample_and_not_the_source(api, server):
    server.put("classes", {"sourcedId": "c1"})
    path = "/ims/oneroster/rostering/v1p2/classes/{parent}/pupils"

    source = api.source("pupils", path=path, parent="classes")

    assert not any(finding.fatal for finding in source.diagnose_connection())
    with pytest.raises(SyncError, match="classes/c1/pupils.*`path`"):
        source.sample(Window(), source.describe(), accept_rows)


def test_a_wrong_secret_is_fatal(api):
    api.settings["client_secret"] = "not-the-secret"

    [finding] = api.source().diagnose_connection()

    assert (finding.subject, finding.fatal) == ("token", True)
    assert "client_secret" in finding.detail


@pytest.mark.parametrize(("minutes", "fatal"), [(20, False), (-20, False), (-90, True)])
def test_a_wrong_clock_is_reported(api, server, minutes, fatal):
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=minutes), usegmt=True)
    server.after = lambda _, reply: replace(reply, headers={"Date": date})

    finding = api.source().diagnose_connection()[-1]

    assert (finding.subject, finding.fatal, bool(finding.fix)) == ("clock", fatal, True)
    assert ("behind" if minutes < 0 else "ahead") in finding.detail


def test_discover_lists_what_the_client_may_read_and_what_cannot_be_incremental(api, server):
    api.numbered_users(2)
    server.put("orgs", {"sourcedId": "o", "dateLastModified": None})

    def restrict(request):
        if "demographics" in request.path:
            return failure(403, "Not granted")
        if "categories" in request.path and "filter" in request.query:
            return failure(400, "Invalid filter")
        if "users" in request.path:
            request.query.pop("filter", None)
        return None

    server.before = restrict
    found = discovered(api)

    assert found.keys() == COLLECTIONS.keys() - {"demographics"}
    assert found["users"].rows == 2
    assert {name: f.why_not_incremental for name, f in found.items() if f.why_not_incremental} == {
        "orgs": "its records have no dateLastModified",
        "users": "the server ignores a filter on dateLastModified",
        "categories": "the server refuses a filter on dateLastModified",
    }


def test_discover_at_the_wrong_root_says_so(api, server):
    api.settings["url"] = f"{server.url}/api"

    with pytest.raises(SyncError, match="answers for no OneRoster 1.2 collection"):
        discovered(api)
