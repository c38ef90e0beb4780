"""The rules from which Hypothesis draws a history: those of every strategy, and each one's own."""

from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from sync_assets_tests.proofs.machine.marked_pipeline import FeedPipeline, IdPipeline, KeylessIdPipeline
from sync_assets_tests.proofs.machine.pipeline import HANDS, HANDS_ON_HISTORY, OPERATIONS
from sync_assets_tests.proofs.machine.snapshot_pipeline import SnapshotPipeline
from sync_assets_tests.proofs.machine.source import DDL
from sync_assets_tests.proofs.machine.sql_server_pipeline import (
    CapturePipeline,
    RowversionPipeline,
    TrackingPipeline,
)
from sync_assets_tests.proofs.machine.traps import EXTRACTION_STEPS, PRUNE_STEPS, PUBLICATION_STEPS, Trap
from sync_assets_tests.proofs.machine.window_pipeline import AUTUMN, SPRING, WindowPipeline
from sync_assets_tests.world import WAREHOUSES


def minutes(*choices):
    return st.sampled_from([timedelta(minutes=choice) for choice in choices])


KEYS = st.integers(1, 6)
WAITS = minutes(10, 0, 0.5, 3, 10.5, 25)
CHOICES = st.integers(0, 7)
SLICES = st.integers(1, 3)
WRITES, OPERATION, OPTIONS, _OWN_STEPS = (
    st.runner().flatmap(lambda history, name=name: getattr(history, name))
    for name in ("writes", "operations", "options", "steps")
)
"""Each strategy has its own."""
EVENTS = st.lists(
    st.one_of(
        WRITES.map(lambda write: ("write", *write)),
        KEYS.map(lambda key: ("write", "put", key)),
        st.tuples(st.just("begin"), KEYS),
        st.tuples(st.just("end"), CHOICES, st.sampled_from([True, True, False])),
        st.tuples(st.just("shift"), WAITS),
    ),
    min_size=2,
    max_size=6,
)
PLACES = st.tuples(_OWN_STEPS, st.sampled_from(["before", "after"]))


def _writes(*kinds):
    return st.tuples(st.sampled_from(kinds), KEYS)


def _steps(*more):
    """Each operation with each of its steps. `more` are those that a strategy adds to an extraction."""
    every_step = (*EXTRACTION_STEPS, *PUBLICATION_STEPS)
    by_operation = {
        **dict.fromkeys(("tick", "backfill", "full"), (*more, *every_step)),
        **dict.fromkeys(("repair", "deletes"), every_step),
        "replay": PUBLICATION_STEPS,
        "prune": PRUNE_STEPS,
        "verify": ("read", "part", "copy", "drop"),
    }
    return st.sampled_from([(operation, step) for operation, steps in by_operation.items() for step in steps])


class History(RuleBasedStateMachine):
    """Each rule lets the source live a little first, since an operation costs far more than a write."""

    operations = st.sampled_from(["tick", "tick", *OPERATIONS])
    steps = _steps()
    shapes = ({"history": True, "hash": ["id"]}, {}, {"history": True}, {"hash": ["id"]})
    """The options that a table may begin with."""

    def __init__(self, open_pipeline):
        super().__init__()
        self.open_pipeline, self.pipeline = open_pipeline, None

    @initialize(
        change=st.sampled_from([AUTUMN, SPRING]),
        ahead=minutes(35, 5, 75, 130),
        slices=st.sampled_from([1, 2]),
        via=st.sampled_from(list(WAREHOUSES)),
        shape=st.runner().flatmap(lambda history: st.sampled_from(history.shapes)),
        defers=st.booleans(),
    )
    def start(self, change, ahead, slices, via, shape, defers):
        self.pipeline = self.open_pipeline(
            self.pipeline_type, change - ahead, slices=slices, via=via, **shape
        )
        self.pipeline.defer(defers)
        for key in range(1, 5):
            self.pipeline.source.write("put", key)

    def live(self, events, wait):
        source = self.pipeline.source
        for name, *arguments in events:
            if name != "end" or source.open:
                getattr(source, name)(*arguments)
        source.shift(wait)

    @rule(events=EVENTS, wait=WAITS, operation=OPERATION, choice=CHOICES)
    def run(self, events, wait, operation, choice):
        self.live(events, wait)
        self.pipeline.run(operation, choice)

    @rule(events=EVENTS, wait=WAITS, place=PLACES, choice=CHOICES, how=st.sampled_from(["fail", "die"]))
    def run_and_break(self, events, wait, place, choice, how):
        self.live(events, wait)
        (operation, step), side = place
        self.pipeline.run(operation, choice, Trap(step, side, getattr(Trap, how)))

    @rule(
        events=EVENTS,
        wait=WAITS,
        place=PLACES,
        choice=CHOICES,
        rival=st.tuples(OPERATION, CHOICES, st.lists(WRITES, min_size=1, max_size=3), WAITS),
    )
    def run_and_be_overtaken(self, events, wait, place, choice, rival):
        self.live(events, wait)
        (operation, step), side = place
        self.pipeline.run(operation, choice, Trap(step, side, self.pipeline.overtaking(*rival)))

    @rule(
        events=EVENTS,
        wait=WAITS,
        place=PLACES,
        choice=CHOICES,
        writes=st.lists(WRITES, min_size=1, max_size=2),
        loses_target=st.booleans(),
    )
    def run_and_be_folded_away(self, events, wait, place, choice, writes, loses_target):
        self.live(events, wait)
        (operation, step), side = place
        if loses_target:
            self.pipeline.drop_target()
        self.pipeline.run(operation, choice, Trap(step, side, self.pipeline.outrunning(writes)))

    @rule(
        events=EVENTS,
        wait=WAITS,
        choice=CHOICES,
        place=st.tuples(st.sampled_from(PRUNE_STEPS), st.sampled_from(["before", "after"])),
        rival=st.sampled_from([None, "prune", "tick", "full", "replay"]),
    )
    def fold_and_be_disturbed(self, events, wait, choice, place, rival):
        self.live(events, wait)
        self.pipeline.run("tick")
        self.pipeline.run(
            "prune", choice, Trap(*place, self.pipeline.overtaking(rival) if rival else Trap.die)
        )

    @rule(
        defers=st.sampled_from([True, True, False]),
        waits=st.lists(WAITS, min_size=2, max_size=3),
        operation=OPERATION,
        choice=CHOICES,
    )
    def stay_quiet(self, defers, waits, operation, choice):
        self.pipeline.defer(defers)
        for wait in waits:
            self.live([], wait)
            self.pipeline.run("tick")
        self.pipeline.run(operation, choice)

    @rule(key=KEYS, wait=WAITS, operation=OPERATION)
    def commit_late(self, key, wait, operation):
        self.live([("begin", key)], wait)
        self.pipeline.run(operation)
        self.live([("end", -1)], wait)

    @rule(operation=OPERATION, choice=CHOICES)
    def lose_the_target(self, operation, choice):
        self.pipeline.drop_target()
        self.pipeline.run(operation, choice)

    @rule(options=OPTIONS, events=EVENTS, wait=WAITS, operation=OPERATION)
    def change_the_config(self, options, events, wait, operation):
        self.pipeline.configure(**options)
        self.live(events, wait)
        self.pipeline.run(operation)

    @rule(kind=st.sampled_from(list(DDL)), events=EVENTS, wait=WAITS, operation=OPERATION)
    def alter_the_source(self, kind, events, wait, operation):
        self.pipeline.source.alter(kind)
        self.live(events, wait)
        self.pipeline.run(operation)

    @rule(
        hand=st.sampled_from(list(HANDS)),
        events=EVENTS,
        wait=WAITS,
        operation=st.sampled_from(["tick", "load", "backfill", "full"]),
        choice=CHOICES,
    )
    def lay_hands_on_the_target(self, hand, events, wait, operation, choice):
        self.live(events, wait)
        self.pipeline.lay_hands_on_target(hand, operation, choice)

    @precondition(lambda self: any("history" in shape for shape in self.shapes))
    @rule(hand=st.sampled_from([None, *HANDS_ON_HISTORY]), events=EVENTS, wait=WAITS, operation=OPERATION)
    def switch_or_harm_the_history(self, hand, events, wait, operation):
        if hand:
            self.pipeline.lay_hands_on_history(hand)
        else:
            self.pipeline.configure(history=not self.pipeline.promises.kept.is_on)
        self.live(events, wait)
        self.pipeline.run(operation)

    def teardown(self):
        if self.pipeline:
            with self.pipeline:
                self.pipeline.settle()


class WindowHistory(History):
    pipeline_type = WindowPipeline
    writes = _writes("put", "put", "put", "unstamped", "delete", "return")
    options = st.fixed_dictionaries(
        {"deletes": st.sampled_from(["mark", "remove", "ignore"])},
        optional={"slices": SLICES, "overlap": st.sampled_from(["0s", "20m"])},
    )

    @rule(back=minutes(3, 0, 15, 45), lag=minutes(0, 0, 2, 20), events=EVENTS, operation=OPERATION)
    def set_the_clock_back(self, back, lag, events, operation):
        self.pipeline.source.shift(-back, lag)
        self.live(events, timedelta(0))
        self.pipeline.run(operation)
        self.pipeline.source.shift(lag=timedelta(0))

    @rule(key=KEYS, ticks=st.integers(2, 3))
    def stay_busy(self, key, ticks):
        self.pipeline.keep_busy(key, ticks)

    @rule(keys=st.sets(KEYS, min_size=1, max_size=3), wait=WAITS, operation=OPERATION)
    def leave_and_return(self, keys, wait, operation):
        for kind, then in (("delete", "deletes"), ("return", operation)):
            self.live([("write", kind, key) for key in sorted(keys)], wait)
            self.pipeline.run(then)
        self.pipeline.run("deletes")

    @rule(options=OPTIONS, landed_first=st.booleans())
    def change_the_key(self, options, landed_first):
        self.pipeline.configure(**options)
        self.pipeline.change_key(landed_first)


class FeedHistory(History):
    pipeline_type = FeedPipeline
    writes = _writes("delete", "move", "reinsert", "put", "delete", "move", "truncate")
    operations = st.sampled_from(["tick", "tick", *OPERATIONS, "confirm"])
    options = st.fixed_dictionaries(
        {"deletes": st.sampled_from(["mark", "remove"])}, optional={"slices": SLICES}
    )
    steps = _steps("acknowledge")

    @rule(before=EVENTS, after=EVENTS, operation=OPERATION)
    def truncate(self, before, after, operation):
        self.live([*before, ("write", "truncate", 1), *after], timedelta(0))
        self.pipeline.run(operation)
        self.pipeline.run("confirm")


class SnapshotHistory(History):
    pipeline_type = SnapshotPipeline
    writes = WindowHistory.writes
    options = FeedHistory.options


class IdHistory(History):
    pipeline_type = IdPipeline
    shapes = ({}, {"history": True})
    writes = _writes("put", "put", "update", "delete", "put", "update", "delete", "truncate")
    options = st.fixed_dictionaries(
        {"deletes": st.sampled_from(["mark", "remove", "ignore"])}, optional={"slices": SLICES}
    )

    @rule(operation=OPERATION, commits=st.booleans())
    def commit_out_of_order(self, operation, commits):
        self.live([("begin", 1), ("write", "put", 1)], timedelta(0))
        self.pipeline.run(operation)
        self.live([("end", -1, commits), ("begin", 1), ("write", "put", 1)], timedelta(0))
        self.pipeline.run("tick")
        self.live([("end", -1)], timedelta(0))


class KeylessIdHistory(IdHistory):
    pipeline_type = KeylessIdPipeline
    shapes = ({},)
    options = st.fixed_dictionaries({"slices": SLICES})


class RowversionHistory(History):
    pipeline_type = RowversionPipeline
    writes = _writes("delete", "move", "reinsert", "put")
    options = IdHistory.options


class TrackingHistory(RowversionHistory):
    pipeline_type = TrackingPipeline
    options = FeedHistory.options


class CaptureHistory(TrackingHistory):
    pipeline_type = CapturePipeline
