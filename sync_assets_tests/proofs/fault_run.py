"""Real Dagster runs under SIGKILL and cut connections: python -m sync_assets_tests.proofs.fault_run"""

import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import click

from sync_assets.sync.prune import prune
from sync_assets.sync.publish import publish
from sync_assets_tests.proofs import oracle
from sync_assets_tests.proofs.faults import judge
from sync_assets_tests.proofs.faults.clock import SPEED, FastClock
from sync_assets_tests.proofs.faults.series import RunSeries
from sync_assets_tests.proofs.faults.writer import Writer
from sync_assets_tests.proofs.own_stack import own_world
from sync_assets_tests.world import WAREHOUSES

_SECONDS_PER_FAULT = 12
_ROUNDS_PER_FAULT = 5


@click.command()
@click.option(
    "--faults", type=click.IntRange(1), default=200, show_default=True, help="How many must hit a run."
)
@click.option("--seed", default=1, show_default=True, help="Chooses the runs, the faults and the writes.")
def main(faults, seed):
    """Start a local stack, break runs on it, and print the figures. Exit 1 unless every count is zero."""
    began = time.monotonic()
    with own_world() as world:
        figures, problems = prove(world, faults, seed)
    for name, value in {"seed": seed, "seconds": round(time.monotonic() - began), **figures}.items():
        click.echo(f"{name}: {value}")
    for name, found in problems.items():
        click.echo(f"{name}: {len(found)}" + "".join(f"\n    {sample}" for sample in found[:5]))
    sys.exit(any(problems.values()))


def prove(world, faults, seed):
    clock = _set_up(world, faults)
    writer = Writer(world, clock)
    sights, rounds, looks = [], [], count()

    def read(stop):
        while not stop.wait(0.025):
            sight = oracle.look(world, oracle.LEDGER_END if next(looks) % 2 else oracle.POSITION)
            if sight != (sights[-1][0] if sights else None):
                sights.append((sight, clock.now()))

    def race(series, rng, stop):
        rounds.append(series.clean_round())
        while sum(bool(r.action) for r in rounds) < faults and len(rounds) < 10 + faults * _ROUNDS_PER_FAULT:
            if stop.is_set():
                return
            rounds.append(series.faulty_round(rng))
            click.echo(rounds[-1], err=True)

    def rng(purpose):
        return random.Random(f"{seed} {purpose}")

    with ExitStack() as stack:
        all_series = {via: stack.enter_context(RunSeries(world, via, clock)) for via in WAREHOUSES}
        with _meanwhile(read):
            with (
                _meanwhile(lambda stop: writer.promptly(rng("prompt"), stop)),
                _meanwhile(lambda stop: writer.late(rng("late"), stop)),
                _meanwhile(lambda stop: race(all_series["data_api"], rng("data_api"), stop)),
            ):
                race(all_series["connector"], rng("connector"), threading.Event())
            # The last write's partition has to close and settle.
            time.sleep(3 * 60 / SPEED)
            rounds.append(all_series["connector"].clean_round())

    parts, final = world.parts(), oracle.look(world)
    source = dict(world.source("SELECT id, version FROM items"))
    problems = (
        judge.of_rows(source, final) | judge.of_sights(sights, parts.log, writer) | judge.of_rounds(rounds)
    )
    littered = len(oracle.left_behind(world))
    prune(*parts, timedelta(0))
    problems["left behind after prune"] = oracle.left_behind(world)
    world.target("DROP TABLE items")
    publish(*parts, parts.log.head())
    problems["rows that a rebuild from S3 changes"] = sorted(set(final.rows) ^ set(oracle.look(world).rows))
    hits = [r for r in rounds if r.action]
    problems["faults short of the number asked for"] = list(range(len(hits), faults))
    return {
        "runs": len(rounds),
        "faults that hit a run": len(hits),
        **{
            f"  by {name}": _tally(getattr(r, name) for r in hits)
            for name in ("action", "point", "via", "kind")
        },
        "  by outcome": _tally(
            "killed" if r.failures is None else "failed" if r.failures else "recovered" for r in hits
        ),
        "source rows": len(source),
        "source changes": sum(map(len, writer.history.values())),
        "late commits": writer.late_commits,
        "log entries": final.position,
        "reader's snapshots": next(looks),
        "  distinct": len(sights),
        "left for prune": littered,
    }, problems


def _set_up(world, faults):
    now = datetime.now(UTC)
    headroom = timedelta(seconds=300 + faults * _SECONDS_PER_FAULT) * SPEED
    clock = FastClock(now, (now - headroom).replace(second=0, microsecond=0))
    world.source(oracle.VERSIONED_ITEMS)
    world.configure(
        {"items": {"slices": 2}},
        every="1m",
        settle="1m",
        start=clock.origin - timedelta(minutes=5),
        max_clock_skew=f"{headroom.days + 1}d",
    )
    return clock


@contextmanager
def _meanwhile(work):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, stop)
        try:
            yield
        finally:
            stop.set()
        running.result()


def _tally(values):
    return ", ".join(f"{n} {value}" for value, n in Counter(values).most_common())


if __name__ == "__main__":
    main()
