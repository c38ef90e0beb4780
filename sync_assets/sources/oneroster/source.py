"""One table of a OneRoster API, for one extraction."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import Self
from urllib.parse import quote

from sync_assets.errors import ConfigError
from sync_assets.model.identity import Origin
from sync_assets.model.schema import TableSchema
from sync_assets.model.window import Window
from sync_assets.settings import TableConfig
from sync_assets.sources.base import Batches, Finding, Keep
from sync_assets.sources.oneroster.client import Client, root_url
from sync_assets.sources.oneroster.collections import STAMP_FIELD
from sync_assets.sources.oneroster.endpoint import PARENT, Endpoint, resolve
from sync_assets.sources.oneroster.evidence import Exchange, land
from sync_assets.sources.oneroster.filters import quotable, window_predicates
from sync_assets.sources.oneroster.keyset import Keyset
from sync_assets.sources.oneroster.listing import Listing, NoSuchParent, Query
from sync_assets.sources.oneroster.offset import Offset, read_unpaged
from sync_assets.sources.oneroster.prefetch import Prefetcher
from sync_assets.sources.oneroster.refusal import Refusal
from sync_assets.sources.oneroster.rows import Rows
from sync_assets.sources.oneroster.settings import OneRosterSourceConfig
from sync_assets.sources.oneroster.survey import diagnose
from sync_assets.sources.oneroster.table import OneRosterTable

_SAMPLE_PAGES = 3
_SAMPLE_RESPONSES = 30


class OneRosterSource:
    reader = "oneroster"

    def __init__(self, table: TableConfig) -> None:
        source, options = table.source, table.options
        if not isinstance(source, OneRosterSourceConfig) or not isinstance(options, OneRosterTable):
            raise TypeError(f"{table} is not a OneRoster table")
        self._table = str(table)
        self._source = source
        self._endpoint = resolve(table.listed_as, options, source.tables)
        self.late_columns = self._endpoint.late_columns
        self._cancelled = threading.Event()
        self._reads: list[_Read] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for read in self._reads.copy():
            read.client.interrupt()
            read.client.close()

    def describe(self) -> TableSchema:
        return self._endpoint.schema

    def filter(self, window: Window) -> str:
        endpoint, predicates = self._endpoint, " AND ".join(window_predicates(window))
        text = f"GET {endpoint.path}" + (f" filter={predicates}" if predicates else "")
        return f"{text} for each {PARENT} in {endpoint.parent.path}" if endpoint.parent else text

    def origin(self) -> Origin:
        """One API serves many tenants, and the client decides whose records it shows."""
        client = sha256(self._source.client_id.get().encode()).hexdigest()[:12]
        return Origin(address=root_url(self._source), database_id=f"client {client}")

    def read(self, window: Window, keep: Keep, schema: TableSchema | None = None) -> Batches:
        return self._read(window, keep, schema, iter)

    def sample(self, window: Window, schema: TableSchema) -> Batches:
        """The beginning of a read, of which nothing is landed."""
        return self._read(window, lambda name, data: None, schema, _first_few)

    def _read(
        self,
        window: Window,
        keep: Keep,
        schema: TableSchema | None,
        take: Callable[[Iterator[Exchange]], Iterator[Exchange]],
    ) -> Batches:
        predicates = window_predicates(window)
        if predicates and not (self._endpoint.schema.cursor and self._endpoint.paging == "keyset"):
            raise ConfigError(f"{self._table} cannot be filtered by {STAMP_FIELD}. Read it as a snapshot.")
        rows = Rows(schema or self.describe(), window)
        read = _Read(self._table, self._source, self._endpoint, predicates)
        self._reads.append(read)
        try:
            if self._cancelled.is_set():
                read.client.interrupt()
            for exchange in take(read.exchanges()):
                receipt = land(exchange, keep)
                if exchange.page and exchange.purpose == "rows" and not exchange.refused:
                    try:
                        yield from rows.of(exchange.page, receipt)
                    except Refusal as refusal:
                        raise refusal.at(f"{self._table}, {receipt.body}") from None
        finally:
            self._reads.remove(read)
            read.client.interrupt()
            read.client.close()

    def cancel(self) -> None:
        self._cancelled.set()
        for read in self._reads.copy():
            read.client.interrupt()

    def diagnose(self) -> list[Finding]:
        return diagnose(self._source, self._endpoint)


def _first_few(exchanges: Iterator[Exchange]) -> Iterator[Exchange]:
    pages = 0
    for responses, exchange in enumerate(exchanges, 1):
        yield exchange
        pages += exchange.purpose == "rows" and bool(exchange.page)
        # The error of a refused response comes after it.
        if not exchange.refused and (pages >= _SAMPLE_PAGES or responses >= _SAMPLE_RESPONSES):
            return


class _Read:
    """The responses of one read, in an order that does not depend on which thread was faster."""

    def __init__(
        self, table: str, source: OneRosterSourceConfig, endpoint: Endpoint, predicates: list[str]
    ) -> None:
        self._table = table
        self._source = source
        self._endpoint = endpoint
        self._predicates = predicates
        self._stop = threading.Event()
        self.client = Client(source, self._stop)

    def exchanges(self) -> Iterator[Exchange]:
        parent = self._endpoint.parent
        if parent is None:
            yield from Prefetcher(self._walk_all, self._stop)
            return
        number = 0
        for exchange in Prefetcher(partial(self._walk_parents, parent), self._stop):
            yield exchange
            if exchange.page and exchange.purpose == "parents" and not exchange.refused:
                ignored = {repeat.position for repeat in exchange.ignored}
                ids = [id_ for at, id_ in enumerate(exchange.page.ids) if at not in ignored]
                yield from self._children(parent, ids, number)
                number += len(ids)

    def _children(self, parent: Endpoint, ids: list[str], before: int) -> Iterator[Exchange]:
        prefetchers = (
            Prefetcher(partial(self._walk_children, parent, id_, number), self._stop)
            for number, id_ in enumerate(ids, before + 1)
        )
        running = deque(islice(prefetchers, self._source.concurrency))
        while running:
            yield from running.popleft()
            running.extend(islice(prefetchers, 1))

    def _listing(self, endpoint: Endpoint, prefetcher: Prefetcher, folder: str) -> Listing:
        limit = endpoint.page_size or self._source.page_size
        return Listing(self._table, self.client, prefetcher, endpoint, endpoint.path, limit, folder)

    def _walk_all(self, prefetcher: Prefetcher) -> None:
        _walk(self._listing(self._endpoint, prefetcher, "pages"), self._predicates)

    def _walk_parents(self, parent: Endpoint, prefetcher: Prefetcher) -> None:
        _walk(replace(self._listing(parent, prefetcher, "parents"), purpose="parents"), [])

    def _walk_children(self, parent: Endpoint, id_: str, number: int, prefetcher: Prefetcher) -> None:
        # A bare dot or two would be taken for a step in the path.
        segment = quote(id_, safe="", errors="surrogatepass") if id_.strip(".") else "%2E" * len(id_)
        listing = self._listing(self._endpoint, prefetcher, f"pages/{number:06}")
        listing = replace(listing, path=listing.path.replace(PARENT, segment), parent=id_)
        try:
            _walk(listing, self._predicates)
        except NoSuchParent as missing:
            parents = replace(listing, endpoint=parent, path=parent.path)
            if not parents.read(partial(_is_gone, id_, parents)):
                raise missing.failure from None


def _walk(listing: Listing, predicates: list[str]) -> None:
    if listing.endpoint.paging == "keyset":
        listing.read(Keyset(listing, predicates).walk)
    elif listing.endpoint.paging == "offset":
        listing.read(Offset(listing).walk)
    else:
        listing.read(partial(read_unpaged, listing))


def _is_gone(id_: str, parents: Listing) -> bool:
    """Whether the parent has been deleted, which makes a 404 for its children mean that it has none."""
    if parents.endpoint.paging != "keyset" or not quotable(id_):
        return False
    query: Query = {"limit": parents.limit, "offset": 0, "filter": f"{parents.endpoint.id_field}='{id_}'"}
    with parents.page(query, "probe") as (page, _):
        if id_ in page.ids:
            return page.records[page.ids.index(id_)].get("status") == "tobedeleted"
        return all(other.casefold() == id_.casefold() for other in page.ids)
