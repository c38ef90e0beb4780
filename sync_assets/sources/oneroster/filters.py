"""A window and a cursor in OneRoster's filter language."""

import re
from datetime import UTC, datetime, timedelta

from sync_assets.model.window import Window, floor
from sync_assets.sources.oneroster.collections import STAMP_FIELD

_MILLISECOND = timedelta(milliseconds=1)
# The language has no escapes that servers agree on, and some split a filter at AND and OR before quotes.
_UNQUOTABLE = re.compile(r"['\\\x00\ud800-\udfff]| (?:AND|OR) ")

OVERLAP = timedelta(hours=1)
"""How far before the newest stamp a `modified_since` read starts."""


def in_milliseconds(window: Window) -> Window:
    """The window that holds the same stamps of the server's and that a filter can state."""

    def ceil(moment: datetime | None) -> datetime | None:
        return moment and floor(moment.astimezone(UTC) + _MILLISECOND - timedelta.resolution, _MILLISECOND)

    return Window(start=ceil(window.start), end=ceil(window.end))


def window_predicates(window: Window) -> list[str]:
    bounds = in_milliseconds(window)
    return [
        f"{STAMP_FIELD}{operator}'{moment.replace(tzinfo=None).isoformat(timespec='milliseconds')}Z'"
        for operator, moment in ((">=", bounds.start), ("<", bounds.end))
        if moment
    ]


def quotable(value: str) -> bool:
    return not _UNQUOTABLE.search(value)
