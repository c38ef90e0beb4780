from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from dagster._utils.schedules import cron_string_iterator

from sync_assets.defs.specs.partitions import cron
from sync_assets.model.window import floor

EVERY = [m for m in range(1, 1_441) if 60 % m == 0 or (m % 60 == 0 and 1_440 % m == 0)]
SETTLE_SECONDS = [0, 1, 60, 61, 300, 3_540, 3_600, 3_660, 7_200, 39_660, 82_800, 86_340, 86_400, 90_000]


@pytest.mark.parametrize("minutes", EVERY)
def test_the_cron_fires_once_for_each_partition_within_a_minute_after_it_has_settled(minutes):
    every, start = timedelta(minutes=minutes), datetime(2026, 3, 7, 22, 30, 30, tzinfo=UTC)
    for settle in (timedelta(seconds=seconds) for seconds in SETTLE_SECONDS):
        times = cron_string_iterator(start.timestamp(), cron(every, settle), "UTC")
        fired = list(islice(times, 70 if minutes < 60 else 30))
        ends = [floor(time - settle, every) for time in fired]

        assert ends == [ends[0] + n * every for n in range(len(ends))], cron(every, settle)
        assert all(time - settle - end < timedelta(minutes=1) for time, end in zip(fired, ends, strict=True))
