"""run, verify, doctor and discover, as an operator calls them."""

import pytest
import yaml

from sync_assets.defs.specs.partitions import MOST_PARTITIONS
from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.model.window import stamp
from sync_assets_tests.world import WAREHOUSES, at


def row_of(output, table):
    return next(line.split() for line in output.splitlines() if line.startswith(f"{table} "))


def test_run_takes_the_last_partition_that_ends_by_then_and_resumes(world):
    world.put(1, "a", 5)
    world.put(2, "b", 25)

    first, second = (world.cli("run", "--until", stamp(at(29))) for _ in range(2))

    table = f"{world.name}.items"
    assert (first[0], row_of(first[1], table)) == (0, [table, "initial", "1", "1", "0", "1", stamp(at(20))])
    assert (second[0], row_of(second[1], table)[1:3]) == (0, ["delta", "0"])
    assert f"START {stamp(at(20))}, END {stamp(at(20))}" in second[1]
    assert world.cli("run", table, "--full")[0] == 0
    assert world.items() == {1: "a", 2: "b"}


def test_a_failed_table_is_exit_1_with_its_message_and_no_traceback(world):
    world.configure({"itms": {}, "items": {}})
    code, output = world.cli("run")
    assert (code, row_of(output, f"{world.name}.itms")[1], row_of(output, f"{world.name}.items")[1]) == (
        1,
        "FAILED",
        "initial",
    )
    assert f"Did you mean {world.name}.items?" in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["run", "nope"], "lists no table under 'nope'"),
        (["run", "--until", "yesterday"], "expected a UTC date or time"),
        (["run", "--until", "1999-01-01"], "No partition of"),
        (["run", "--from", stamp(at(20)), "--until", stamp(at(10))], "is not before --until"),
        (["run", "--from", stamp(at(21)), "--until", stamp(at(29))], "only partitions that end by"),
        (["run", "--from", "1999-01-01"], "is before the `start` of"),
        (["run", "--from", "2999-01-01", "--dry-run"], "is in the future"),
        (["run", "--from", stamp(at(0)), "--full"], "takes no --from"),
        (["discover", "nope"], "has no source 'nope'"),
        (["prune", "--retention", "5"], "expected a duration"),
    ],
)
def test_a_wrong_call_is_exit_2(world, arguments, complaint):
    code, output = world.cli(*arguments)
    assert (code, complaint in output, world.objects()) == (2, True, [])


def test_an_unset_variable_is_exit_2_before_any_run(world, monkeypatch):
    monkeypatch.delenv("REDSHIFT_PASSWORD")
    code, output = world.cli("run")
    assert (code, world.objects()) == (2, [])
    assert "warehouse.password: the environment variable REDSHIFT_PASSWORD is not set" in output


def test_a_dry_run_prints_window_and_sql_and_writes_nothing(world):
    world.sync(10)
    before = world.objects(), world.ledger()

    code, output = world.cli("run", "--dry-run", "--until", stamp(at(30)))

    assert (code, (world.objects(), world.ledger())) == (0, before)
    assert f"delta, window [{stamp(at(10))}, {stamp(at(30))})\nSELECT " in output


def test_verify_is_exit_1_until_the_difference_is_repaired(world):
    world.put(1, "a", 1)
    world.sync(10)
    world.source("UPDATE items SET name = 'b'")

    code, output = world.cli("verify")

    assert code == 1
    assert "1 different (such as id=1), column name differs in 1" in output
    assert [world.cli("verify", "--repair")[0], world.cli("verify")[0]] == [0, 0]


@pytest.mark.parametrize("via", WAREHOUSES)
def test_doctor_passes_a_sound_setup_warns_about_the_cursor_and_leaves_nothing(world, via):
    world.document["warehouse"] = WAREHOUSES[via]
    world.configure()
    world.put(1, "a", None)

    code, output = world.cli("doctor")

    assert (code, world.objects()) == (0, [])
    assert "ok    trial COPY" in output
    assert "CREATE INDEX" in output
    assert "NULL" in output
    assert world.query(f"SELECT 1 FROM pg_namespace WHERE nspname = '{world.name}'") == []


@pytest.mark.parametrize(
    ("section", "key", "value", "said"),
    [
        ("landing", "bucket", "no-such-bucket", "Create the bucket"),
        ("warehouse", "region", "eu-west-1", "use a bucket in eu-west-1"),
        ("warehouse", "password", "not-the-password", "Check warehouse.user and warehouse.password"),
        ("warehouse", "iam_role", "not a role", "Attach warehouse.iam_role"),
        ("source", "timezone", "Asia/Tokyo", "Correct `timezone`"),
        ("source", "url", "${NO_SUCH_URL}", "NO_SUCH_URL is not set"),
        ("source", "defaults", {"cursor": "stmp"}, "Set `cursor` to one of: stamp"),
    ],
)
def test_doctor_names_each_failure_with_its_fix(world, section, key, value, said):
    (world.settings if section == "source" else world.document[section])[key] = value
    world.configure()
    code, output = world.cli("doctor")
    assert (code, output.count("FAIL"), said in output) == (1, 1, True), output


def test_what_discover_prints_syncs_as_it_is(world):
    world.source('CREATE TABLE "Order: Details" (id int PRIMARY KEY, "Last Modified" timestamp)')
    world.source("CREATE TABLE heap (n int, updated_at timestamp)")

    code, output = world.cli("discover", world.name)

    tables = {name: own for name, own in yaml.safe_load(output)["tables"].items() if world.name in name}
    assert (code, tables[f"{world.name}.heap"]) == (0, {"strategy": "snapshot"})
    assert {"cursor": "Last Modified"} in tables.values()
    assert "# not incremental: " in next(line for line in output.splitlines() if f"{world.name}.heap" in line)
    world.settings.update(tables=tables, defaults={})
    world.configure()
    assert world.run(10).success


def test_doctor_and_discover_know_an_api(world):
    with OneRosterServer("id", "s3cret") as server:
        server.fill("assessmentResults", 3)
        world.use_api(server, {"assessment_results": {}})
        doctor, discover = world.cli("doctor"), world.cli("discover", world.name)

    assert (doctor[0], f"fix: sync-assets run {world.name}.assessment_results --full" in doctor[1]) == (
        0,
        True,
    )
    assert yaml.safe_load(discover[1])["tables"]["assessment_results"] == {"strategy": "modified_since"}


@pytest.mark.parametrize(("encoding", "code"), [("utf-16", 0), ("utf-8-sig", 0), ("latin-1", 2)])
def test_a_dot_env_fills_in_what_the_shell_lacks(world, monkeypatch, tmp_path, encoding, code):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SOURCE_URL")
    (tmp_path / ".env").write_bytes(f"# é\r\nSOURCE_URL={world.env['SOURCE_URL']}\r\n".encode(encoding))
    result = world.cli("run", "--dry-run")
    assert (result[0], "Save the file as UTF-8" in result[1]) == (code, bool(code))


def test_from_reads_a_past_range_again_and_marks_only_its_last_partitions(world, home):
    for minute in (5, 15, 595, 605):
        world.put(minute, "first", minute)
    world.sync(610)
    world.source("UPDATE items SET name = 'unstamped'")
    span = ["--from", stamp(at(12)), "--until", stamp(at(600))]
    assert f"window [{stamp(at(10))}, {stamp(at(600))})" in world.cli("run", "--dry-run", *span)[1]

    code, output = world.cli("run", *span)

    assert world.items() == {5: "first", 15: "unstamped", 595: "unstamped", 605: "first"}
    assert (code, row_of(output, f"{world.name}.items")[-1]) == (0, stamp(at(610)))
    assert len(world.instance.get_materialized_partitions(world.key("s3"))) == MOST_PARTITIONS

    assert world.cli("run", "--extract-only", "--from", stamp(at(600)))[0] == 0
    assert world.items()[605] == "first"
    assert (world.cli("run")[0], world.items()[605], world.items()[5]) == (0, "unstamped", "first")
