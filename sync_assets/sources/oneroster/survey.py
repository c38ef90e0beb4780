"""Small requests that tell what a server offers: `doctor` and `discover`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

from sync_assets.config.endpoint import Endpoint, resolve
from sync_assets.config.fields import spell_duration
from sync_assets.config.sources import OneRosterSourceConfig
from sync_assets.config.tables import OneRosterTable
from sync_assets.errors import SyncError
from sync_assets.model.oneroster import COLLECTIONS, STAMP_FIELD
from sync_assets.model.value import Value
from sync_assets.model.window import MODIFIED_SINCE_OVERLAP, Window
from sync_assets.sources.base import Finding
from sync_assets.sources.oneroster.client import LOOPBACK, Client, Response, http_date
from sync_assets.sources.oneroster.filters import window_predicates
from sync_assets.sources.oneroster.page import Page
from sync_assets.sources.oneroster.refusal import Refusal

_TOLERATED_SKEW = timedelta(minutes=5)
_NEVER = Window(start=datetime(2999, 1, 1, tzinfo=UTC))


class Discovered(Value):
    listed_as: str
    why_not_incremental: str | None
    """None if the collection can use `strategy: modified_since`."""
    rows: int | None


def discover(name: str, source: OneRosterSourceConfig) -> list[Discovered]:
    """The built-in collections that the server answers for."""
    with closing(_impatient_client(source)) as client, ThreadPoolExecutor(source.concurrency) as pool:
        client.token()
        found = [one for one in pool.map(lambda c: _discover(client, name, c), COLLECTIONS) if one]
    if not found:
        raise SyncError(
            f"{name}: the server answers for no OneRoster 1.2 collection. Check that `url` is its root, and "
            "the client's grants and `scope`."
        )
    return found


def diagnose(source: OneRosterSourceConfig, endpoint: Endpoint) -> list[Finding]:
    """What all tables of a source share. Any answer from the endpoint will do: its table has its own check."""
    findings: list[Finding] = []
    subject = "token"
    try:
        with closing(_impatient_client(source)) as client:
            for url in {u.host: u for u in (client.url, client.token_url) if u.scheme == "http"}.values():
                if url.host not in LOOPBACK:
                    findings.append(
                        Finding("transport", f"secrets go to {url.host} unencrypted", "Use https://.")
                    )
            client.token()
            findings.append(Finding(subject, f"granted by {client.token_url.host}"))
            subject, listed = "server", endpoint.parent or endpoint
            response = _sample(client, listed, listed.path)
            findings += [Finding(subject, f"{client.url.host} answers"), _clock(response)]
    except SyncError as error:
        findings.append(Finding(subject, str(error), fix="", fatal=True))
    return findings


def _impatient_client(source: OneRosterSourceConfig) -> Client:
    """Someone is waiting at a terminal."""
    limits = {
        "retries": min(source.retries, 2),
        "max_retry_wait": min(source.max_retry_wait, timedelta(seconds=10)),
    }
    return Client(source.model_copy(update=limits), threading.Event())


def _sample(client: Client, endpoint: Endpoint, path: str, filter_: str = "") -> Response:
    query: dict[str, str | int] = {} if endpoint.paging == "none" else {"limit": 1, "offset": 0}
    return client.get(path, query | {"filter": filter_} if filter_ else query)


def _page(response: Response, endpoint: Endpoint, place: str) -> Page:
    if response.status != 200:
        raise response.failure(place)
    total = response.headers.get("x-total-count", "")
    try:
        return Page(response.body, endpoint.response_keys, endpoint.id_field, total)
    except Refusal as refusal:
        raise refusal.at(place) from None


def _discover(client: Client, source_name: str, listed_as: str) -> Discovered | None:
    endpoint = resolve(listed_as, OneRosterTable(), {})
    place = f"{source_name}.{listed_as}"
    response = _sample(client, endpoint, endpoint.path)
    if response.status in (401, 403, 404, 405, 501):
        return None
    page = _page(response, endpoint, place)
    problem = None
    if page and not page.records[0].get(STAMP_FIELD):
        problem = f"its records have no {STAMP_FIELD}"
    else:
        filtered = _sample(client, endpoint, endpoint.path, window_predicates(_NEVER)[0])
        if filtered.status in (400, 422):
            problem = f"the server refuses a filter on {STAMP_FIELD}"
        elif any(str(r.get(STAMP_FIELD)) < "2998" for r in _page(filtered, endpoint, place).records):
            problem = f"the server ignores a filter on {STAMP_FIELD}"
    return Discovered(listed_as=listed_as, why_not_incremental=problem, rows=page.total)


def _clock(response: Response) -> Finding:
    theirs = http_date(response.headers.get("date", ""))
    if theirs is None:
        return Finding("clock", "the server sends no Date, so its clock cannot be compared")
    skew = theirs - response.received_at
    if abs(skew) <= _TOLERATED_SKEW:
        return Finding("clock", f"the server's is within {spell_duration(abs(skew) + timedelta(seconds=1))}")
    behind = skew < timedelta(0)
    return Finding(
        "clock",
        f"the server's is {spell_duration(skew)} {'behind' if behind else 'ahead of'} this machine's",
        "Correct the clock that is wrong: windows are cut by this machine's.",
        fatal=-skew >= MODIFIED_SINCE_OVERLAP,
    )
