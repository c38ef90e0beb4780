"""Run after run on one executor, each with a fault aimed at it."""

import multiprocessing
import os
import re
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlsplit

import yaml

from sync_assets.defs.specs.names import PARTITION_TAG, RANGE_END_TAG, RANGE_START_TAG, RESUME_TAG
from sync_assets.defs.specs.partitions import key_of, last_closed
from sync_assets_tests.proofs.faults import child
from sync_assets_tests.proofs.faults.relay import Fault, Relay, half, nothing, whole
from sync_assets_tests.world import WAREHOUSES

KINDS = {"tick": 14, "backfill": 2, "full": 2, "replay": 2}
POINTS = {"source": 4, "s3": 5, "warehouse": 7, "entry reply": 1, "commit reply": 3}
ACTIONS = {"kill": 2, "cut": 1, "outage": 1}
_HUNG_SECONDS = 120
_WAREHOUSE_ADDRESS = {"connector": "REDSHIFT_PORT", "data_api": "AWS_ENDPOINT_URL_REDSHIFT_DATA"}

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([f"{__package__}.warm"])


@dataclass(frozen=True)
class Round:
    via: str
    kind: str
    point: str | None
    action: str | None
    """None if the run ended before it came to the fault's point."""
    failures: list[tuple[str, str]] | None
    """None if the run was killed."""


def _entry_reply(_count, request, reply):
    return request.startswith(b"PUT") and b"/_log/" in request[:300] and b"HTTP/1.1 200" in reply


def _commit_reply(_count, _request, reply):
    batch_finished = b"SubStatements" in reply and set(re.findall(rb'"Status": ?"(\w+)"', reply)) == {
        b"FINISHED"
    }
    return batch_finished or b"COMMIT\0" in reply


def _pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


class RunSeries(ExitStack):
    def __init__(self, world, via, clock):
        super().__init__()
        self._world, self._via, self._clock = world, via, clock
        self._log = world.log()
        path = world.path.with_name(f"{via}.yaml")
        path.write_text(yaml.safe_dump({**world.document, "warehouse": WAREHOUSES[via]}))
        self._env = {**world.env, "SYNC_CONFIG": str(path)}
        addresses = {
            "source": "SOURCE_URL",
            "s3": "AWS_ENDPOINT_URL_S3",
            "warehouse": _WAREHOUSE_ADDRESS[via],
        }
        self._relays = {service: self._relay(variable) for service, variable in addresses.items()}
        self._traffic = {}

    def _relay(self, variable):
        address = self._env[variable]
        port = urlsplit(address).port or int(address)
        relay = self.enter_context(Relay(port))
        self._env[variable] = re.sub(rf"(^|(?<=127\.0\.0\.1:)){port}\b", str(relay.port), address)
        return relay

    def clean_round(self):
        """It also measures a run's traffic, over which the faults are then spread."""
        failures = self._run(self._launch("tick", None), None, None)
        self._traffic = {service: relay.chunks for service, relay in self._relays.items()}
        return Round(self._via, "tick", None, None, failures)

    def faulty_round(self, rng):
        kind, point, action = (_pick(rng, weights) for weights in (KINDS, POINTS, ACTIONS))
        if (kind, point) in (("replay", "source"), ("replay", "entry reply")):
            point = "warehouse"
        service, due = {
            "entry reply": ("s3", _entry_reply),
            "commit reply": ("warehouse", _commit_reply),
        }.get(point, (point, None))
        delivered = nothing
        if due is None:
            nth = 1 + int(rng.random() * self._traffic[service])
            due = lambda count, _request, _reply: count >= nth  # noqa: E731
            delivered = rng.choice([nothing, half, whole] if action == "kill" else [nothing, half])
        fault = Fault(action, due, delivered)
        failures = self._run(self._launch(kind, rng), service, fault)
        hit = failures is None if action == "kill" else fault.struck
        return Round(self._via, kind, point, action if hit else None, failures)

    def _launch(self, kind, rng):
        """The job, its tags and its run config."""
        world = self._world
        [source] = world.config.sources.values()
        job, last = f"{world.name}_sync", last_closed(source, self._clock.now() - source.settle)
        if kind == "replay":
            entry = self._log.entry(max(self._log.length() - rng.randrange(6), 1))
            return (
                "replay",
                {},
                {"ops": {"replay_prefix": {"config": {"prefix": self._log.files(entry).url()}}}},
            )
        if kind == "backfill":
            ends = sorted(max(last - timedelta(minutes=rng.randrange(60)), self._clock.origin) for _ in "ab")
            return job, dict(zip((RANGE_START_TAG, RANGE_END_TAG), map(key_of, ends), strict=True)), {}
        full = {world.key("s3").to_python_identifier(): {"config": {"bulk_mode": "full"}}}
        return job, {PARTITION_TAG: key_of(last), RESUME_TAG: "true"}, {"ops": full if kind == "full" else {}}

    def _run(self, launch, service, fault):
        outcome, report = _forks.Pipe(duplex=False)
        process = _forks.Process(target=child.run, args=(self._env, self._clock, *launch, report))
        if fault:
            fault.kill = process.kill
        for name, relay in self._relays.items():
            relay.arm(fault if name == service else None)
        with outcome, report:
            process.start()
            if not self._ends(process):
                # Unlike SIGKILL, this makes it print where each thread stands.
                os.kill(process.pid, signal.SIGABRT)
                return [("Hung", f"The run sent nothing for {_HUNG_SECONDS} s.")]
            if outcome.poll():
                return outcome.recv()
        killed = fault and fault.struck and fault.action == "kill"
        return None if killed else [("Crashed", f"The run's process ended with {process.exitcode}.")]

    def _ends(self, process):
        """A run that keeps losing the race for an entry is slow, but it has not hung while its traffic goes on."""
        traffic = None
        while traffic != (traffic := [relay.chunks for relay in self._relays.values()]):
            process.join(_HUNG_SECONDS)
            if not process.is_alive():
                return True
        return False
