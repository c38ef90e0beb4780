"""One config as Dagster knows it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg

from sync_assets.config import Config
from sync_assets.defs.specs.partitions import partitions_of
from sync_assets.defs.specs.tables import SyncedTable, require_distinct_keys, translate
from sync_assets.defs.specs.translator import PartitionedTranslator, SyncTranslator
from sync_assets.settings import TableConfig

if TYPE_CHECKING:
    from dagster_aws.s3 import S3Resource


@dataclass(frozen=True)
class Pipeline:
    """A config, its tables with their asset specs, and what its host supplied."""

    config: Config
    tables: tuple[SyncedTable, ...]
    translator: SyncTranslator
    embedded: bool
    """Whether it shares its code location, so that each of its names must hold a source's."""
    s3: "S3Resource | None" = None
    path: Path | None = None
    """The file that the config was read from, if there is one."""

    @property
    def connections_key(self) -> str:
        return self._resource_key("connections")

    @property
    def landing_key(self) -> str:
        return self._resource_key("landing")

    def _resource_key(self, name: str) -> str:
        # No two configs of one code location have a source in common.
        return f"sync_assets_{min(self.config.sources)}_{name}" if self.embedded else name

    @cached_property
    def asset_keys(self) -> frozenset[dg.AssetKey]:
        return frozenset(key for table in self.tables for key in table.asset_keys)

    def synced(self, table: TableConfig) -> SyncedTable:
        """The table that these settings describe."""
        return next(own for own in self.tables if str(own) == str(table))

    def tables_of(self, source: str) -> list[SyncedTable]:
        return [table for table in self.tables if table.source_name == source]


def embedded_pipeline(
    config: Config, translator: SyncTranslator, s3: "S3Resource | None", path: Path | None
) -> Pipeline:
    return Pipeline(config, _translated(config, translator), translator, embedded=True, s3=s3, path=path)


def standalone_pipeline(config: Config, path: Path | None = None) -> Pipeline:
    """The pipeline of `sync_assets.definitions`, which has a code location to itself."""
    translator = PartitionedTranslator()
    return Pipeline(config, _translated(config, translator), translator, embedded=False, path=path)


def _translated(config: Config, translator: SyncTranslator) -> tuple[SyncedTable, ...]:
    partitions = {name: partitions_of(source) for name, source in config.sources.items()}
    tables = tuple(translate(table, partitions[table.source_name], translator) for table in config.tables)
    require_distinct_keys(tables)
    return tables
