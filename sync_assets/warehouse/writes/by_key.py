"""Writing deltas and repairs: each staged row takes the place of the one with its key."""

from collections.abc import Iterator

from sync_assets.warehouse import merge
from sync_assets.warehouse.load import Load
from sync_assets.warehouse.plan import Step


class ByKey:
    def applies(self, load: Load, target: str) -> bool:
        return not load.replaces

    def steps(self, load: Load, target: str) -> Iterator[Step]:
        yield from merge.delete_matching(load, target)
        yield from merge.insert_newest(load, target)
        yield from merge.apply_deletes(load, target)
