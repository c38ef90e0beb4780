"""`verify` of a table that equals its source, beside the first read of that table to S3."""

import time

from sync_assets_tests.benchmarks.bed import BIN, Bed
from sync_assets_tests.benchmarks.orders import land, orders, settle
from sync_assets_tests.benchmarks.report import Cost, expect, fastest, figure, heading, note

_TABLE = {"public.orders": {"target": "orders"}}


def run(bed: Bed) -> None:
    rows = bed.scaled(2_000_000)
    heading(f"Verify of {rows:,} rows")
    schema = bed.fresh()
    with orders(bed, rows) as wanted:
        bed.configure(schema, _TABLE)
        bed.sync()
        settle(bed.warehouse, f"{schema}.orders")
        extracts, verifies = [], []
        for _ in range(bed.runs):
            extracts.append(land(bed, "public.orders", wanted, {}))
            bed.configure(schema, _TABLE)
            cost, said = _verify(bed, 0, ["equal", f"{rows:,}", "0", "0", "0", "0"])
            verifies.append(cost)
        extract, equal = fastest("run --extract-only", extracts), fastest("verify, equal", verifies)
        hashing = min(_bare_hashing(bed) for _ in range(bed.runs))
        bed.source.execute(f"UPDATE orders SET amount = amount + 0.01 WHERE id = {rows // 2}")
        cost, found = _verify(bed, 1, ["DIFFERS", f"{rows:,}", "0", "0", "1", "0"])
        expect("the changed value", f"id={rows // 2}), column amount differs in 1" in found, True)
        fastest("verify, one value changed", [cost])
    bed.warehouse.execute(f"DROP SCHEMA {schema} CASCADE")
    (bed.bucket / schema).clear()
    figure("verify of an equal table over an extract", equal.wall / extract.wall, "x", most=1.5)
    figure("an MD5 of each row's text in PostgreSQL alone", hashing, " s")
    figure("an extract and that hashing over an extract", 1 + hashing / extract.wall, "x")
    note(next(line for line in said.splitlines() if "rows were read" in line))


def _bare_hashing(bed: Bed) -> float:
    """The seconds that the server needs on all cores, which it shares with the read."""
    began = time.perf_counter()
    bed.source.execute("SELECT count(md5(CAST(o AS text))) FROM orders o")
    return time.perf_counter() - began


def _verify(bed: Bed, code: int, wanted: list[str]) -> tuple[Cost, str]:
    """The command's cost and what it printed, which must include the `wanted` line of its table."""
    output = bed.folder / "verify.txt"
    script = f'"$0" verify > "$1" 2>&1; test $? = {code} || {{ cat "$1"; exit 1; }}'
    cost = bed.timed(["/bin/sh", "-c", script, BIN / "sync-assets", output])
    said = output.read_text()
    lines = [line.split() for line in said.splitlines()]
    expect("verify", [words[1:] for words in lines if words and words[0].endswith(".orders")], [wanted])
    return cost, said
