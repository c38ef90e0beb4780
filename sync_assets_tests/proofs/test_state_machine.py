"""Random histories of a source and the pipeline, for each strategy. SYNC_PROOF_EXAMPLES=500 makes the run long."""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test
from sqlalchemy import URL

from sync_assets_tests.proofs.machine import histories
from sync_assets_tests.sources.sql.conftest import PASSWORD, tds_server
from sync_assets_tests.sources.sql.feeds.model import Model
from sync_assets_tests.sources.sql.servers import with_driver

__all__ = ["tds_server"]

LONG = int(os.environ.get("SYNC_PROOF_EXAMPLES", 0))

pytestmark = pytest.mark.timeout(0 if LONG else None)


@pytest.mark.parametrize(
    ("history", "examples", "steps"),
    [
        pytest.param(histories.WindowHistory, 5, 7, id="window"),
        pytest.param(histories.SnapshotHistory, 2, 4, id="snapshot"),
        pytest.param(histories.FeedHistory, 2, 5, id="cdc"),
        pytest.param(histories.IdHistory, 2, 3, id="increasing"),
        pytest.param(histories.KeylessIdHistory, 2, 3, id="keyless"),
    ],
)
def test_every_history_on_postgres_keeps_the_promises(stack, tmp_path, history, examples, steps):
    explore(history, examples, steps, lambda kind, now, **options: kind(stack, tmp_path, now, **options))


@pytest.mark.parametrize(
    "history",
    [histories.RowversionHistory, histories.TrackingHistory, histories.CaptureHistory],
    ids=["rowversion", "change_tracking", "cdc"],
)
def test_every_history_on_the_model_of_sql_server_keeps_the_promises(stack, tmp_path, tds_server, history):
    trust = {"TrustServerCertificate": "yes"}
    url = URL.create("mssql", "sync", PASSWORD, *tds_server.address, tds_server.database, trust)
    url = with_driver(url, "mssql+pyodbc")

    def open_pipeline(kind, now, **options):
        model = tds_server.query_handler = Model(url)
        return kind(stack, tmp_path, now, model=model, **options)

    explore(history, 1, 4, open_pipeline)


def explore(history, examples, steps, open_pipeline):
    """`examples` and `steps` are those of the short form."""
    tally = Counter()

    def open_counted(*arguments, **options):
        tally["histories"] += 1
        return open_pipeline(*arguments, tally=tally, **options)

    run_state_machine_as_test(
        lambda: history(open_counted),
        settings=settings(
            max_examples=LONG or examples,
            stateful_step_count=30 if LONG else steps,
            derandomize=not LONG,
            database=None,
            deadline=None,
            # Shrinking would run hundreds of histories.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )

    print(*(f"{name}: {n}" for name, n in sorted(tally.items())), sep="\n")
    assert tally["tick succeeded"] + tally["confirm succeeded"] > tally["histories"]
    # A few short histories may well come to no trap.
    assert tally["traps sprung"] or tally["histories"] < 5
