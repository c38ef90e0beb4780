"""The job that compares a source's tables with their targets."""

from collections.abc import Iterator, Sequence

import dagster as dg
from pydantic import Field

from sync_assets.defs import metadata
from sync_assets.defs.checks import verify_runs
from sync_assets.defs.failures import RETRIES, reported
from sync_assets.defs.mending import materializations_of
from sync_assets.defs.specs.names import VERIFY_TAG, extract_pool, verify_job_name, verify_op_name
from sync_assets.defs.specs.pipeline import Pipeline
from sync_assets.defs.specs.tables import SyncedTable
from sync_assets.errors import SyncError, TransientError, redact
from sync_assets.run import Run
from sync_assets.sync.connections import Connections

_Event = dg.AssetCheckEvaluation | dg.AssetMaterialization


class VerifyConfig(dg.Config):
    tables: list[str] | None = Field(None, description="Target names. Leave it out for every table.")
    repair: bool = Field(False, description="Land and publish the rows that differ.")
    keys_only: bool = Field(
        False,
        description="Read only the keys, which finds missing, extra and repeated rows but no changed value.",
    )
    allow_drop: bool = Field(False, description="Confirms a repair that drops more rows than max_drop.")


def verify_job(pipeline: Pipeline, source: str, executor: dg.ExecutorDefinition | None) -> dg.JobDefinition:
    @dg.op(
        name=verify_op_name(source),
        required_resource_keys={pipeline.connections_key},
        pool=extract_pool(source),
        out=dg.Out(dg.Nothing, is_required=False),
    )
    def compare(context: dg.OpExecutionContext, config: VerifyConfig) -> Iterator[_Event]:
        connections = getattr(context.resources, pipeline.connections_key)
        with reported(context.retry_number):
            tables = verify_runs.selected(pipeline.tables_of(source), config.tables)
            yield from _compare(context, connections, config, tables)

    @dg.job(
        name=verify_job_name(source),
        description=f"Compares {source} with Redshift, row by row.",
        tags={VERIFY_TAG: source},
        executor_def=executor,
    )
    def job() -> None:
        compare()

    return job


def _compare(
    context: dg.OpExecutionContext,
    connections: Connections,
    config: VerifyConfig,
    tables: Sequence[SyncedTable],
) -> Iterator[_Event]:
    """Give a verdict on each table that has none from an earlier try. One table's fault stops no other."""
    from sync_assets.sync.verify import verify

    given = verify_runs.verdicts_of(context.instance, context.run_id)
    done = given.keys() | verify_runs.compared_before(context.instance, context.run)
    failures = [str(v.description) for v in given.values() if not verify_runs.was_compared(v)]
    run = Run(context.log, context.run_id)
    passing: TransientError | None = None
    unforeseen: Exception | None = None
    for table in (table for table in tables if table.redshift_key not in done):
        try:
            log, target = connections.log(table), connections.target(table)
            verdict = verify(
                log,
                target,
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
                yield metadata.of_verdict(table, error, config.keys_only)
        except Exception as error:
            context.log.error(redact(f"{table} could not be compared: {error!r}"))
            unforeseen = error
        else:
            context.log.info(f"{table}: {verdict}.")
            yield from materializations_of(connections, table, run, verdict.repair)
            yield metadata.of_verdict(table, verdict, config.keys_only)
    if fault := passing or unforeseen:
        raise fault
    if failures:
        raise SyncError("\n".join(failures))
