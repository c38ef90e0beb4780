"""The names by which Dagster knows our objects."""

from collections.abc import Sequence

import dagster as dg

from sync_assets.errors import ConfigError
from sync_assets.settings import TableConfig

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
FIXED_LIMIT_TAG = "sync/fixed_limit"
"""The run was launched with a time limit, which its beats leave alone."""
MISSED_TAG = "sync/missed"
"""When the run was first found silent."""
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


def steps_of(table: TableConfig) -> list[str]:
    return [op_name(s3_key(table)), op_name(redshift_key(table))]


def extract_pool(source: str) -> str:
    return f"{source}_extract"


def load_pool(source: str) -> str:
    return f"{source}_load"


def schedule_name(source: str) -> str:
    return f"{source}_schedule"


def verify_job_name(source: str) -> str:
    return f"{source}_verify"


def verify_op_name(source: str) -> str:
    return f"verify_{source}"


def require_distinct_names(tables: Sequence[TableConfig]) -> None:
    """Refuse names that run together into one of Dagster's, as the sources `a` and `a_verify` do."""
    named = [(op_name(s3_key(table)), f"table {table}") for table in tables]
    for source, settings in {table.source_name: table.source for table in tables}.items():
        named += [
            (f"{source}_{job}", f"a job of source {source}") for job in ("sync", "extract", "load", "verify")
        ]
        named.append((verify_op_name(source), f"the verify op of source {source}"))
        named.append((schedule_name(source), f"the schedule of source {source}"))
        if settings.verify.every:
            named.append((schedule_name(verify_job_name(source)), f"the verify schedule of source {source}"))
    owners: dict[str, str] = {}
    for name, owner in named:
        if owners.setdefault(name, owner) != owner:
            raise ConfigError(
                f"In Dagster, {owners[name]} and {owner} would both be named {name}. Rename a source in sync.yaml, "
                "or give a table another `target`."
            )


def job_assets(job_name: str, table: TableConfig) -> set[dg.AssetKey]:
    """Which of the table's assets a run of the whole job materializes."""
    source, both = table.source_name, {s3_key(table), redshift_key(table)}
    jobs = {
        f"{source}_extract": {s3_key(table)},
        f"{source}_load": {redshift_key(table)},
        f"{source}_sync": both,
    }
    return both if job_name.startswith("__ASSET_JOB") else jobs.get(job_name, set())
