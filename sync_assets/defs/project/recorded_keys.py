"""The asset keys of a project that the command cannot find, learned from the runs that it has made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dagster as dg

from sync_assets.defs.history.materializations import values_in
from sync_assets.defs.specs.names import TABLE_METADATA
from sync_assets.defs.specs.tables import SyncedTable
from sync_assets.errors import ConfigError


@dataclass(frozen=True)
class TableKeys:
    s3: list[str]
    redshift: list[str]
    redshift_is_partitioned: bool


def keys_of(table: SyncedTable) -> TableKeys:
    return TableKeys(list(table.s3_key.path), list(table.redshift_key.path), table.redshift_is_partitioned)


def with_keys(table: SyncedTable, keys: TableKeys) -> SyncedTable:
    partitions = table.s3_spec.partitions_def if keys.redshift_is_partitioned else None
    return replace(
        table,
        s3_spec=table.s3_spec.replace_attributes(key=dg.AssetKey(keys.s3)),
        redshift_spec=table.redshift_spec.replace_attributes(
            key=dg.AssetKey(keys.redshift), partitions_def=partitions
        ),
    )


def with_recorded_keys(
    instance: dg.DagsterInstance, tables: Sequence[SyncedTable], siblings: Sequence[SyncedTable]
) -> list[SyncedTable]:
    """The tables, under the keys that they were last materialized with. `siblings` are all of their config's."""
    landed, published = _latest_by_table(instance)
    translated, unpartitioned = set(), set()
    for table in siblings:
        s3, redshift = landed.get(str(table)), published.get(str(table))
        if (s3 and s3.asset_key != table.s3_key) or (redshift and redshift.asset_key != table.redshift_key):
            translated.add(table.source_name)
        if redshift and redshift.partition is None:
            unpartitioned.add(table.source_name)

    found = []
    for table in tables:
        s3, redshift = landed.get(str(table)), published.get(str(table))
        if s3 and redshift:
            keys = TableKeys(list(s3.asset_key.path), list(redshift.asset_key.path), bool(redshift.partition))
        elif table.source_name in translated:
            raise ConfigError(
                f"A Dagster project gives the tables of {table.source_name} asset keys of its own, and it has not "
                f"published {table} yet, so that table's keys are unknown. Run this in the project's folder, or "
                "name its definitions in DAGSTER_MODULE_NAME or DAGSTER_PYTHON_FILE."
            )
        else:
            keys = replace(keys_of(table), redshift_is_partitioned=table.source_name not in unpartitioned)
        found.append(with_keys(table, keys))
    return found


def _latest_by_table(
    instance: dg.DagsterInstance,
) -> tuple[dict[str, dg.AssetMaterialization], dict[str, dg.AssetMaterialization]]:
    """Each table's latest extraction and its latest publication, under any key."""
    entries = (record.asset_entry for record in instance.get_asset_records())
    records = [entry.last_materialization_record for entry in entries if entry.last_materialization_record]
    landed: dict[str, dg.AssetMaterialization] = {}
    published: dict[str, dg.AssetMaterialization] = {}
    for record in sorted(records, key=lambda record: record.timestamp):
        values = values_in(record)
        if record.asset_materialization and TABLE_METADATA in values:
            latest = published if "position" in values else landed
            latest[values[TABLE_METADATA]] = record.asset_materialization
    return landed, published
