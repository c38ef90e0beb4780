"""What is wrong with a table, in the words that `status` and the alert share."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import dagster as dg

from sync_assets.defs.checks import comparisons, publication
from sync_assets.defs.history import runs
from sync_assets.defs.history.causes import error_kind, run_failure
from sync_assets.defs.specs.names import verify_op_name
from sync_assets.defs.specs.pipeline import Pipeline
from sync_assets.defs.specs.tables import SyncedTable
from sync_assets.errors import RepeatedKey, UnfitValue
from sync_assets.settings import TableConfig

_RECENT_FAILURES = 100

_KINDS_THAT_QUOTE_ROWS = (RepeatedKey.kind, UnfitValue.kind)
_IDS_AND_NUMBERS = re.compile(
    r"""
    \b_sync_work_\w+ | \b[0-9a-f]{8}(?:-?[0-9a-f]{4,})*\b
    | (?<!HTTP\ )(?<!Errno\ )(?<!signal\ )(?<!\w)-?\d\w*
    """,
    re.VERBOSE,
)
_SEVERAL = re.compile(r"#(?:[-+:;,./\s]*#)+")


@dataclass(frozen=True)
class Problem:
    kind: Literal["run", "check", "comparison", "lag"]
    text: str
    detail: str = ""
    """What tells this problem from another of its kind."""
    error_kind: str | None = None
    """The `kind` of the error behind it, if that was one of ours."""

    @property
    def cause(self) -> str:
        """A name that stays the same when only ids, times, counts and sample rows change.

        An error that quotes rows is known by its kind alone. The others mostly pass on a driver's or a server's
        words, so they are known by a digest of those.
        """
        if self.error_kind in _KINDS_THAT_QUOTE_ROWS:
            return f"{self.kind}:{self.error_kind}"
        general = _SEVERAL.sub("#", _IDS_AND_NUMBERS.sub("#", self.detail))
        return f"{self.kind}:{hashlib.sha256(general.encode()).hexdigest()[:12]}"


def failures(
    instance: dg.DagsterInstance, pipeline: Pipeline, tables: Sequence[SyncedTable]
) -> dict[str, list[Problem]]:
    """Each table's failed run, failed checks and bad verdict, as far as nothing later has cleared them."""
    failed = runs.failed(instance, tables, _RECENT_FAILURES)
    failed_runs = runs.standing_failures(instance, tables, failed)
    failed_checks = publication.failing(instance, tables)
    found: dict[str, list[Problem]] = {}
    for table in tables:
        problems = found[str(table)] = []
        if run := failed_runs.get(str(table)):
            why = run_failure(instance, run, table.step_keys)
            kind = error_kind(instance, run, table.step_keys)
            problems.append(Problem("run", f"run {run.run_id[:8]} failed: {why}", why, kind))
        for check in failed_checks[str(table)]:
            problems.append(Problem("check", publication.complaint(table, check), check.check_name))
        if comparison := _of_comparison(instance, pipeline, table, failed):
            problems.append(comparison)
    return found


def _of_comparison(
    instance: dg.DagsterInstance,
    pipeline: Pipeline,
    table: SyncedTable,
    failed: Sequence[runs.FailedRun],
) -> Problem | None:
    if verdict := comparisons.bad_verdict(instance, table):
        detail = " ".join(comparisons.kinds_of_difference(verdict)) or str(verdict.description)
        return Problem(
            "comparison", comparisons.complaint(table, verdict), detail, comparisons.error_kind(verdict)
        )
    siblings = pipeline.tables_of(table.source_name)
    if run := comparisons.left_uncompared(instance, table, siblings, failed):
        why = run_failure(instance, run, [verify_op_name(table.source_name)])
        return Problem(
            "comparison", f"verify: run {run.run_id[:8]} failed before it had compared the table: {why}", why
        )
    return None


def never_published(table: TableConfig) -> str:
    full = "" if table.traits.starts_unasked else " --full"
    return f"has never been published; `sync-assets run {table}{full}` loads it"
