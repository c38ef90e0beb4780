"""Where a value stands in sync.yaml, and how a message names that place."""

import re
from pathlib import Path

Place = tuple[str, ...]

SECRET_KEYS = {"password", "client_secret", "url", "token_url", "webhook"}

# A key that was typed without its colon, such as password=X, runs on into its value.
_KEY = re.compile(r"(?i:password|client_secret)(?=.{3})|[\w.\[\]-]{0,60}")
_NAME = re.compile(r"[^:=\n]{0,300}")


def table_option(place: Place) -> Place:
    """The part of a place that lies within a table or within `defaults`."""
    if place[:1] != ("sources",):
        return ()
    if place[2:3] == ("defaults",):
        return place[3:]
    return place[4:] if place[2:3] == ("tables",) else ()


def holds_options(place: Place) -> bool:
    """Whether the mapping here has our keys, and not names that the user or Dagster chose."""
    if place[:1] == ("executor_config",) or table_option(place)[:1] == ("fields",):
        return False
    return place != ("sources",) and not _holds_tables(place)


def is_secret(place: Place) -> bool:
    return bool(place) and place[-1] in SECRET_KEYS and holds_options(place[:-1])


def _holds_tables(place: Place) -> bool:
    return place[:1] == ("sources",) and place[2:] == ("tables",)


class Places:
    """The line of each key of one file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Place, int] = {}

    def line(self, place: Place) -> int:
        """The line of the innermost key that the file has; 0 if it has none of them."""
        return next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 0)

    def name(self, place: Place) -> str:
        """The file, the line and the keys, without any text that may be a secret."""
        keys = []
        for depth, key in enumerate(place):
            is_name = _holds_tables(place[:depth]) or table_option(place[:depth]) == ("fields",)
            safe = (_NAME if is_name else _KEY).match(key)
            shown = safe.group() if safe else ""
            keys.append(key if shown == key else f"{shown}...")
            if is_secret(place[: depth + 1]):
                break
        line = self.line(place)
        where = f"{self.path}, line {line}" if line else str(self.path)
        return f"{where}: {'.'.join(keys)}" if keys else where
