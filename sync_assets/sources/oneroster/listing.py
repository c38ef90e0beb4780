"""The requests for one list of records. Each response goes to the evidence, whatever is made of it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

from sync_assets.errors import SyncError
from sync_assets.sources.oneroster.client import Client, Query, Response
from sync_assets.sources.oneroster.collections import STAMP_FIELD
from sync_assets.sources.oneroster.endpoint import Endpoint
from sync_assets.sources.oneroster.evidence import BODY, Exchange
from sync_assets.sources.oneroster.fields import field_types, json_fields
from sync_assets.sources.oneroster.page import Page, Record
from sync_assets.sources.oneroster.prefetch import Prefetcher
from sync_assets.sources.oneroster.receipt import Purpose, Repeat
from sync_assets.sources.oneroster.redaction import Redactor
from sync_assets.sources.oneroster.refusal import Refusal, Unsteady, brief
from sync_assets.sources.oneroster.rules import PARENT
from sync_assets.sources.oneroster.values import timestamp

END_TRIES = 5

T = TypeVar("T")


class NoSuchParent(Exception):
    """A parent's first page is HTTP 404: either it is gone or the path is wrong."""

    def __init__(self, failure: SyncError) -> None:
        self.failure = failure


@dataclass
class Listing:
    table: str
    client: Client
    prefetcher: Prefetcher
    endpoint: Endpoint
    redactor: Redactor
    limit: int
    folder: str
    purpose: Purpose = "rows"
    parent: str | None = None
    requests: int = 0
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    _held: list[Exchange] = field(init=False, default_factory=list)

    @property
    def shown_path(self) -> str:
        return self._path(self.parent and self.redactor.parent_id(self.parent))

    def shown(self, id_: str | None) -> str:
        """A record's id for a message."""
        return brief(id_ and self.redactor.id(id_))

    def read(self, walk: Callable[[], T]) -> T:
        """Call `walk`, and again while it finds the list's end unsteady. It resumes from its last `release`."""
        try:
            for _ in range(END_TRIES - 1):
                try:
                    return walk()
                except Unsteady:
                    for exchange in self._held:
                        exchange.purpose, exchange.refused = "probe", None
            return walk()
        finally:
            self.release()

    def release(self) -> None:
        """Pass on the responses so far. Until then, a new try can take their place."""
        for exchange in self._held:
            self.prefetcher.put(exchange)
        self._held.clear()

    @contextmanager
    def page(
        self, query: Query, purpose: Purpose | None = None, parse: Callable[[Response], Page] | None = None
    ) -> Iterator[tuple[Page, list[Repeat]]]:
        """A page, and the list on which to note its repeats. A Refusal in the block ends the read."""
        if purpose is None:
            self.prefetcher.wait_for_room()
        parent = self.parent and self.redactor.parent_id(self.parent)
        shown = {name: self.redactor.filter(str(value)) for name, value in query.items()}
        response = self.client.get(self._path(self.parent), query, (self._path(parent), shown))
        self.requests += 1
        stem, id_field = f"{self.folder}/{self.requests:06}", self.endpoint.id_field
        exchange = Exchange(stem, purpose or self.purpose, response, id_field, parent, self.redactor)
        place = f"{self.table}, {stem}{BODY} from {self.shown_path}"
        if self.purpose == "parents":
            place += " (its settings are those of the `parent` table, where `tables` lists it)"
        try:
            if response.status == 404 and self.parent is not None and self.requests == 1:
                raise NoSuchParent(response.failure(place))
            if response.status != 200:
                raise response.failure(place)
            exchange.page = (parse or self._parse_list)(response)
            yield exchange.page, exchange.ignored
        except SyncError as error:
            exchange.refused = str(error)
            raise (error.at(place) if isinstance(error, Refusal) else error) from None
        finally:
            self._held.append(exchange)

    def confirm(self, query: Query, first: Page) -> Page:
        """The page once more. It must be the same, but for changes that the next read will have."""
        with self.page(query, "confirmation") as (second, _):
            identical = second.body == first.body and second.total == first.total
            if not identical and not self._changed_since(first, second):
                raise Unsteady(
                    f"a second request for the last page did not give an identical response in {END_TRIES} "
                    "tries, so the read may be incomplete. Run again; if it stays so, report it to the "
                    "server's operator."
                )
        return second

    def repeats(self, page: Page, earlier: Mapping[str, Record]) -> list[Repeat]:
        """The records whose id is among `earlier`, or higher up on the page."""
        distinct = set(page.ids)
        if len(distinct) == len(page):
            positions = sorted(page.ids.index(id_) for id_ in distinct.intersection(earlier))
            return [
                Repeat(position=at, id=page.ids[at], changed=page.records[at] != earlier[page.ids[at]])
                for at in positions
            ]
        found = []
        here: dict[str, Record] = {}
        for at, (id_, record) in enumerate(zip(page.ids, page.records, strict=True)):
            if here.get(id_, record) != record:
                raise Refusal(
                    f"two different records on one page have the id {self.shown(id_)}. If another field identifies "
                    "these records, set `id_field`; else have them corrected at the source."
                )
            if id_ in here or id_ in earlier:
                found.append(Repeat(position=at, id=id_, changed=earlier.get(id_, record) != record))
            here[id_] = record
        return found

    @cached_property
    def _json_fields(self) -> list[str]:
        return json_fields(field_types(self.endpoint.schema))

    def _parse_list(self, response: Response) -> Page:
        endpoint, total = self.endpoint, response.headers.get("x-total-count", "")
        return Page(
            response.body,
            endpoint.response_keys,
            endpoint.id_field,
            total,
            response.discreet,
            self._json_fields,
        )

    def _path(self, parent: str | None) -> str:
        if parent is None:
            return self.endpoint.path
        # A bare dot or two would be taken for a step in the path.
        segment = quote(parent, safe="", errors="surrogatepass") if parent.strip(".") else "%2E" * len(parent)
        return self.endpoint.path.replace(PARENT, segment)

    def _changed_since(self, first: Page, second: Page) -> bool:
        """Whether the pages differ just by records that were stamped again, or added during this read."""
        before = dict(zip(first.ids, first.records, strict=True))
        after = {
            id_: record
            for id_, record in zip(second.ids, second.records, strict=True)
            if id_ in before or not self._is_new(record)
        }
        if list(after) != list(before):
            return False
        changed = [id_ for id_ in before if before[id_] != after[id_]]
        if any(before[id_].get(STAMP_FIELD) == after[id_].get(STAMP_FIELD) for id_ in changed):
            return False
        return len(second) > len(first) or (bool(changed) and second.total == first.total)

    def _is_new(self, record: Record) -> bool:
        try:
            return timestamp(record.get(STAMP_FIELD)) >= self.began
        except (ValueError, TypeError, OverflowError):
            return False


def claims_more(page: Page, offset: int = 0) -> bool:
    return page.total is not None and page.total > offset + len(page)


def incomplete(page: Page, offset: int = 0, remedy: str = "Run again") -> Unsteady:
    return Unsteady(
        f"the read is incomplete: the last page ends at record {offset + len(page):,}, but its totalCount "
        f"claims {page.total:,}. {remedy}; if it stays so, report it to the server's operator."
    )
