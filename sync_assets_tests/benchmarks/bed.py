"""The local stack that all contenders share, and the means to run them on it."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import boto3
import psycopg
import yaml

from sync_assets.landing.store import Folder
from sync_assets.local import stack
from sync_assets_tests.benchmarks.report import Cost, fastest

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
PEERS = HERE.parents[1] / ".bench" / "venv" / "bin"
T0 = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=1)
"""The start of the first partition. Each lasts an hour."""

_ENOUGH_SECONDS = 25
_WAREHOUSE = ("host", "port", "database", "user", "password", "sslmode", "iam_role")
_NO_TELEMETRY = {"RUNTIME__DLTHUB_TELEMETRY": "false", "SLING_DISABLE_TELEMETRY": "true"}

Database = psycopg.Connection[tuple[Any, ...]]


class Failed(Exception):
    """A contender did not finish."""


@dataclass
class Bed:
    folder: Path
    env: dict[str, str]
    source: Database
    warehouse: Database
    bucket: Folder
    scale: float
    runs: int
    _names: Iterator[int] = field(default_factory=count)

    def scaled(self, rows: int) -> int:
        return max(round(rows * self.scale), 10)

    def fresh(self) -> str:
        """A name for a prefix, schema or pipeline that nothing has used."""
        return f"run{next(self._names)}"

    @property
    def source_url(self) -> str:
        return self.env["SOURCE_URL"].replace("+psycopg", "")

    def best(self, name: str, attempt: Callable[[], Cost]) -> Cost:
        """The fastest of several attempts. A slow contender gets fewer, since noise matters less to it."""
        costs = [attempt()]
        while len(costs) < self.runs and sum(cost.wall for cost in costs) < _ENOUGH_SECONDS:
            costs.append(attempt())
        return fastest(name, costs)

    def timed(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Cost:
        report = self.folder / "cost"
        done = subprocess.run(
            [sys.executable, "-IS", HERE / "stopwatch.py", report, *command],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise Failed(f"{Path(command[0]).name} ended with {done.returncode}:\n{done.stdout[-3000:]}")
        return Cost(*map(float, report.read_text().split()))

    def configure(self, name: str, tables: Mapping[str, Any], **settings: Any) -> None:
        """Write the product's sync.yaml, with one source. Without `type` it is the stack's PostgreSQL."""
        sql = {"type": "sql", "url": "${SOURCE_URL}", "timezone": "UTC", "defaults": {"cursor": "stamp"}}
        source = {**({} if "type" in settings else sql), "start": T0.date(), "tables": tables, **settings}
        document = {
            "landing": {"bucket": "${SYNC_BUCKET}"},
            "warehouse": {key: f"${{REDSHIFT_{key.upper()}}}" for key in _WAREHOUSE},
            "sources": {name: source},
        }
        Path(self.env["SYNC_CONFIG"]).write_text(yaml.safe_dump(document))

    def sync(self, *options: str, hour: int | None = 1) -> Cost:
        """A run up to this hour after `T0`, or without one up to now."""
        until = ("--until", (T0 + timedelta(hours=hour)).isoformat()) if hour else ()
        return self.timed([BIN / "sync-assets", "run", *until, *options])

    def dlt(self, script: str, *arguments: str) -> Cost:
        return self.timed([PEERS / "python", HERE / "peers" / script, *arguments])


def s3_client(env: Mapping[str, str]) -> Any:
    return boto3.client(
        "s3",
        endpoint_url=env["AWS_ENDPOINT_URL_S3"],
        region_name=env["AWS_REGION"],
        aws_access_key_id=env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=env["AWS_SECRET_ACCESS_KEY"],
    )


@contextmanager
def open_bed(scale: float, runs: int) -> Iterator[Bed]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sync-assets-bench-")))
        cleanup.callback(stack.down, folder)
        local = stack.up(folder, demo_data=False)
        # Sling looks for updates even with its telemetry off. A proxy that never listens keeps that at home.
        nowhere = cleanup.enter_context(socket.socket())
        nowhere.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
        own = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", "TZ": "UTC"}
        source, warehouse = (
            cleanup.enter_context(psycopg.connect(local[name].replace("+psycopg", ""), autocommit=True))
            for name in ("SOURCE_URL", "LOCAL_WAREHOUSE_URL")
        )
        env = own | local | _NO_TELEMETRY | {"HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        # Dagster creates its database at first use, which a deployment pays for once.
        subprocess.run([BIN / "dagster", "instance", "info"], env=env, capture_output=True, check=True)
        yield Bed(folder, env, source, warehouse, Folder(s3_client(local), local["SYNC_BUCKET"]), scale, runs)
