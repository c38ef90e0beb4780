"""The sensor that tells a webhook of each new cause of trouble with a table, and when it has recovered."""

import html
import json
import logging
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from sync_assets.config import Config
from sync_assets.config.project import Alerts
from sync_assets.defs import history
from sync_assets.defs.causes import schedule_trouble
from sync_assets.defs.problems import Problem, failures, never_published
from sync_assets.errors import SyncError, redact
from sync_assets.model.window import stamp
from sync_assets.settings import TableConfig
from sync_assets.settings.fields import format_duration

_MOST_LINES = 20
_LONGEST_LINE = 1_000


def alert_sensor(config: Config, alerts: Alerts) -> dg.SensorDefinition:
    @dg.sensor(
        name="alerts",
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Posts to the webhook once for each cause of a table's failure or lag, and once when it recovers.",
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        memory = json.loads(context.cursor or '{"told": [], "watched_since": {}}')
        now = datetime.now(UTC)
        since = {
            str(t): memory["watched_since"].get(str(t), now.timestamp()) for t in config.tables if not t.hold
        }
        problems = _problems(config, context.instance, since, memory["told"], now)
        lines = [
            f":red_circle: {table}: {' '.join(problem.text for problem in new)}"
            for table in config.tables
            if (new := _untold(table, problems.get(str(table), []), memory))
        ]
        listed = {str(table) for table in config.tables}
        lines += [
            f":large_green_circle: {t} has recovered."
            for t in memory["told"]
            if t in listed - problems.keys()
        ]
        if lines:
            _post(alerts, lines)
        # Only now, so that a post that failed is tried again on the next tick.
        causes = {table: [problem.cause for problem in found] for table, found in problems.items()}
        context.update_cursor(json.dumps({"told": list(problems), "causes": causes, "watched_since": since}))
        return dg.SkipReason(f"{len(problems)} tables fail or lag; {len(lines)} changes were posted.")

    return tick


def _untold(table: TableConfig, problems: list[Problem], memory: dict[str, Any]) -> list[Problem]:
    if table.hold:
        problems = [problem for problem in problems if problem.kind != "lag"]
    if "causes" not in memory and str(table) in memory["told"]:
        # A cursor without causes was written by a release that told of everything but failed checks.
        return [problem for problem in problems if problem.kind == "check"]
    told = memory.get("causes", {}).get(str(table), [])
    return [problem for problem in problems if problem.cause not in told]


def _problems(
    config: Config, instance: dg.DagsterInstance, since: dict[str, float], told: list[str], now: datetime
) -> dict[str, list[Problem]]:
    problems = failures(instance, config, config.tables)
    recorded = history.recorded(instance, config.tables)
    for table in config.tables:
        name, at = str(table), recorded[str(table)]
        # A failed run explains the lag. A hold or a run in flight keeps a new alert back, but it is no recovery.
        if any(problem.kind == "run" for problem in problems[name]) or (table.hold and name not in told):
            continue
        if at.complete_until:
            if now - at.complete_until > table.max_lag:
                problems[name].append(_lag(instance, table, at.complete_until, at.held_back_by, now))
        elif name in told or (
            now.timestamp() - since[name] > table.max_lag.total_seconds()
            and not history.in_flight(instance, [table])
        ):
            problems[name].append(Problem("lag", never_published(table), "never published"))
    return {name: found for name, found in problems.items() if found}


def _lag(
    instance: dg.DagsterInstance, table: TableConfig, reached: datetime, holder: str | None, now: datetime
) -> Problem:
    text = f"lags by {format_duration(now - reached)}: it is complete until {stamp(reached)}."
    if trouble := schedule_trouble(instance, table, now):
        return Problem("lag", f"{text} {trouble}", trouble)
    if holder:
        # The holder is left out of the cause: what a session is running changes while its transaction lasts.
        return Problem("lag", f"{text} Its last reading was held back. {holder}", "held back")
    return Problem("lag", text)


def _post(alerts: Alerts, lines: list[str]) -> None:
    import httpx

    shown = [line[:_LONGEST_LINE] for line in lines[:_MOST_LINES]]
    shown += (
        [f"... and {len(lines) - _MOST_LINES} more. See `sync-assets status`."]
        if len(lines) > _MOST_LINES
        else []
    )
    # Slack reads <, > and & as markup, and a failure may quote a user's data.
    text = html.escape(redact("\n".join(["sync-assets", *shown])), quote=False)
    url = alerts.webhook.secret()
    # httpx logs the URL of each request, and this URL is the secret.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        reply = httpx.post(url, json={"text": text}, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SyncError(
            f"Cannot reach alerts.webhook: {type(error).__name__}. The next tick tries again."
        ) from None
    if not reply.is_success:
        raise SyncError(
            f"alerts.webhook answered {reply.status_code}. Check its URL; the next tick tries again."
        )
