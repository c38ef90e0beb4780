"""A table as one line of sync.yaml."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from sync_assets.settings.template import escaped
from sync_assets.sources.proposals import Proposal


class Line(NamedTuple):
    entry: str
    """A key and its value."""
    comment: str = ""

    def __str__(self) -> str:
        return self.entry + self.comment


def table_lines(tables: Sequence[Proposal], targets: Mapping[str, str]) -> list[Line]:
    lines = []
    for listed_as, options, remarks in tables:
        target = {"target": targets[listed_as]} if listed_as in targets else {}
        pairs = ", ".join(f"{key}: {_value(value)}" for key, value in (options | target).items())
        lines.append(Line(f"{_scalar(listed_as)}: {{{pairs}}}", comment("; ".join(remarks))))
    return lines


def comment(text: str) -> str:
    """A comment of one line, with the two blanks before it."""
    words = "".join(c if c.isprintable() else " " for c in text).split()
    return f"  # {' '.join(words)}" if words else ""


def _value(value: str | int | list[str] | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _scalar(escaped(value)) if isinstance(value, str) else str(value)


def _scalar(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.]*", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")
