"""Random histories of a source, its clock and the pipeline. SYNC_PROOF_EXAMPLES=500 makes the run long."""

import os
from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from sync_assets_tests.proofs.machine.pipeline import AUTUMN, HANDS, OPERATIONS, SPRING, Pipeline
from sync_assets_tests.proofs.machine.source import DDL
from sync_assets_tests.proofs.machine.traps import EXTRACTION_STEPS, PUBLICATION_STEPS, Trap
from sync_assets_tests.world import WAREHOUSES

LONG = int(os.environ.get("SYNC_PROOF_EXAMPLES", 0))


def minutes(*choices):
    return st.sampled_from([timedelta(minutes=choice) for choice in choices])


KEYS = st.integers(1, 6)
WRITES = st.tuples(st.sampled_from(["put", "put", "put", "unstamped", "delete", "return"]), KEYS)
WAITS = minutes(10, 0, 0.5, 3, 10.5, 25)
CHOICES = st.integers(0, 7)
ANY_OPERATION = st.sampled_from(["tick", "tick", *OPERATIONS])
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
OPTIONS = st.fixed_dictionaries(
    {"deletes": st.sampled_from(["mark", "remove", "ignore"])},
    optional={"slices": st.integers(1, 3), "overlap": st.sampled_from(["0s", "20m"])},
)
_EVERY_STEP = (*EXTRACTION_STEPS, *PUBLICATION_STEPS)
_STEPS = {
    **dict.fromkeys(("tick", "backfill", "full", "repair", "deletes"), _EVERY_STEP),
    "replay": PUBLICATION_STEPS,
    "verify": ("read", "part", "copy", "drop"),
}
PLACES = st.tuples(
    st.sampled_from([(operation, step) for operation, steps in _STEPS.items() for step in steps]),
    st.sampled_from(["before", "after"]),
)


class History(RuleBasedStateMachine):
    """Each rule lets the source live a little first, since an operation costs far more than a write."""

    def __init__(self, open_pipeline):
        super().__init__()
        self.open_pipeline, self.pipeline = open_pipeline, None

    @initialize(
        change=st.sampled_from([AUTUMN, SPRING]),
        ahead=minutes(35, 5, 75, 130),
        slices=st.sampled_from([1, 2]),
        via=st.sampled_from(list(WAREHOUSES)),
    )
    def start(self, change, ahead, slices, via):
        self.pipeline = self.open_pipeline(change - ahead, slices=slices, via=via)
        for key in range(1, 5):
            self.pipeline.source.write("put", key)

    def live(self, events, wait):
        source = self.pipeline.source
        for name, *arguments in events:
            if name != "end" or source.open:
                getattr(source, name)(*arguments)
        source.shift(wait)

    @rule(events=EVENTS, wait=WAITS, operation=ANY_OPERATION, choice=CHOICES)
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
        rival=st.tuples(ANY_OPERATION, CHOICES, st.lists(WRITES, min_size=1, max_size=3), WAITS),
    )
    def run_and_be_overtaken(self, events, wait, place, choice, rival):
        self.live(events, wait)
        (operation, step), side = place
        self.pipeline.run(operation, choice, Trap(step, side, self.pipeline.overtaking(*rival)))

    @rule(key=KEYS, wait=WAITS, operation=ANY_OPERATION)
    def commit_late(self, key, wait, operation):
        self.live([("begin", key)], wait)
        self.pipeline.run(operation)
        self.live([("end", -1)], wait)

    @rule(back=minutes(3, 0, 15, 45), lag=minutes(0, 0, 2, 20), events=EVENTS, operation=ANY_OPERATION)
    def set_the_clock_back(self, back, lag, events, operation):
        self.pipeline.source.shift(-back, lag)
        self.live(events, timedelta(0))
        self.pipeline.run(operation)
        self.pipeline.source.shift(lag=timedelta(0))

    @rule(operation=ANY_OPERATION, choice=CHOICES)
    def lose_the_target(self, operation, choice):
        self.pipeline.drop_target()
        self.pipeline.run(operation, choice)

    @rule(key=KEYS, ticks=st.integers(2, 3))
    def stay_busy(self, key, ticks):
        self.pipeline.keep_busy(key, ticks)

    @rule(keys=st.sets(KEYS, min_size=1, max_size=3), wait=WAITS, operation=ANY_OPERATION)
    def leave_and_return(self, keys, wait, operation):
        for kind, then in (("delete", "deletes"), ("return", operation)):
            self.live([("write", kind, key) for key in sorted(keys)], wait)
            self.pipeline.run(then)
        self.pipeline.run("deletes")

    @rule(options=OPTIONS, events=EVENTS, wait=WAITS, operation=ANY_OPERATION)
    def change_the_config(self, options, events, wait, operation):
        self.pipeline.configure(**options)
        self.live(events, wait)
        self.pipeline.run(operation)

    @rule(options=OPTIONS, landed_first=st.booleans())
    def change_the_key(self, options, landed_first):
        self.pipeline.configure(**options)
        self.pipeline.change_key(landed_first)

    @rule(kind=st.sampled_from(list(DDL)), events=EVENTS, wait=WAITS, operation=ANY_OPERATION)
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

    def teardown(self):
        if self.pipeline:
            with self.pipeline:
                self.pipeline.settle()


@pytest.mark.timeout(0 if LONG else None)
def test_every_history_keeps_the_promises(stack, tmp_path):
    tally = Counter()

    def open_pipeline(now, **options):
        tally["histories"] += 1
        return Pipeline(stack, tmp_path, now, tally=tally, **options)

    run_state_machine_as_test(
        lambda: History(open_pipeline),
        settings=settings(
            max_examples=LONG or 5,
            stateful_step_count=30 if LONG else 10,
            derandomize=not LONG,
            database=None,
            deadline=None,
            # Shrinking would run hundreds of histories.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )

    print(*(f"{name}: {n}" for name, n in sorted(tally.items())), sep="\n")
    assert tally["traps sprung"]
    assert tally["tick succeeded"] > tally["histories"]
