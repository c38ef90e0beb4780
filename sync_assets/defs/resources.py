"""The connections that a run's steps share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import dagster as dg

from sync_assets.config import Config
from sync_assets.defs.heartbeat import beating
from sync_assets.defs.sqlite import kept_open
from sync_assets.sync.connections import Connections

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def open_connections(config: Config) -> Connections:
    """The config's connections, with the S3 client of dagster-aws."""

    def s3_client() -> "S3Client":
        from dagster_aws.s3 import S3Resource

        region = config.landing.region
        client: S3Client = S3Resource(region_name=region.get() if region else None).get_client()
        return client

    return Connections(config, s3_client)


def connections_resource(config: Config) -> dg.ResourceDefinition:
    @dg.resource(description="S3, through dagster-aws, and Redshift, as sync.yaml describes them.")
    def connections(context: dg.InitResourceContext) -> Iterator[Connections]:
        with (
            open_connections(config) as opened,
            kept_open(context.instance),
            beating(context.instance, context.run),
        ):
            yield opened

    return connections
