"""The job that publishes a landed extraction again."""

import dagster as dg
from pydantic import Field

from sync_assets.defs.failures import reported
from sync_assets.defs.mending import materializations_of
from sync_assets.defs.specs.names import replay_job_name, replay_op_name
from sync_assets.defs.specs.pipeline import Pipeline
from sync_assets.run import Run


class ReplayConfig(dg.Config):
    prefix: str = Field(description="The `watermark` of the extraction to publish again.")


def replay_job(
    pipeline: Pipeline, source: str | None, executor: dg.ExecutorDefinition | None
) -> dg.JobDefinition:
    """The job, named after `source` if one is given."""

    @dg.op(
        name=replay_op_name(source) if source else "replay_prefix",
        required_resource_keys={pipeline.connections_key},
        out=dg.Out(dg.Nothing, is_required=False),
    )
    def publish_again(context: dg.OpExecutionContext, config: ReplayConfig) -> None:
        from sync_assets.sync.replay import locate, replay

        connections = getattr(context.resources, pipeline.connections_key)
        run = Run(context.log, context.run_id)
        with reported(context.retry_number):
            table, url = locate(pipeline.config, connections.root, config.prefix)
            publication = replay(connections.log(table), connections.target(table), run, url)
            for event in materializations_of(connections, pipeline.synced(table), run, publication):
                context.log_event(event)
        context.log.info(f"{table}: replayed {url}: {publication}.")

    @dg.job(
        name=replay_job_name(source) if source else "replay",
        description="Publishes a landed extraction again, without contacting its source.",
        executor_def=executor,
    )
    def job() -> None:
        publish_again()

    return job
