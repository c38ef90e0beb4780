"""The verdicts of `verify`, as checks on a Redshift asset.

The UI lists only the checks that an asset declares, and each materialization must report all of those. So a
publication compares nothing and repeats the latest verdict.
"""

from collections.abc import Iterator, Sequence
from typing import cast

import dagster as dg
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus

from sync_assets.defs import verify_runs
from sync_assets.defs.naming import EQUALS_SOURCE, EQUALS_SOURCE_KEYS, redshift_key, verify_job_name
from sync_assets.errors import ConfigError
from sync_assets.settings import TableConfig

CheckStatus = AssetCheckExecutionRecordStatus

_RECENT = 5
"""A publication may repeat a verdict just after a comparison has given a newer one."""


def watches_deletes(table: TableConfig) -> bool:
    return table.options.deletes != "ignore" and not table.traits.reads_whole


def specs(table: TableConfig) -> list[dg.AssetCheckSpec]:
    texts = {EQUALS_SOURCE: "Fails if the latest run of verify left a difference."}
    if watches_deletes(table):
        texts[EQUALS_SOURCE_KEYS] = "Fails if the latest comparison of keys left a difference."
    return [dg.AssetCheckSpec(name, asset=redshift_key(table), description=t) for name, t in texts.items()]


def repeated(
    instance: dg.DagsterInstance, table: TableConfig
) -> Iterator[dg.AssetCheckResult | dg.Output[None]]:
    verdicts = _verdicts(instance, table)
    for spec in specs(table):
        if verdict := verdicts[spec.name]:
            yield dg.AssetCheckResult(
                check_name=spec.name,
                passed=verdict.passed,
                description=verdict.description,
                metadata=verdict.metadata,
            )
        else:
            # The bare output satisfies the step, and leaves a check that never ran neither green nor red.
            yield dg.Output(None, spec.get_python_identifier())


def bad_verdict(instance: dg.DagsterInstance, table: TableConfig) -> dg.AssetCheckEvaluation | None:
    bad = [verdict for verdict in _verdicts(instance, table).values() if verdict and not verdict.passed]
    return max(bad, key=_compared_at, default=None)


def complaint(table: TableConfig, verdict: dg.AssetCheckEvaluation) -> str:
    """The cause and remedy of a bad verdict."""
    remedy = f". `sync-assets verify {table} --repair` mends it." if verify_runs.was_compared(verdict) else ""
    return f"verify: {verdict.description}{remedy}"


def kinds_of_difference(verdict: dg.AssetCheckEvaluation) -> list[str]:
    found = verdict.metadata
    return [kind for kind in ("missing", "extra", "different") if kind in found and found[kind].value]


def passed_since(instance: dg.DagsterInstance, table: TableConfig, time: float) -> bool:
    """Whether a later comparison, whole or of keys, found the table equal or made it so."""
    verdicts = _verdicts(instance, table).values()
    return any(verdict and verdict.passed and _compared_at(verdict) > time for verdict in verdicts)


def left_uncompared(
    instance: dg.DagsterInstance,
    table: TableConfig,
    siblings: Sequence[TableConfig],
    failed: Sequence[tuple[float, dg.DagsterRun]],
) -> dg.DagsterRun | None:
    """The newest of the `failed` runs that still owes the table a verdict. `siblings` are its source's tables."""
    due = [(at, run, check) for at, run in failed if (check := _check_due(run, table, siblings))]
    verdicts = _verdicts(instance, table) if due else {}
    for launched, run, check in due:
        verdict = verdicts[check]
        if verdict and _compared_at(verdict) >= launched:
            continue
        if redshift_key(table) not in verify_runs.compared_before(instance, run):
            return run
    return None


def _check_due(run: dg.DagsterRun, table: TableConfig, siblings: Sequence[TableConfig]) -> str | None:
    """The check that this run was to report for the table. One that was called off owes nothing."""
    if run.job_name != verify_job_name(table.source_name) or run.status == dg.DagsterRunStatus.CANCELED:
        return None
    options = verify_runs.options_of(run, table.source_name)
    try:
        names = [chosen.name for chosen in verify_runs.selected(siblings, options.get("tables"))]
    except ConfigError:
        return None
    if table.name not in names:
        return None
    return EQUALS_SOURCE_KEYS if options.get("keys_only") else EQUALS_SOURCE


def _verdicts(instance: dg.DagsterInstance, table: TableConfig) -> dict[str, dg.AssetCheckEvaluation | None]:
    """A later pass clears what it can speak for: a comparison of keys cannot see a changed value."""
    whole, of_keys = (_latest(instance, table, name) for name in (EQUALS_SOURCE, EQUALS_SOURCE_KEYS))
    if whole and whole.passed and (not of_keys or _compared_at(whole) > _compared_at(of_keys)):
        of_keys = whole
    elif whole and of_keys and of_keys.passed and _compared_at(of_keys) > _compared_at(whole):
        whole = of_keys if _only_keys_differ(whole) else whole
    return {EQUALS_SOURCE_KEYS: of_keys, EQUALS_SOURCE: whole}


def evaluations(
    instance: dg.DagsterInstance, table: TableConfig, name: str, limit: int
) -> list[tuple[dg.AssetCheckEvaluation, float]]:
    """The latest results of one of the table's checks, newest first, each with the time it was recorded."""
    executions = instance.event_log_storage.get_asset_check_execution_history(
        dg.AssetCheckKey(redshift_key(table), name), limit, status={CheckStatus.SUCCEEDED, CheckStatus.FAILED}
    )
    return [(e.evaluation, e.event.timestamp) for e in executions if e.evaluation and e.event]


def _latest(instance: dg.DagsterInstance, table: TableConfig, name: str) -> dg.AssetCheckEvaluation | None:
    verdicts = [e for e, _ in evaluations(instance, table, name, _RECENT) if "compared_at" in e.metadata]
    return max(verdicts, key=_compared_at, default=None)


def _only_keys_differ(verdict: dg.AssetCheckEvaluation) -> bool:
    kinds = kinds_of_difference(verdict)
    return not verdict.passed and bool(kinds) and "different" not in kinds


def _compared_at(verdict: dg.AssetCheckEvaluation) -> float:
    return cast(float, verdict.metadata["compared_at"].value)
