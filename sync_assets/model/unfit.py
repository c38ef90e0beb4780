"""Values that have no place in their column's type, on their way from a reader to the table's policy.

The column holds what the policies would put in the value's place, as a rule NULL. After the table's own
columns, the batch has one more for each column that has such values, so that it can be sliced and filtered.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

_PREFIX = "_unfit "
_TYPE = pa.struct([("original", pa.binary()), ("problem", pa.string()), ("remedy", pa.string())])


class Unfit(NamedTuple):
    original: bytes
    problem: str
    """What follows the column's name in a sentence."""
    remedy: str | None = None
    """A way out that only the source knows of."""


def attach(batch: pa.RecordBatch, column: str, unfit: Mapping[int, Unfit]) -> pa.RecordBatch:
    """The batch with a column's unfit values, which are given by row."""
    if not unfit:
        return batch
    return batch.append_column(_PREFIX + column, pa.array(map(unfit.get, range(batch.num_rows)), _TYPE))


def attached(batch: pa.RecordBatch) -> dict[str, dict[int, Unfit]]:
    """The batch's unfit values, by column and row."""
    found = {}
    for name in batch.schema.names:
        if name.startswith(_PREFIX):
            values = enumerate(batch.column(name).to_pylist())
            found[name.removeprefix(_PREFIX)] = {row: Unfit(**value) for row, value in values if value}
    return found
