"""Each source's jobs, and the replay job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg
from pydantic import Field

from sync_assets.config import Config
from sync_assets.defs import metadata, verify_runs
from sync_assets.defs.failures import RETRIES, reported
from sync_assets.defs.naming import (
    CONNECTIONS,
    extract_pool,
    redshift_key,
    s3_key,
    verify_job_name,
    verify_op_name,
)
from sync_assets.errors import SyncError, TransientError, redact
from sync_assets.run import Run
from sync_assets.settings import TableConfig


class VerifyConfig(dg.Config):
    tables: list[str] | None = Field(None, description="Target names. Leave it out for every table.")
    repair: bool = Field(False, description="Land and publish the rows that differ.")
    keys_only: bool = Field(
        False,
        description="Read only the keys, which finds missing, extra and repeated rows but no changed value.",
    )
    allow_drop: bool = Field(False, description="Confirms a repair that drops more rows than max_drop.")


class ReplayConfig(dg.Config):
    prefix: str = Field(description="The `watermark` of the extraction to publish again.")


@dataclass(frozen=True)
class SourceJobs:
    extract: Any
    load: Any
    both: Any
    verify: dg.JobDefinition


def source_jobs(tables: Sequence[TableConfig]) -> SourceJobs:
    source = tables[0].source_name
    landed, published = [s3_key(t) for t in tables], [redshift_key(t) for t in tables]

    def job(suffix: str, keys: list[dg.AssetKey], description: str) -> Any:
        return dg.define_asset_job(
            f"{source}_{suffix}", dg.AssetSelection.assets(*keys), description=description
        )

    return SourceJobs(
        extract=job("extract", landed, f"Reads {source} into S3."),
        load=job("load", published, "Publishes the watermarks that earlier runs recorded."),
        both=job("sync", landed + published, f"Reads {source} into S3 and publishes it in Redshift."),
        verify=_verify_job(tables),
    )


def _verify_job(tables: Sequence[TableConfig]) -> dg.JobDefinition:
    source = tables[0].source_name

    @dg.op(
        name=verify_op_name(source),
        required_resource_keys={CONNECTIONS},
        pool=extract_pool(source),
        out=dg.Out(dg.Nothing, is_required=False),
    )
    def compare(context: dg.OpExecutionContext, config: VerifyConfig) -> Iterator[dg.AssetCheckEvaluation]:
        with reported(context.retry_number):
            yield from _compare(context, config, verify_runs.selected(tables, config.tables))

    @dg.job(name=verify_job_name(source), description=f"Compares {source} with Redshift, row by row.")
    def job() -> None:
        compare()

    return job


def _compare(
    context: dg.OpExecutionContext, config: VerifyConfig, tables: Sequence[TableConfig]
) -> Iterator[dg.AssetCheckEvaluation]:
    """Give a verdict on each table that has none from an earlier try. One table's fault stops no other."""
    from sync_assets.sync.verify import verify

    given = verify_runs.verdicts_of(context.instance, context.run_id)
    done = given.keys() | verify_runs.compared_before(context.instance, context.run)
    failures = [str(v.description) for v in given.values() if not verify_runs.was_compared(v)]
    passing: TransientError | None = None
    unforeseen: Exception | None = None
    for table in (table for table in tables if redshift_key(table) not in done):
        try:
            connections, run = context.resources.connections, Run(context.log, context.run_id)
            verdict = verify(
                connections.log(table),
                connections.target(table),
                run,
                repair=config.repair,
                keys_only=config.keys_only,
                allow_drop=config.allow_drop,
            )
        except SyncError as error:
            if isinstance(error, TransientError) and context.retry_number < RETRIES:
                context.log.warning(f"{table} will be compared again: {error}")
                passing = error
            else:
                failures.append(str(error))
                yield metadata.of_verdict(table, str(error), config.keys_only)
        except Exception as error:
            context.log.error(redact(f"{table} could not be compared: {error!r}"))
            unforeseen = error
        else:
            context.log.info(f"{table}: {verdict}.")
            yield metadata.of_verdict(table, verdict, config.keys_only)
    if fault := passing or unforeseen:
        raise fault
    if failures:
        raise SyncError("\n".join(failures))


def replay_job(project: Config) -> dg.JobDefinition:
    @dg.op(required_resource_keys={CONNECTIONS}, out=dg.Out(dg.Nothing, is_required=False))
    def replay_prefix(context: dg.OpExecutionContext, config: ReplayConfig) -> None:
        from sync_assets.sync.replay import locate, replay

        connections = context.resources.connections
        with reported(context.retry_number):
            table, url = locate(project, connections.root, config.prefix)
            publication = replay(
                connections.log(table), connections.target(table), Run(context.log, context.run_id), url
            )
        context.log.info(f"{table}: replayed {url}: {publication}.")

    @dg.job(name="replay", description="Publishes a landed extraction again, without contacting its source.")
    def job() -> None:
        replay_prefix()

    return job
