"""One table's side of the warehouse."""

from dataclasses import dataclass

from sync_assets.settings import TableConfig
from sync_assets.warehouse import catalog, drift
from sync_assets.warehouse.executor import Executor
from sync_assets.warehouse.names import TableNames


@dataclass(frozen=True)
class Target:
    """A table's target and its bookkeeping. Making one opens no connection."""

    warehouse: Executor
    table: TableConfig

    @property
    def names(self) -> TableNames:
        return TableNames(self.table)

    def inspect(self) -> catalog.State:
        """What the warehouse holds for the table at this moment."""
        return catalog.inspect(self.warehouse, self.names)

    def drift(self, state: catalog.State, *, whole: bool) -> drift.Drift:
        """The rows that were removed or added by hand. Without `whole`, a large table gets only a glance."""
        return drift.measure(self.warehouse, self.names, state, whole=whole)
