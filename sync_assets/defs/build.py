"""sync.yaml as Dagster definitions."""

import os
import warnings
from collections.abc import Sequence

import dagster as dg

from sync_assets.collector import collector_paused
from sync_assets.config import Config
from sync_assets.defs import alerts, jobs, schedules, sensors
from sync_assets.defs.assets import table_assets
from sync_assets.defs.executors import executor
from sync_assets.defs.io_manager import landing_io_manager
from sync_assets.defs.loggers import LOGGERS
from sync_assets.defs.naming import CONNECTIONS, LANDING, require_distinct_names
from sync_assets.defs.partitions import partitions_of
from sync_assets.defs.resources import connections_resource
from sync_assets.settings import TableConfig

# Arrow reads this when it is first imported. Its own allocator keeps tens of megabytes for each thread.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
# Dagster passes this itself when it binds a sensor's job, and would warn of it in every run.
warnings.filterwarnings("ignore", "Parameter `owners` of initializer `SensorDefinition", dg.BetaWarning)


def build_definitions(config: Config, only: Sequence[TableConfig] | None = None) -> dg.Definitions:
    if only is None:
        require_distinct_names(config.tables)
    with warnings.catch_warnings(), collector_paused():
        # Dagster would warn once for each asset that backfill_policy is in beta.
        warnings.simplefilter("ignore", dg.BetaWarning)
        return _build(config, config.tables if only is None else only)


def _build(config: Config, listed: Sequence[TableConfig]) -> dg.Definitions:
    parts = [
        dg.Definitions(
            resources={CONNECTIONS: connections_resource(config), LANDING: landing_io_manager},
            jobs=[jobs.replay_job(config)],
            sensors=[alerts.alert_sensor(config, config.alerts)] if config.alerts else [],
            executor=executor(config),
            loggers=LOGGERS,
        )
    ]
    for name, source in config.sources.items():
        if not (tables := [table for table in listed if table.source_name == name]):
            continue
        partitions = partitions_of(source)
        own = jobs.source_jobs(tables)
        parts.append(
            dg.Definitions(
                assets=[asset for table in tables for asset in table_assets(table, partitions)],
                jobs=[own.extract, own.load, own.both, own.verify],
                schedules=schedules.source_schedules(config, tables, own),
                sensors=sensors.source_sensors(config, tables, own),
            )
        )
    return dg.Definitions.merge(*parts)
