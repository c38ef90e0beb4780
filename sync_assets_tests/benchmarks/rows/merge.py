"""A tenth of a table changes, and each contender brings its own copy in the warehouse up to date."""

from collections.abc import Callable
from datetime import timedelta

from sync_assets_tests.benchmarks.bed import PEERS, T0, Bed
from sync_assets_tests.benchmarks.orders import of_table, orders, settle
from sync_assets_tests.benchmarks.report import Cost, expect, fastest, figure, heading, note


def run(bed: Bed) -> None:
    rows = bed.scaled(2_000_000)
    heading(f"Merge of {rows // 10:,} changed rows into {rows:,}, end to end")
    warehouse = bed.env["LOCAL_WAREHOUSE_URL"]
    bed.configure("ours", {"public.orders": {"target": "orders"}})
    # By target schema. Each takes the hour up to which the source has changed.
    contenders: dict[str, Callable[[int], Cost]] = {
        "ours": lambda hour: bed.sync(hour=hour),
        "dlt": lambda _: bed.dlt(
            "dlt_sql.py", "dlt", bed.source_url, "public.orders", "connectorx", warehouse
        ),
        "sling": lambda _: _sling(bed, warehouse),
    }
    costs: dict[str, list[Cost]] = {schema: [] for schema in contenders}
    with orders(bed, rows):
        for schema, bring_up_to_date in contenders.items():
            bring_up_to_date(1)
            settle(bed.warehouse, f"{schema}.orders")
        for hour in range(1, bed.runs + 1):
            change_a_tenth(bed, hour)
            wanted = of_table(bed.source, "orders")
            for schema, bring_up_to_date in contenders.items():
                costs[schema].append(bring_up_to_date(hour + 1))
                settle(bed.warehouse, f"{schema}.orders")
                expect(schema, of_table(bed.warehouse, f"{schema}.orders"), wanted)
        ours, dlt, sling = map(fastest, ("sync-assets", "dlt, connectorx", "Sling"), costs.values())
        bed.best("sync-assets, nothing changed", lambda: bed.sync(hour=bed.runs + 2))
        bed.best("Sling, nothing changed", lambda: _sling(bed, warehouse))
    figure("speed over dlt", dlt.wall / ours.wall, "x")
    figure("speed over Sling", sling.wall / ours.wall, "x", least=1)
    note("sync-assets goes through S3 and the Redshift stand-in's proxy; the peers write to its PostgreSQL.")


def change_a_tenth(bed: Bed, hour: int, above: int = 0) -> None:
    """Change every tenth row of those above an id, within this hour."""
    bed.source.execute(
        "UPDATE orders SET amount = amount + 1, status = 'changed', stamp = %s + id * INTERVAL '1 us' "
        "WHERE mod(id, 10) = %s AND id > %s",
        ((T0 + timedelta(hours=hour)).replace(tzinfo=None), hour % 10, above),
    )
    settle(bed.source, "orders")


def _sling(bed: Bed, warehouse: str) -> Cost:
    [program] = PEERS.parent.glob("lib/*/site-packages/sling_*/bin/sling-*")
    options = {
        "src-conn": "SOURCE",
        "src-stream": "public.orders",
        "tgt-conn": "TARGET",
        "tgt-object": "sling.orders",
        "mode": "incremental",
        "primary-key": "id",
        "update-key": "stamp",
    }
    env = {"SOURCE": f"{bed.source_url}?sslmode=disable", "TARGET": f"{warehouse}&sslmode=disable"}
    return bed.timed([program, "run", *(part for k, v in options.items() for part in (f"--{k}", v))], env)
