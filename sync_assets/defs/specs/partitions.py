"""A source's partitions: UTC windows of the size `every`."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import dagster as dg

from sync_assets.defs.specs.names import (
    FROM_TAG,
    PARTITION_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    RESUME_TAG,
    UNTIL_TAG,
)
from sync_assets.errors import ConfigError
from sync_assets.model.window import floor, inverted, stamp
from sync_assets.settings.source import SourceConfig, first_boundary

KEY_FORMAT = "%Y-%m-%d-%H:%M"
MOST_PARTITIONS = 24
"""The most that a run of ours marks. Dagster writes two events for each partition of each asset."""


def cron(every: timedelta, after: timedelta = timedelta(0)) -> str:
    """The cron expression that fires `after` each boundary, rounded up to a minute."""
    step = int(every.total_seconds()) // 60
    hour, minute = divmod(math.ceil(after.total_seconds() / 60) % step, 60)
    if step < 60:
        return f"{_cron_field(minute, 59, step)} * * * *"
    if step == 1_440:
        return f"{minute} {hour} * * *"
    return f"{minute} {_cron_field(hour, 23, step // 60)} * * *"


def _cron_field(first: int, last: int, step: int) -> str:
    values = f"{first}-{last}" if first else "*"
    return f"{values}/{step}" if step > 1 else values


def partitions_of(source: SourceConfig) -> dg.TimeWindowPartitionsDefinition:
    return dg.TimeWindowPartitionsDefinition(
        start=key_of(first_boundary(source)), cron_schedule=cron(source.every), fmt=KEY_FORMAT, timezone="UTC"
    )


def key_of(start: datetime) -> str:
    return start.astimezone(UTC).strftime(KEY_FORMAT)


def _start_of(key: str) -> datetime:
    return datetime.strptime(key, KEY_FORMAT).replace(tzinfo=UTC)


def last_closed(source: SourceConfig, by: datetime) -> datetime | None:
    """The start of the last partition that ends by then; None before the first one has."""
    start = floor(by, source.every) - source.every
    return start if start >= first_boundary(source) else None


def exists(source: SourceConfig, key: str, now: datetime) -> bool:
    """Whether the source has this partition.

    After a change of `every` or `start`, Dagster takes an old key for the partition nearest to it.
    """
    start = _start_of(key)
    return last_closed(source, min(start + source.every, now)) == start


def range_tags(source: SourceConfig, first: datetime, last: datetime) -> dict[str, str]:
    """The tags of a run that marks the partitions from `first` to `last`, or the latest few of them."""
    first = max(first, last - (MOST_PARTITIONS - 1) * source.every, first_boundary(source))
    return {RANGE_START_TAG: key_of(first), RANGE_END_TAG: key_of(last)}


def tags_on_demand(
    name: str, source: SourceConfig, start: datetime | None, until: datetime | None, now: datetime
) -> dict[str, str]:
    """The tags of `sync-assets run`, given its --from and --until."""
    if start:
        _check_start(name, source, start, until, now)
    # A partition that has not ended does not exist yet.
    by = min(until or now, now)
    last = last_closed(source, by)
    if last is None:
        raise ConfigError(
            f"No partition of {name} ends by {stamp(by)}: the first ends at "
            f"{stamp(first_boundary(source) + source.every)}. Give a later --until, or an earlier `start` in "
            "sync.yaml."
        )
    tags = {UNTIL_TAG: "true"} if by < now else {}
    if start is None:
        return {**tags, PARTITION_TAG: key_of(last), RESUME_TAG: "true"}
    first = floor(start, source.every)
    if first > last:
        raise ConfigError(
            f"--from {stamp(start)} is in a partition of {name} that ends at {stamp(first + source.every)}, and "
            f"only partitions that end by {stamp(by.replace(microsecond=0))} are read. Give an earlier --from."
        )
    return {**tags, **range_tags(source, first, last), FROM_TAG: key_of(first)}


def _check_start(
    name: str, source: SourceConfig, start: datetime, until: datetime | None, now: datetime
) -> None:
    if until and start >= until:
        raise ConfigError(
            f"--from {stamp(start)} is not before --until {stamp(until)}. Give the earlier time as --from."
        )
    if start > now:
        raise ConfigError(f"--from {stamp(start)} is in the future. Give a past time, in UTC.")
    if start < first_boundary(source):
        raise ConfigError(
            f"--from {stamp(start)} is before the `start` of {name}, {stamp(first_boundary(source))}. Give a later "
            "time, move `start` back in sync.yaml, or read the whole table with --full."
        )


def partition_range(tags: Mapping[str, str]) -> tuple[datetime, datetime] | None:
    """The starts of a run's first and last partitions. None if it has none, or they are not times like ours."""
    keys = [tags.get(tag) or tags.get(PARTITION_TAG, "") for tag in (RANGE_START_TAG, RANGE_END_TAG)]
    try:
        first, last = map(_start_of, keys)
    except ValueError:
        return None
    if first > last:
        raise inverted(first, last, "The partition range is reversed: give the earlier partition first.")
    return first, last


def span_of(source: SourceConfig, tags: Mapping[str, str]) -> tuple[datetime, datetime]:
    """The start and end of the time that a run was launched for."""
    if not (found := partition_range(tags)):
        raise ConfigError(
            "This run has no partition. Pick one in the UI, pass --partition YYYY-MM-DD-HH:MM (UTC), or use "
            "`sync-assets run`, which takes the latest."
        )
    first, last = found
    if FROM_TAG in tags:
        first = min(first, _start_of(tags[FROM_TAG]))
    return first, last + source.every


def start_of_reading(source: SourceConfig, tags: Mapping[str, str]) -> datetime | None:
    """The time from which a run reads again. None if it takes up where each table stands."""
    return None if RESUME_TAG in tags else span_of(source, tags)[0]


def is_current(source: SourceConfig, tags: Mapping[str, str], now: datetime) -> bool:
    """Whether a run is meant to reach the present. A tick is, however long it has waited."""
    if UNTIL_TAG in tags:
        return False
    if RESUME_TAG in tags:
        return True
    _, end = span_of(source, tags)
    return end + source.every + source.settle > now
