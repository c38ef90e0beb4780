"""The staged rows of one publication, as a kind of write sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from sync_assets.model.manifest import Manifest, Role
from sync_assets.model.schema import DELETED_AT, MAX_COLUMNS, Column, TableSchema
from sync_assets.model.window import REPLACING
from sync_assets.warehouse.catalog import Relation
from sync_assets.warehouse.names import LOADED_AT, TableNames
from sync_assets.warehouse.staging import Staged


@dataclass(frozen=True)
class Load:
    names: TableNames
    manifests: Sequence[Manifest]
    """The entries to apply, oldest first. Only the first can be one that replaces the table."""
    schema: TableSchema
    """Every column of every entry, at its widest."""
    staged: Sequence[Staged]
    held: Mapping[str, Relation | None]
    """Each target as the publication found it. None for one that it creates."""
    keeps_absent_rows: bool = False
    """Whether the rows that a replacing entry lacks are marked as deleted, and not removed."""
    outdated: Mapping[str, str | None] = field(default_factory=dict)
    """The columns whose values in those rows no longer fit, each with the column to take them from, if any."""
    may_hold_strays: bool = False
    """Whether someone may have put rows into the targets by hand."""
    loaded_at: datetime | None = None
    """The time of the publication, once it is planned."""

    @cached_property
    def columns(self) -> dict[str, tuple[Column, ...]]:
        """The columns that each target needs."""
        needed = self.names.columns(self.schema, marks=any(m.deletes == "mark" for m in self.manifests))
        return {name: with_load_time(columns, self.held.get(name)) for name, columns in needed.items()}

    @property
    def replaces(self) -> bool:
        return self.manifests[0].mode in REPLACING

    @property
    def repeats(self) -> int:
        return sum(staged.repeats for staged in self.staged)

    @property
    def one_row_per_key(self) -> bool:
        return not self.repeats and sum(manifest.count() > 0 for manifest in self.manifests) == 1

    def of_role(self, role: Role) -> list[Staged]:
        return [staged for staged in self.staged if staged.role == role]


def with_load_time(columns: tuple[Column, ...], held: Relation | None) -> tuple[Column, ...]:
    """The columns and `_loaded_at`, unless that would take the room which the widest tables need."""
    present = held.columns if held else {}
    taken = {*present, *(column.name for column in columns), DELETED_AT.name}
    return (*columns, LOADED_AT) if LOADED_AT.name in present or len(taken) < MAX_COLUMNS else columns
