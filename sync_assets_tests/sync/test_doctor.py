"""`doctor` passes only what a run can do, and each fix that it prints works."""

import json
import logging
import re

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlalchemy import make_url

from sync_assets.errors import SyncError
from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.model.schema import Kind
from sync_assets.sync.doctor.warehouse import check_copy
from sync_assets.warehouse import open_warehouse, trial
from sync_assets_tests.warehouse.users import sign_in_as_new_user
from sync_assets_tests.world import WAREHOUSES

BOTH = pytest.mark.parametrize("via", WAREHOUSES)


def as_superuser(world, *statements):
    settings = {name: world.env[f"REDSHIFT_{name.upper()}"] for name in WAREHOUSES["connector"]}
    with open_warehouse(type(world.config.warehouse)(**settings)) as warehouse:
        for sql in statements:
            warehouse.query(sql.replace("@", f"{world.name}."))


def failures(world):
    code, output = world.cli("doctor")
    found = re.findall(r"^FAIL  (.*)\n(?:      fix: (.*))?", output, re.MULTILINE)
    assert code == bool(found), output
    return found


def fails_until_its_fixes_are_applied(world):
    """Returns what `doctor` said."""
    with pytest.raises(SyncError):
        world.sync(20)
    found = failures(world)
    as_superuser(world, *(fix for _, fix in found))
    world.sync(30)
    return "\n".join(problem for problem, _ in found)


def trial_copy(world):
    [finding] = check_copy(world.connections.root, world.connections.warehouse, world.name)
    return finding


def test_the_trial_copy_carries_every_kind_of_type_and_leaves_nothing(any_warehouse):
    world = any_warehouse
    world.query(f"CREATE SCHEMA {world.name}")

    assert trial_copy(world).fix is None

    assert {type_.kind for type_, _ in trial._SAMPLES} == set(Kind.__args__)
    assert world.query("SELECT 1 FROM pg_class WHERE relname LIKE '_sync_trial%'") == []
    assert world.objects() == []


@BOTH
def test_the_trial_copy_names_each_type_whose_values_arrive_changed(world, via, monkeypatch):
    class Garbling(pq.ParquetWriter):
        def write_table(self, table):
            for place, field in enumerate(table.schema):
                values = table.column(place).to_pylist()
                if field.type == pa.bool_():
                    values[-1] = False
                elif field.type == pa.string():
                    values[2] = values[2].rstrip(" ")
                elif field.type == pa.timestamp("us"):
                    values[2] = values[2].replace(microsecond=123000)
                table = table.set_column(place, field, pa.array(values, field.type))
            super().write_table(table)

    world.document["warehouse"] = WAREHOUSES[via]
    world.configure()
    monkeypatch.setattr(pq, "ParquetWriter", Garbling)

    finding = trial_copy(world)

    assert finding.fatal
    assert finding.detail == "values of BOOLEAN, TIMESTAMP, VARCHAR(65535) arrived changed"


@pytest.fixture
def revoked_from_public(world):
    """Takes a right from everyone but superusers, for the length of the test."""
    undo = []

    def revoke(right, purpose=""):
        undo.append(f"GRANT {right} TO PUBLIC {purpose}")
        as_superuser(world, f"REVOKE {right} FROM PUBLIC {purpose}")

    world.put(1, "a", 1)
    yield revoke
    as_superuser(world, *undo)


def test_the_connector_needs_temporary_tables(world, revoked_from_public):
    sign_in_as_new_user(world)
    revoked_from_public("TEMP ON DATABASE warehouse")
    assert "cannot create temporary tables" in fails_until_its_fixes_are_applied(world)


def test_the_data_api_needs_no_temporary_tables(world, revoked_from_public):
    sign_in_as_new_user(world, "data_api")
    revoked_from_public("TEMP ON DATABASE warehouse")
    assert (failures(world), world.sync(10).inserted) == ([], 1)


def test_a_user_who_may_not_assume_the_role_gets_that_grant(world, revoked_from_public):
    sign_in_as_new_user(world)
    revoked_from_public("ASSUMEROLE ON ALL", "FOR ALL")
    assert "ASSUMEROLE" in fails_until_its_fixes_are_applied(world)


def test_an_ignored_user_is_pointed_out_and_the_grants_name_the_real_one(world, monkeypatch):
    real = f"IAMR:Dagster-{world.name}"
    as_superuser(world, f'CREATE USER "{real}"')
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", real.removeprefix("IAMR:"))
    world.document["warehouse"] = {**WAREHOUSES["data_api"], "user": "sync"}
    world.configure()

    assert f"{real} cannot create tables" in fails_until_its_fixes_are_applied(world)

    code, output = world.cli("doctor")
    assert (code, "warn  warehouse.user: is not used" in output) == (0, True)
    assert f'name "{real}" in every GRANT and in ALTER DEFAULT PRIVILEGES' in output


@pytest.fixture
def successor(world):
    """A user who takes over a schema that another has published into, with the right to create tables in it."""
    world.put(1, "a", 1)
    world.sync(10)
    user = sign_in_as_new_user(world)
    as_superuser(world, f"GRANT USAGE, CREATE ON SCHEMA {world.name} TO {user}")
    return user


def test_tables_that_another_user_made_are_each_named(world, successor):
    said = fails_until_its_fixes_are_applied(world)
    assert re.findall(r" on \w+\.(\w+)", said) == ["_sync_ledger", "_sync_position_items", "items"]
    assert failures(world) == []


def test_a_target_of_another_owner_fails_only_once_it_must_be_altered(world, successor):
    as_superuser(world, f"GRANT ALL ON ALL TABLES IN SCHEMA {world.name} TO {successor}")
    code, output = world.cli("doctor")
    assert (code, ".items belongs to loader" in output) == (0, True)

    world.source("ALTER TABLE items ADD COLUMN size int")
    world.put(2, "b", 11)

    assert "cannot alter it, as the next run must" in fails_until_its_fixes_are_applied(world)


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("CREATE TABLE @items (id INT)", "sync-assets did not make it"),
        ("CREATE VIEW @items AS SELECT 1 AS _extraction_id", "is not a table"),
    ],
)
def test_something_else_in_the_place_of_a_target_fails(world, sql, said):
    as_superuser(world, f"CREATE SCHEMA {world.name}", sql)
    [(problem, _)] = failures(world)
    assert said in problem


def test_a_target_that_was_fed_from_another_log_fails(world):
    world.sync(10)
    world.document["landing"]["prefix"] += "/moved"
    world.configure()
    [(problem, _)] = failures(world)
    assert "is not in the log" in problem


@pytest.fixture
def bucket(world):
    """A bucket of the world's own, to put policies on."""
    boto3.client("s3").create_bucket(Bucket=world.name)
    world.document["landing"] = {"bucket": world.name, "prefix": "p"}
    world.configure()
    return world.connections.root


@pytest.mark.parametrize(
    ("action", "keys", "said"),
    [
        ("s3:PutObject", "p/*/items/*", "Cannot write"),
        ("s3:PutObject", "p/*/_log/*", "Cannot write"),
        ("s3:DeleteObject", "p/*/items/*", "Cannot delete"),
        ("s3:GetObject", "p/*/absent", "Cannot read"),
    ],
)
def test_a_bucket_policy_that_would_break_a_run_fails(world, bucket, action, keys, said):
    world.extract(10)
    deny = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": action,
        "Resource": f"arn:aws:s3:::{world.name}/{keys}",
    }
    bucket.client.put_bucket_policy(Bucket=world.name, Policy=json.dumps({"Statement": [deny]}))

    [(problem, _)] = failures(world)

    assert (said in problem, "the bucket's own policy" in problem) == (True, True)


def test_only_a_lifecycle_rule_that_takes_files_of_the_log_is_warned_of(world, bucket):
    rules = {
        "tidy": {"Filter": {"Prefix": "p/"}, "Expiration": {"Days": 30}},
        "elsewhere": {"Filter": {"Prefix": "other/"}, "Expiration": {"Days": 30}},
        "versions": {"Filter": {"Prefix": ""}, "NoncurrentVersionExpiration": {"NoncurrentDays": 30}},
    }
    bucket.client.put_bucket_lifecycle_configuration(
        Bucket=world.name,
        LifecycleConfiguration={"Rules": [{"ID": id_, "Status": "Enabled", **r} for id_, r in rules.items()]},
    )
    assert re.findall(r"warn  bucket lifecycle: the rule (\w+)", world.cli("doctor")[1]) == ["tidy"]


def test_a_warning_that_a_run_would_log_is_shown(world):
    world.sync(10)
    world.source("ALTER TABLE items ADD COLUMN size int")
    code, output = world.cli("doctor")
    assert (code, f"warn  {world.name}.items: column size (integer) was added" in output) == (0, True)


def test_an_api_table_fails_where_its_run_would_be_refused(world):
    with OneRosterServer("id", "s3cret") as server:
        server.fill("assessmentResults", 1)
        world.use_api(server, {"assessment_results": {}})
        world.sync(10, "assessment_results", full=True)
        assert failures(world) == []

        world.use_api(server, {"assessment_results": {"sortkey": "scroe"}})
        [(problem, _)] = failures(world)

    assert "`sortkey` names scroe" in problem


def test_a_position_table_of_format_1_must_be_the_users_own_to_be_upgraded(world, successor):
    as_superuser(
        world,
        f"GRANT ALL ON ALL TABLES IN SCHEMA {world.name} TO {successor}",
        "ALTER TABLE @_sync_position_items DROP COLUMN contents",
    )
    assert "_sync_position_items belongs to loader" in fails_until_its_fixes_are_applied(world)


def test_a_log_that_feeds_another_target_fails(world):
    world.sync(10)
    world.configure(target_schema=f"{world.name}_staging")
    [(problem, _)] = failures(world)
    assert "a `landing.prefix` of its own" in problem


def test_what_both_the_source_and_the_plan_warn_of_is_said_once(world):
    world.source(f"CREATE USER {world.name} PASSWORD 'unused-secret' IN ROLE pg_read_all_data")
    world.source("ALTER TABLE items ENABLE ROW LEVEL SECURITY")
    url = make_url(world.env["SOURCE_URL"]).set(username=world.name, password="unused-secret")
    world.configure(url=url.render_as_string(hide_password=False))
    world.sync(10)
    logged = world.lines.text(logging.WARNING)

    code, output = world.cli("doctor")

    assert code == 0
    for words in ("allow_row_security", "best effort"):
        assert (logged.count(words), output.count(words)) == (1, 1), output
