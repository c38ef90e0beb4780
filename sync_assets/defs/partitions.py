"""A source's partitions: UTC windows of the size `every`."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import dagster as dg

from sync_assets.defs.naming import PARTITION_TAG, RANGE_END_TAG, RANGE_START_TAG, RESUME_TAG, UNTIL_TAG
from sync_assets.errors import ConfigError
from sync_assets.model.window import floor, inverted
from sync_assets.settings.source import SourceConfig, first_boundary

KEY_FORMAT = "%Y-%m-%d-%H:%M"


def cron(every: timedelta, after: timedelta = timedelta(0)) -> str:
    """Fires `after` each boundary, rounded up to a minute."""
    step = int(every.total_seconds()) // 60
    hour, minute = divmod(math.ceil(after.total_seconds() / 60) % step, 60)
    if step < 60:
        return f"{f'{minute}-59' if minute else '*'}{f'/{step}' if step > 1 else ''} * * * *"
    if step == 1_440:
        return f"{minute} {hour} * * *"
    return f"{minute} {f'{hour}-23' if hour else '*'}{f'/{step // 60}' if step > 60 else ''} * * *"


def partitions_of(source: SourceConfig) -> dg.TimeWindowPartitionsDefinition:
    return dg.TimeWindowPartitionsDefinition(
        start=key_of(first_boundary(source)), cron_schedule=cron(source.every), fmt=KEY_FORMAT, timezone="UTC"
    )


def key_of(start: datetime) -> str:
    return start.astimezone(UTC).strftime(KEY_FORMAT)


def last_closed(source: SourceConfig, by: datetime) -> datetime | None:
    """The start of the last partition that ends by then; None before the first one has."""
    start = floor(by, source.every) - source.every
    return start if start >= first_boundary(source) else None


def exists(source: SourceConfig, key: str, now: datetime) -> bool:
    """After a change of `every` or `start`, Dagster takes an old key for the partition nearest to it."""
    start = datetime.strptime(key, KEY_FORMAT).replace(tzinfo=UTC)
    return last_closed(source, min(start + source.every, now)) == start


def span_of(source: SourceConfig, tags: Mapping[str, str]) -> tuple[datetime, datetime]:
    """The start and end of the partitions that a run was launched for."""
    keys = [tags.get(tag) or tags.get(PARTITION_TAG) for tag in (RANGE_START_TAG, RANGE_END_TAG)]
    try:
        first, last = (datetime.strptime(key or "", KEY_FORMAT).replace(tzinfo=UTC) for key in keys)
    except ValueError:
        raise ConfigError(
            "This run has no partition. Pick one in the UI, pass --partition YYYY-MM-DD-HH:MM (UTC), or use "
            "`sync-assets run`, which takes the latest."
        ) from None
    if first > last:
        raise inverted(first, last, "The partition range is reversed: give the earlier partition first.")
    return first, last + source.every


def is_current(source: SourceConfig, tags: Mapping[str, str], now: datetime) -> bool:
    """Whether a run is meant to reach the present. A tick is, however long it has waited."""
    if UNTIL_TAG in tags:
        return False
    return RESUME_TAG in tags or span_of(source, tags)[1] + source.every + source.settle > now
