"""The three clocks of a run: the source's, the worker's and the window's."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from sync_assets.errors import SyncError
from sync_assets.model.window import SourceClock, Window, stamp


def format_offset(offset: timedelta | None) -> str:
    return timezone(offset or timedelta(0)).tzname(None)


def check_zone(source: str, clock: SourceClock, zone: ZoneInfo) -> None:
    expected = clock.now.astimezone(zone).utcoffset()
    if clock.utc_offset != expected:
        raise SyncError(
            f"The clock of source {source} runs at {format_offset(clock.utc_offset)}, but sync.yaml says {zone.key}, "
            f"which is at {format_offset(expected)} now. Windows would be cut in the wrong place, so nothing was "
            "read. Correct `timezone`. If the cursors are stamped in UTC on a server that runs local time, set "
            "`timezone: UTC` and name the server's zone in `server_timezone`."
        )


def check_skew(source: str, clock: SourceClock, worker_now: datetime, allowed: timedelta) -> None:
    skew = clock.now - worker_now
    if abs(skew) > allowed:
        raise SyncError(
            f"The clock of source {source} reads {stamp(clock.now)}, which is {abs(skew).total_seconds():,.0f} s "
            f"{'ahead of' if skew > timedelta(0) else 'behind'} this worker's. Nothing was read. Correct the clock "
            "that is wrong, or raise `max_clock_skew`."
        )


def describe(
    window: Window, period_end: datetime, zone: ZoneInfo, clock: SourceClock | None, now: datetime
) -> str:
    """The line that every run logs before it reads."""
    end = window.end or period_end
    source = (
        clock.now.astimezone(timezone(clock.utc_offset)).isoformat(timespec="seconds")
        if clock
        else "not asked"
    )
    return (
        f"START {stamp(window.start) if window.start else 'the beginning'}, "
        f"END {stamp(window.end) if window.end else 'none'}, "
        f"the period's last instant {stamp(end - timedelta(microseconds=1))}, zone {zone.key}. "
        f"Clocks: source {source}, worker {stamp(now.replace(microsecond=0))}, "
        f"window {end.astimezone(zone).isoformat(timespec='seconds')}."
    )
