"""Small requests that tell whether a server works, for `doctor` and `discover`."""

import threading
from contextlib import closing
from datetime import timedelta

from sync_assets.errors import SyncError
from sync_assets.settings.fields import format_duration
from sync_assets.sources.base import Finding
from sync_assets.sources.oneroster.client import LOOPBACK, Client, Response, http_date
from sync_assets.sources.oneroster.endpoint import Endpoint
from sync_assets.sources.oneroster.filters import OVERLAP
from sync_assets.sources.oneroster.settings import OneRosterSourceConfig

_TOLERATED_SKEW = timedelta(minutes=5)


def diagnose(source: OneRosterSourceConfig, endpoint: Endpoint) -> list[Finding]:
    """What all tables of a source share. Any answer from the endpoint will do: its table has its own check."""
    findings: list[Finding] = []
    subject = "token"
    try:
        with closing(impatient_client(source)) as client:
            for url in {u.host: u for u in (client.url, client.token_url) if u.scheme == "http"}.values():
                if url.host not in LOOPBACK:
                    findings.append(
                        Finding("transport", f"secrets go to {url.host} unencrypted", "Use https://.")
                    )
            client.token()
            findings.append(Finding(subject, f"granted by {client.token_url.host}"))
            subject, listed = "server", endpoint.parent or endpoint
            response = ask_for_one(client, listed, listed.path)
            findings += [Finding(subject, f"{client.url.host} answers"), _clock(response)]
    except SyncError as error:
        findings.append(Finding(subject, str(error), fix="", fatal=True))
    return findings


def impatient_client(source: OneRosterSourceConfig) -> Client:
    """A client that gives up soon, since someone is waiting at a terminal."""
    limits = {
        "retries": min(source.retries, 2),
        "max_retry_wait": min(source.max_retry_wait, timedelta(seconds=10)),
    }
    return Client(source.model_copy(update=limits), threading.Event())


def ask_for_one(client: Client, endpoint: Endpoint, path: str, filter_: str = "") -> Response:
    query: dict[str, str | int] = {} if endpoint.paging == "none" else {"limit": 1, "offset": 0}
    return client.get(path, query | {"filter": filter_} if filter_ else query)


def _clock(response: Response) -> Finding:
    theirs = http_date(response.headers.get("date", ""))
    if theirs is None:
        return Finding("clock", "the server sends no Date, so its clock cannot be compared")
    skew = theirs - response.received_at
    if abs(skew) <= _TOLERATED_SKEW:
        return Finding("clock", f"the server's is within {format_duration(abs(skew) + timedelta(seconds=1))}")
    behind = skew < timedelta(0)
    return Finding(
        "clock",
        f"the server's is {format_duration(skew)} {'behind' if behind else 'ahead of'} this machine's",
        "Correct the clock that is wrong: windows are cut by this machine's.",
        fatal=-skew >= OVERLAP,
    )
