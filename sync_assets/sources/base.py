"""What the two kinds of source have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

Keep = Callable[[str, bytes], None]
"""Lands a file of evidence under a name of its own, before the extraction commits."""

Batches = Iterator["pa.RecordBatch"]


@dataclass(frozen=True)
class Finding:
    """One line of `sync-assets doctor`."""

    subject: str
    detail: str
    fix: str | None = None
    """Set when something is wrong."""
    fatal: bool = False


def discard_evidence(name: str, data: bytes) -> None:
    """A `Keep` for a read that lands nothing."""
