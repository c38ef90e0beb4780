"""The names by which Dagster knows our objects."""

import dagster as dg

from sync_assets.config import TableConfig

CONNECTIONS = "connections"
LANDING = "landing"
EQUALS_SOURCE = "equals_source"
EQUALS_SOURCE_KEYS = "equals_source_keys"

RESUME_TAG = "sync/resume"
"""The run starts where each table stands, and not at its first partition."""
UNTIL_TAG = "sync/until"
"""The run was asked to stop at a time in the past."""
TICK_TAG = "sync/tick"
FIRST_LOAD_TAG = "sync/first_load"
ALIVE_TAG = "sync/alive_at"
PARTITION_TAG = "dagster/partition"
RANGE_START_TAG = "dagster/asset_partition_range_start"
RANGE_END_TAG = "dagster/asset_partition_range_end"
MAX_RUNTIME_TAG = "dagster/max_runtime"


def s3_key(table: TableConfig) -> dg.AssetKey:
    return dg.AssetKey(["s3", table.source_name, table.name])


def redshift_key(table: TableConfig) -> dg.AssetKey:
    return dg.AssetKey(["redshift", table.source_name, table.name])


def op_name(key: dg.AssetKey) -> str:
    return key.to_python_identifier()


def verify_job_name(source: str) -> str:
    return f"{source}_verify"


def verify_op_name(source: str) -> str:
    return f"verify_{source}"


def job_assets(job_name: str, table: TableConfig) -> set[dg.AssetKey]:
    """Which of the table's assets a run of the whole job materializes."""
    source, both = table.source_name, {s3_key(table), redshift_key(table)}
    jobs = {
        f"{source}_extract": {s3_key(table)},
        f"{source}_load": {redshift_key(table)},
        f"{source}_sync": both,
    }
    return both if job_name.startswith("__ASSET_JOB") else jobs.get(job_name, set())
