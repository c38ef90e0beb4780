"""One collection's records, kept in the server's order."""

import json
import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

Collation = Callable[[str], Any]

_PREDICATE = re.compile(r"(\w+)(>=|<=|!=|=|>|<|~)'([^'\\]*)'")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq, "!=": operator.ne, ">": operator.gt, ">=": operator.ge,
    "<": operator.lt, "<=": operator.le, "~": operator.contains,
}  # fmt: skip


class BadQuery(ValueError):
    """The server answers HTTP 400."""


class Predicate(NamedTuple):
    field: str
    operator: str
    value: str


class Row(NamedTuple):
    stamp: datetime | None
    text: bytes
    tail: bytes | None = None
    """Set where many records share this row: each is `text`, its id, and then this."""

    def render(self, id_: str) -> bytes:
        return self.text if self.tail is None else self.text + id_.encode() + self.tail


def format_stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_stamp(text: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def encode(document: object) -> bytes:
    """As JavaScript's JSON.stringify, which escapes only what UTF-8 cannot hold."""
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def parse_filter(text: str) -> list[Predicate]:
    found = [_PREDICATE.fullmatch(part) for part in text.split(" AND ")] if text else []
    if not all(found):
        raise BadQuery("Invalid filter")
    return [Predicate(*match.groups()) for match in found if match]


class Store:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        """In the order of arrival."""
        self._ids: list[str] = []
        self._sorted_by: Collation | None = None
        self._last: tuple[list[Predicate], list[str]] | None = None

    def put(self, id_: str, row: Row) -> None:
        if id_ not in self.rows and self._sorted_by:
            self._ids.insert(bisect_right(self._ids, self._sorted_by(id_), key=self._sorted_by), id_)
        self.rows[id_] = row
        self._last = None

    def extend(self, rows: Iterable[tuple[str, Row]]) -> None:
        self.rows.update(rows)
        self._sorted_by = self._last = None

    def remove(self, id_: str) -> None:
        del self.rows[id_]
        if self._sorted_by:
            self._ids.remove(id_)
        self._last = None

    def record(self, id_: str) -> dict[str, Any]:
        record: dict[str, Any] = json.loads(self.rows[id_].render(id_))
        return record

    def select(self, predicates: list[Predicate], collation: Collation) -> tuple[list[str], range]:
        """Sorted ids, and the range of them that matches: a page of a million costs no copy."""
        if self._sorted_by is not collation:
            self._ids, self._sorted_by, self._last = sorted(self.rows, key=collation), collation, None
        bounds = [p for p in predicates if p.field == "sourcedId" and p.operator not in ("!=", "~")]
        others = [p for p in predicates if p not in bounds]
        # Every page of a read has the same window, so the table is scanned once for it.
        if self._last is None or self._last[0] != others:
            ids = self._ids
            for predicate in others:
                ids = self._matching(ids, predicate)
            self._last = (others, ids)
        ids = self._last[1]
        low, high = 0, len(ids)
        for _, sign, value in bounds:
            left, right = (find(ids, collation(value), key=collation) for find in (bisect_left, bisect_right))
            low = max(low, {">": right, ">=": left, "=": left}.get(sign, low))
            high = min(high, {"<": left, "<=": right, "=": right}.get(sign, high))
        return ids, range(low, high)

    def _matching(self, ids: list[str], predicate: Predicate) -> list[str]:
        field, sign, value = predicate
        holds = _OPERATORS[sign]
        if field != "dateLastModified":
            return [id_ for id_ in ids if holds(str(self.record(id_).get(field)).lower(), value.lower())]
        bound, rows = parse_stamp(value), self.rows
        if bound is None or sign == "~":
            raise BadQuery("Invalid date in filter")
        return [id_ for id_ in ids if (stamp := rows[id_].stamp) and holds(stamp, bound)]
