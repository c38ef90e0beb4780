"""The window rules, as tables of cases."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sync_assets.model.bounds import cursor_bounds, earlier_instant
from sync_assets.model.schema import Column, TableSchema, Type
from sync_assets.model.window import (
    OpenTransaction,
    SourceClock,
    Window,
    complete_until,
    delta_window,
    overlap_for,
)

MINUTE = timedelta(minutes=1)
PACIFIC = ZoneInfo("America/Los_Angeles")
CHANGES = [
    (PACIFIC, datetime(2023, 11, 5, 9, tzinfo=UTC)),
    (PACIFIC, datetime(2023, 3, 12, 10, tzinfo=UTC)),
    (ZoneInfo("Australia/Lord_Howe"), datetime(2023, 4, 1, 15, tzinfo=UTC)),
    (ZoneInfo("America/Santiago"), datetime(2023, 4, 2, 3, tzinfo=UTC)),
    (ZoneInfo("Europe/Dublin"), datetime(2023, 10, 29, 1, tzinfo=UTC)),
]


def t(minutes):
    return None if minutes is None else datetime(2023, 11, 5, 8, tzinfo=UTC) + minutes * MINUTE


def clock(now, open_since=None, best_effort=None):
    open_ = OpenTransaction(started_at=t(open_since), description="") if open_since else None
    return SourceClock(now=t(now), utc_offset=timedelta(0), oldest_open=open_, best_effort=best_effort)


def stamped(tick="second"):
    return TableSchema(columns=(Column(name="c", type=Type(kind="timestamp")),), cursor="c", cursor_tick=tick)


@pytest.mark.parametrize(
    ("first", "end", "reached", "overlap", "start"),
    [
        (50, 60, 50, 0, 50),  # windows abut
        (50, 60, 20, 0, 20),  # missed runs are read by the next
        (10, 20, 50, 0, 10),  # an old partition is read again
        (None, 60, 60, 0, 60),  # a second run in one period
        (None, 20, 60, 0, 20),  # resuming to an earlier time reads nothing
        (None, 60, 50, 5, 45),
    ],
)
def test_start(first, end, reached, overlap, start):
    window = delta_window(t(first), t(end), t(reached), overlap * MINUTE, clock(100))
    assert window == Window(start=t(start), end=t(end))


@pytest.mark.parametrize(
    ("now", "open_since", "reached"), [(61, None, 60), (60, None, 59), (70, 55, 54), (70, 65, 60)]
)
def test_complete_until(now, open_since, reached):
    assert complete_until(t(60), clock(now, open_since), MINUTE) == t(reached)


def test_overlap_is_an_hour_only_where_transactions_cannot_be_seen():
    best_effort = clock(0, best_effort="a replica")
    found = (
        overlap_for(None, clock(0)),
        overlap_for(None, best_effort),
        overlap_for(timedelta(0), best_effort),
    )
    assert found == (timedelta(0), 60 * MINUTE, timedelta(0))


@pytest.mark.parametrize(
    ("start", "end", "low", "high"),
    [
        (10, 20, "01:10", "01:20"),
        (50, 60, "01:50", "02:00"),
        (50, 70, "01:00", "02:00"),
        (60, 70, "01:00", "01:10"),
        (110, 130, "01:50", "02:10"),
        (60, 60, "01:00", "01:00"),
    ],
)
def test_the_repeated_hour_takes_the_smallest_range_that_holds_the_window(start, end, low, high):
    bounds = cursor_bounds(Window(start=t(start), end=t(end)), stamped(), PACIFIC)
    assert (f"{bounds.low:%H:%M}", f"{bounds.high:%H:%M}") == (low, high)


def test_an_ambiguous_local_time_is_the_earlier_instant():
    assert earlier_instant(datetime(2023, 11, 5, 1, 30), PACIFIC) == t(30)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(
    st.sampled_from(CHANGES),
    st.lists(
        st.integers(-9_000, 9_000) | st.integers(-5, 5).map(lambda n: n * 1_800), min_size=3, max_size=3
    ),
    st.sampled_from(
        [("second", {}), ("minute", {"second": 0}), ("day", {"hour": 0, "minute": 0, "second": 0})]
    ),
)
def test_a_stamp_made_during_a_window_is_within_its_bounds(change, seconds, precision):
    (zone, moment), (tick, cut) = change, precision
    start, made, last = (moment + timedelta(seconds=s) for s in sorted(seconds))
    bounds = cursor_bounds(Window(start=start, end=last + timedelta(seconds=1)), stamped(tick), zone)
    assert bounds.low <= made.astimezone(zone).replace(tzinfo=None, **cut) < bounds.high
