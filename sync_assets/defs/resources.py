"""The connections that a run's steps share."""

import logging
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Self

import dagster as dg

from sync_assets.config import Config
from sync_assets.defs.heartbeat import beating
from sync_assets.defs.sqlite import kept_open
from sync_assets.settings import TableConfig

if TYPE_CHECKING:
    from sync_assets.landing.store import Folder
    from sync_assets.sync.task import Task
    from sync_assets.warehouse.executor import Executor


class Connections:
    """Each is opened, and its library imported, when first used: loading the definitions needs neither."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @cached_property
    def root(self) -> "Folder":
        from dagster_aws.s3 import S3Resource

        from sync_assets.sync.task import landing_root

        region = self.config.landing.region
        return landing_root(self.config, S3Resource(region_name=region.get() if region else None).get_client)

    @cached_property
    def warehouse(self) -> "Executor":
        from sync_assets.warehouse import open_warehouse

        return open_warehouse(self.config.warehouse)

    def task(self, table: TableConfig, logger: logging.Logger, run_id: str | None = None) -> "Task":
        from sync_assets.sync.task import Task, log_of

        return Task(table, log_of(self.root, table), self.warehouse, logger, run_id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "warehouse" in self.__dict__:
            self.warehouse.close()


def connections_resource(config: Config) -> dg.ResourceDefinition:
    @dg.resource(description="S3, through dagster-aws, and Redshift, as sync.yaml describes them.")
    def connections(context: dg.InitResourceContext) -> Iterator[Connections]:
        with (
            Connections(config) as opened,
            kept_open(context.instance),
            beating(context.instance, context.run),
        ):
            yield opened

    return connections
