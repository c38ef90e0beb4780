"""The four jobs of each source."""

from dataclasses import dataclass
from typing import Any

import dagster as dg

from sync_assets.defs.jobs.verify import verify_job
from sync_assets.defs.specs.partitions import partitions_of
from sync_assets.defs.specs.pipeline import Pipeline


@dataclass(frozen=True)
class SourceJobs:
    """Dagster does not export the type of the three asset jobs."""

    extract: Any
    load: Any
    sync: Any
    verify: dg.JobDefinition


def source_jobs(pipeline: Pipeline, source: str, executor: dg.ExecutorDefinition | None) -> SourceJobs:
    tables = pipeline.tables_of(source)
    landed = [table.s3_key for table in tables]
    published = [table.redshift_key for table in tables]

    def job(suffix: str, keys: list[dg.AssetKey], description: str, config: Any = None) -> Any:
        return dg.define_asset_job(
            f"{source}_{suffix}",
            dg.AssetSelection.assets(*keys),
            description=description,
            config=config,
            executor_def=executor,
        )

    load_config = None
    if not any(table.redshift_is_partitioned for table in tables):
        # This lets the job be launched for a partition, though none of its assets has any.
        load_config = dg.PartitionedConfig(
            partitions_of(tables[0].source), run_config_for_partition_key_fn=lambda _: {}
        )
    return SourceJobs(
        extract=job("extract", landed, f"Reads {source} into S3."),
        load=job("load", published, "Publishes the watermarks that earlier runs recorded.", load_config),
        sync=job("sync", landed + published, f"Reads {source} into S3 and publishes it in Redshift."),
        verify=verify_job(pipeline, source, executor),
    )
