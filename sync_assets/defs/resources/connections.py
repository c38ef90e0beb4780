"""The connections that a run's steps share."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from sync_assets.defs import internals
from sync_assets.defs.resources.heartbeat import beating
from sync_assets.defs.specs.pipeline import Pipeline
from sync_assets.errors import ConfigError
from sync_assets.sync.connections import Connections


class ConnectionsResource(dg.ResourceDefinition):
    """The resource that gives steps their connections. The run shows that it is alive while they are open.

    The `sync-assets` command finds a project's pipelines by looking for resources of this type.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        def connections(context: dg.InitResourceContext) -> Iterator[Connections]:
            with open_connections(pipeline) as opened, beating(context.instance, context.run, pipeline):
                yield opened

        super().__init__(
            connections, description="S3, through dagster-aws, and Redshift, as sync.yaml describes them."
        )
        self.pipeline = pipeline


def open_connections(pipeline: Pipeline) -> Connections:
    """The pipeline's connections, with an S3 client from its host's resource or else from one of our own."""
    return Connections(pipeline.config, partial(_s3_client, pipeline))


def _s3_client(pipeline: Pipeline) -> Any:
    from dagster_aws.s3 import S3Resource

    if pipeline.s3 is None:
        region = pipeline.config.landing.region
        return S3Resource(region_name=region.get() if region else None).get_client()
    try:
        return internals.with_variables_read(pipeline.s3).get_client()
    except dg.DagsterInvalidConfigError as error:
        unset = ", ".join(".".join(mistake.path) for mistake in internals.config_mistakes(error))
        raise ConfigError(
            f"The S3Resource that was given to sync-assets reads {unset} from a variable that is not set. Set it."
        ) from None
