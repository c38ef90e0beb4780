"""Writing a whole reading: the staged rows take the place of all that the target holds."""

from collections.abc import Iterator

from sync_assets.warehouse import merge
from sync_assets.warehouse.load import Load
from sync_assets.warehouse.plan import Step


class Replace:
    def applies(self, load: Load, target: str) -> bool:
        return load.replaces

    def steps(self, load: Load, target: str) -> Iterator[Step]:
        # TRUNCATE would commit.
        yield Step(f"DELETE FROM {load.names.sql(target)}", "cleared")
        yield from merge.insert_newest(load, target)
        yield from merge.apply_deletes(load, target)
