"""Parts of a table that can be read apart, and that hold each row exactly once between them."""

from collections.abc import Sequence

from sync_assets.errors import SyncError
from sync_assets.model.value import Value
from sync_assets.sources.sql.catalog import SourceColumn
from sync_assets.sources.sql.statement import Sql, all_of, any_of, users_clause

Cut = tuple[str, ...]


class Slice(Value):
    """A clause of the user's, or the keys from `low` up to but without `high`; with neither, every row."""

    clause: str | None = None
    columns: tuple[str, ...] = ()
    low: Cut | None = None
    high: Cut | None = None

    def __str__(self) -> str:
        if self.clause:
            return " ".join(self.clause.split())
        if not self.columns:
            return "all rows"
        low = f"{_tuple_text(self.low)} <= " if self.low else ""
        return low + _tuple_text(self.columns) + (f" < {_tuple_text(self.high)}" if self.high else "")


def key_ranges(key: Sequence[SourceColumn], cuts: Sequence[Cut]) -> list[Slice]:
    """The slices between these cuts, which must be in the source's order."""
    if not cuts:
        return [Slice()]
    columns = tuple(c.name for c in key)
    return [
        Slice(columns=columns, low=low, high=high)
        for low, high in zip([None, *cuts], [*cuts, None], strict=True)
    ]


def slice_condition(subject: str, part: Slice, columns: Sequence[SourceColumn]) -> Sql | None:
    if part.clause:
        return users_clause(part.clause)
    if not part.columns:
        return None
    by_name = {c.name: c for c in columns}
    if gone := [name for name in part.columns if name not in by_name]:
        raise SyncError(f"{subject}: column {gone[0]} was dropped during the load. Start the run again.")
    key = [by_name[name] for name in part.columns]
    nullable = [c.quoted for c in key if c.nullable]
    below = [_beyond(key, part.high, "<", "<")] if part.high else []
    # A key with a NULL has no place in the order, so the first range takes them all.
    if part.low is None:
        return any_of([*below, *(f"{name} IS NULL" for name in nullable)])
    return all_of([_beyond(key, part.low, ">", ">="), *below, *(f"{name} IS NOT NULL" for name in nullable)])


def _beyond(key: Sequence[SourceColumn], cut: Cut, strictly: str, last: str) -> Sql:
    """A comparison of rows, which T-SQL lacks, in the form that lets an index seek on the first column."""
    column, value = key[0], cut[0]
    if len(key) == 1:
        return column.compared(last, value)
    rest = _beyond(key[1:], cut[1:], strictly, last)
    return all_of([column.compared(f"{strictly}=", value), any_of([column.compared(strictly, value), rest])])


def _tuple_text(values: Cut) -> str:
    return values[0] if len(values) == 1 else f"({', '.join(values)})"
