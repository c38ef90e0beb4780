"""A table's two assets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field

from sync_assets.defs import checks, comparisons, metadata
from sync_assets.defs.failures import reported
from sync_assets.defs.io_manager import ExtractionOrder, Watermark
from sync_assets.defs.naming import (
    CONNECTIONS,
    LANDING,
    RESUME_TAG,
    extract_pool,
    load_pool,
    redshift_key,
    s3_key,
)
from sync_assets.defs.partitions import is_current, span_of
from sync_assets.errors import ConfigError
from sync_assets.run import Run
from sync_assets.settings import TableConfig


class ExtractConfig(dg.Config):
    bulk_mode: str | None = Field(None, description='"full" reads the whole table and replaces the target.')
    allow_drop: bool = Field(False, description="Confirms a snapshot that has lost more rows than max_drop.")
    accept_move: bool = Field(False, description="Confirms that the source or the target has moved.")


_EXTRACT_SCHEMA = dg.Field(ExtractConfig.to_fields_dict())


def table_assets(table: TableConfig, partitions: dg.PartitionsDefinition) -> list[dg.AssetsDefinition]:
    asset = partial(
        dg.asset,
        group_name=table.source_name,
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={CONNECTIONS},
    )

    @asset(
        key=s3_key(table),
        description=f"{table.listed_as} of {table.source_name}, read by {table.strategy} and landed as parquet.",
        kinds={"s3", "parquet"},
        pool=extract_pool(table.source_name),
        io_manager_key=LANDING,
        config_schema=_EXTRACT_SCHEMA,
    )
    def landed(context: dg.AssetExecutionContext) -> Any:
        from sync_assets.sources.planning import Request

        config, tags = context.op_execution_context.op_config, context.run.tags
        with reported(context.retry_number):
            start, end = span_of(table.source, tags)
            run = Run(context.log, context.run.run_id)
            request = Request(
                end,
                None if RESUME_TAG in tags else start,
                full=_is_full(config.get("bulk_mode")),
                current=is_current(table.source, tags, run.now()),
                accept_move=config["accept_move"],
                allow_drop=config["allow_drop"],
            )
            return ExtractionOrder(table, request, run, context.retry_number)

    @asset(
        key=redshift_key(table),
        ins={"watermark": dg.AssetIn(s3_key(table))},
        description=f"The Redshift table {table.target_schema}.{table.name}, published up to the watermark.",
        kinds={"redshift"},
        metadata={"dagster/table_name": f"{table.target_schema}.{table.name}"},
        pool=load_pool(table.source_name),
        check_specs=[*checks.specs(table), *comparisons.specs(table)],
    )
    def published(context: dg.AssetExecutionContext, watermark: Any) -> Iterator[Any]:
        from sync_assets.sync.audit import audit
        from sync_assets.sync.publish import publish

        with reported(context.retry_number):
            span_of(table.source, context.run.tags)
            if not isinstance(watermark, Watermark):
                raise watermark
            connections, run = context.resources.connections, Run(context.log, context.run.run_id)
            log, target = connections.log(table), connections.target(table)
            context.log.info(
                f"{table}: resolved watermark {watermark.prefix} (entry {watermark.entry}, recorded by run "
                f"{watermark.run_id[:8]})."
            )
            publication = publish(log, target, run, log.at(watermark.prefix))
            if publication.moved_rows:
                context.log.info(f"{table}: {publication}.")
            found = audit(log, target, run, publication)
        yield dg.MaterializeResult(
            metadata=metadata.of_publication(watermark.prefix, publication, found.reached, found.rows),
            check_results=checks.results(context.instance, table, found),
        )
        yield from comparisons.repeated(context.instance, table)

    return [landed, published]


def _is_full(bulk_mode: str | None) -> bool:
    if bulk_mode and bulk_mode.strip().lower() != "full":
        raise ConfigError(
            f'bulk_mode is {bulk_mode!r}. It can only be "full"; leave it out for an ordinary run.'
        )
    return bool(bulk_mode)
