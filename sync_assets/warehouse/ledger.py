"""The ledger: one row for each entry that a schema's targets took in."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from typing import Literal

from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import LEDGER, TableNames
from sync_assets.warehouse.sql import literal
from sync_assets.warehouse.work import Work

Action = Literal["published", "superseded", "rebuilt", "replayed"]

COLUMNS = (
    "table_name VARCHAR(127), entry BIGINT, action VARCHAR(16), publication_id VARCHAR(32), run_id VARCHAR(64), "
    "published_at TIMESTAMPTZ, extraction_id VARCHAR(32), mode VARCHAR(16), watermark VARCHAR(1200), "
    "window_start TIMESTAMPTZ, window_end TIMESTAMPTZ, complete_until TIMESTAMPTZ, row_count BIGINT"
)
_STATEMENT_BYTES = 80_000  # well within what the Data API takes


@dataclass(frozen=True)
class LedgerRow:
    table_name: str
    entry: int
    action: Action
    publication_id: str
    run_id: str | None
    published_at: datetime
    extraction_id: str | None = None
    mode: str | None = None
    watermark: str | None = None
    window_start: datetime | None = None
    window_end: datetime | None = None
    complete_until: datetime | None = None
    row_count: int | None = None


_NAMES = ", ".join(f.name for f in fields(LedgerRow))


def record(work: Work, rows: Sequence[LedgerRow]) -> str:
    """One statement that adds the rows. A long backlog goes through a work table first."""
    insert = f"INSERT INTO {work.names.sql(LEDGER)} ({_NAMES})"
    chunks = list(_values(rows))
    if len(chunks) == 1:
        return f"{insert} VALUES {chunks[0]}"
    staged = work.create(COLUMNS)
    for chunk in chunks:
        work.warehouse.query(f"INSERT INTO {staged} ({_NAMES}) VALUES {chunk}")
    return f"{insert} SELECT {_NAMES} FROM {staged}"


def _values(rows: Sequence[LedgerRow]) -> Iterator[str]:
    chunk: list[str] = []
    size = 0
    for row in rows:
        chunk.append(f"({', '.join(map(literal, astuple(row)))})")
        size += len(chunk[-1].encode())
        if size > _STATEMENT_BYTES:
            yield ", ".join(chunk)
            chunk, size = [], 0
    if chunk:
        yield ", ".join(chunk)


def _count(warehouse: Executor, names: TableNames, condition: str) -> int:
    where = f"table_name = {literal(names.table.name)} AND {condition}"
    return int(warehouse.query(f"SELECT COUNT(DISTINCT entry) FROM {names.sql(LEDGER)} WHERE {where}")[0][0])


def missing_entries(warehouse: Executor, names: TableNames, up_to: int) -> int:
    return up_to - _count(
        warehouse, names, f"entry BETWEEN 1 AND {up_to} AND action IN ('published', 'superseded')"
    )


def has_publication(warehouse: Executor, names: TableNames, publication_id: str) -> bool:
    return _count(warehouse, names, f"publication_id = {literal(publication_id)}") > 0
