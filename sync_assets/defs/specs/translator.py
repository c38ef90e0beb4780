"""The public way to choose how a table's assets appear in Dagster."""

from dataclasses import dataclass
from typing import Literal

import dagster as dg

AssetKind = Literal["s3", "redshift"]


@dataclass(frozen=True)
class SyncAsset:
    """One of a table's two assets, as a translator is told of it."""

    kind: AssetKind
    """`s3` for the extractions on S3, `redshift` for the target table."""
    source: str
    """The source's name in sync.yaml."""
    source_table: str
    """The table as sync.yaml lists it, such as `Sales.Order`."""
    table: str
    """The target table's name, such as `sales_order`."""
    target_schema: str
    strategy: str
    partitions_def: dg.TimeWindowPartitionsDefinition
    """The source's partitions."""


class SyncTranslator:
    """Gives each asset its spec. Subclass it to change keys, groups, owners and the like."""

    def get_asset_spec(self, asset: SyncAsset) -> dg.AssetSpec:
        """Return the asset's spec. The Redshift asset's dependency on the S3 asset is added afterwards."""
        key = dg.AssetKey([asset.kind, asset.source, asset.table])
        if asset.kind == "s3":
            return dg.AssetSpec(
                key,
                group_name=asset.source,
                description=f"{asset.source_table} of {asset.source}, read by {asset.strategy} and landed as "
                "parquet.",
                kinds={"s3", "parquet"},
                partitions_def=asset.partitions_def,
            )
        # It has no partitions, since an eager asset downstream would wait until every one was materialized.
        target = f"{asset.target_schema}.{asset.table}"
        return dg.AssetSpec(
            key,
            group_name=asset.source,
            description=f"The Redshift table {target}, published up to the watermark.",
            kinds={"redshift"},
            metadata={"dagster/table_name": target},
        )


class PartitionedTranslator(SyncTranslator):
    """Partitions the Redshift assets too, as `sync_assets.definitions` has them."""

    def get_asset_spec(self, asset: SyncAsset) -> dg.AssetSpec:
        return super().get_asset_spec(asset).replace_attributes(partitions_def=asset.partitions_def)
