import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from sync_assets.errors import ConfigError, SyncError, TransientError
from sync_assets.local.oneroster.wire import Reply, failure
from sync_assets.model.mark import Span
from sync_assets.model.window import Window
from sync_assets.sources.oneroster import client


def test_describing_a_table_needs_no_secret_and_no_request(api, server):
    api.settings["client_secret"] = "${NOT_SET_ANYWHERE}"

    with api.source() as source:
        assert source.describe().key == ("sourced_id",)
        assert source.query(Span()) == "GET /ims/oneroster/rostering/v1p2/users/"
    assert server.request_count == 0


def test_a_token_that_is_revoked_mid_read_is_replaced(api, server):
    api.on_request(2, server.expire_tokens)

    assert api.numbered_users(9) == api.ids(page_size=3)
    assert server.tokens_issued == 2


def test_a_wrong_secret_fails_without_showing_it(api):
    api.settings["client_secret"] = "not-the-secret"

    with pytest.raises(SyncError, match="gave no token.*invalid_client.*client_secret") as raised:
        api.read()
    assert "not-the-secret" not in str(raised.value)
    assert not isinstance(raised.value, TransientError)


def test_a_server_that_rejects_every_token_fails(api, server):
    server.before = lambda _: failure(401, "No")

    with pytest.raises(SyncError, match="HTTP 401.*`token_url` belongs to the API"):
        api.read()
    assert server.tokens_issued == 3


def test_an_error_that_echoes_the_token_is_landed_and_shown_without_it(api, server):
    server.before = lambda request: failure(403, f"Denied: {request.authorization}")

    with pytest.raises(SyncError, match=r"Denied: Bearer \*\*\*"):
        api.read()
    token = server.requests[0].authorization.split()[1].encode()
    assert b"Denied" in api.body("pages/000001.json.zst")
    assert token not in api.body("pages/000001.json.zst") + b"".join(api.files.values())


@pytest.mark.parametrize("status", [429, 500, 502, 503])
def test_a_busy_server_is_asked_again(api, server, status):
    server.fail_next(status, times=2)

    assert api.users("a") == api.ids()
    assert api.receipts()[0]["retried"] == [f"HTTP {status}"] * 2


def test_retries_are_bounded(api, server):
    api.settings["retries"] = 2
    server.fail_next(429, times=10)

    with pytest.raises(TransientError, match="HTTP 429.*attempt 3"):
        api.read()
    assert len(server.requests) == 3
    assert api.receipts()[0]["status"] == 429


@pytest.mark.parametrize("retry_after", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_beyond_the_bound_is_not_cut_short_but_fails(api, server, retry_after):
    server.fail_next(429, retry_after=retry_after)

    with pytest.raises(TransientError, match="asked for a wait.*max_retry_wait"):
        api.read()
    assert len(server.requests) == 1


def test_the_wait_is_the_one_that_the_server_asks_for(api, server):
    waits = []

    class Recording(threading.Event):
        def wait(self, timeout=None):
            waits.append(timeout)

    dated = {"Date": "Tue, 01 Sep 2026 12:00:00 GMT", "Retry-After": "Tue, 01 Sep 2026 12:00:40 GMT"}
    replies = [failure(429, "Busy", {"Retry-After": "17"}), failure(503, "Busy", dated), Reply(200)]
    server.before = lambda _: replies.pop(0)
    http = client.Client(api.config({}).sources["api"], Recording())

    assert http.get("/anything", {}).status == 200
    assert waits == [17, 40]
    http.close()


def test_a_body_that_is_cut_off_is_asked_for_again(api, server):
    api.settings["max_retry_wait"] = "0"
    server.after = lambda _, reply: replace(reply, cut_at=20) if len(server.requests) == 2 else reply

    assert api.numbered_users(5) == api.ids(page_size=3)
    assert "RemoteProtocolError" in api.receipts()[1]["retried"][0]


def test_a_server_that_is_down_is_a_passing_fault(api, server):
    api.settings.update(retries=1, max_retry_wait="0")
    server.stop()

    with pytest.raises(
        TransientError, match="No whole answer.*attempt 2.*Check `token_url` and the network.$"
    ) as raised:
        api.read()
    assert raised.value.__suppress_context__


def test_a_silent_server_times_out(api, server):
    api.settings.update(retries=0, timeout="1s")
    released = threading.Event()
    server.before = lambda _: released.wait() and None

    with pytest.raises(TransientError, match="ReadTimeout.*Raise `timeout`, or lower `page_size`"):
        api.read()
    released.set()


@pytest.mark.parametrize("packed", [False, True])
def test_a_body_over_the_limit_fails(api, server, monkeypatch, packed):
    monkeypatch.setattr(client, "MAX_BODY_BYTES", 2**20)
    body = b'{"users":[]}' + b" " * 2**20
    reply = Reply(200, gzip.compress(body), {"Content-Encoding": "gzip"}) if packed else Reply(200, body)
    server.before = lambda _: reply

    with pytest.raises(SyncError, match="over 1 MiB. Lower `page_size`"):
        api.read()


def test_a_server_with_the_standards_paths_is_read_too(api, server):
    server.before = lambda request: failure(404, "No") if request.path.endswith("/") else None

    assert api.numbered_users(5) == api.ids(page_size=2)
    assert sum(request.path.endswith("/") for request in server.requests) == 1


def test_a_redirect_is_not_followed(api, server):
    server.before = lambda _: Reply(302, headers={"Location": f"{server.url}/elsewhere"})

    with pytest.raises(SyncError, match="HTTP 302. Check `url`"):
        api.read()
    assert "/elsewhere" not in [request.path for request in server.requests]


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("https://platform.timeback.com", "platform.timeback.com is not supported"),
        ("https://API.Platform.Timeback.com./rostering/1.0", "platform.timeback.com is not supported"),
        ("school.example", "expected an https:// address"),
        ("https://me:pw@school.example", "with no login in it"),
    ],
)
def test_an_unusable_address_is_refused_before_any_connection(api, monkeypatch, url, problem):
    monkeypatch.setattr(httpx, "Client", None)
    api.settings["url"] = url

    with pytest.raises(ConfigError, match=f"sources.api.url: .*{problem}"):
        api.read()


@pytest.mark.parametrize("stuck_in", ["retry-after", "request"])
def test_cancel_ends_a_read_that_is_waiting(api, server, stuck_in):
    asked, released = threading.Event(), threading.Event()

    def stall(_):
        asked.set()
        if stuck_in == "request":
            released.wait()
        return failure(429, "Busy", {"Retry-After": "290"})

    server.before = stall
    source = api.source()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(list, source.read_rows(Window(), api.keep))
        asked.wait()
        fetchers = [thread for thread in threading.enumerate() if thread.name == "oneroster-fetch"]
        source.cancel()
        with pytest.raises(SyncError, match="cancelled"):
            reading.result(timeout=60)
    for thread in fetchers:
        thread.join(60)
    assert fetchers
    assert not any(thread.is_alive() for thread in fetchers)
    released.set()


def test_the_next_page_is_fetched_while_one_is_landed_but_not_the_whole_table(api, server):
    api.numbered_users(200)
    second = threading.Event()
    api.on_request(2, second.set)

    with api.source(page_size=2) as source:
        batches = source.read_rows(Window(), lambda *_: second.wait(60))
        next(batches)
        assert second.is_set()
    assert len(server.requests) < 15
