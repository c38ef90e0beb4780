"""What we make of the answers of SQL Server's features that Babelfish lacks, through both drivers."""

from datetime import UTC, datetime

import pytest
from pysqlbridge.tds.result import QueryError

from sync_assets.errors import SyncError, TransientError
from sync_assets.model.bounds import Bounds
from sync_assets.model.window import EPOCH
from sync_assets_tests.sources.sql.scripted import result
from sync_assets_tests.sources.sql.servers import ids, open_source, read

ID, AT = ("id", "int", 4, 0), ("at", "datetime", 8, 3)
DENIED = QueryError("VIEW SERVER STATE permission was denied on object 'server'.", number=300)


@pytest.fixture
def source(wire):
    with open_source(wire.url, "dbo.T") as source:
        yield source


def as_view(wire):
    wire.answers["FROM sys.tables"] = result((7, "dbo", "T", 1, 1))


def with_masks(wire, probe):
    wire.prefer({"OBJECT_ID('sys.masked_columns')": result((-1,)), "COALESCE(MAX(DATALENGTH": probe})


def with_policies(wire, visible):
    wire.prefer(
        {
            "OBJECT_ID('sys.security_predicates')": result((-1,)),
            "'VIEW DEFINITION'": result((visible, 0, "[u]")),
        }
    )


def test_a_mask_is_found_in_the_catalog_or_by_its_effect_and_only_on_synced_columns(wire):
    wire.table([ID, *((name, "int", 4, 0) for name in ("listed", "computed", "plain", "left_out"))], result())
    with_masks(wire, result((1, 1, 0, 1)))
    wire.answers["FROM sys.masked_columns"] = result(("listed",), ("left_out",))
    with open_source(wire.url, "dbo.T", exclude="left_out") as source:
        assert [(r.kind, r.on) for r in source.restrictions()] == [
            ("masking", "listed"),
            ("masking", "computed"),
        ]


@pytest.mark.parametrize(("probe", "role"), [((0, 1), "part of the key"), ((1, 0), "the cursor")])
def test_a_masked_key_or_cursor_is_refused_even_if_masking_is_allowed(wire, probe, role):
    wire.table([ID, AT], result())
    with_masks(wire, result(probe))
    source = open_source(wire.url, "dbo.T", cursor="at", allow_masking=True)
    with source, pytest.raises(SyncError, match=f"is masked for this user, and it is {role}.*UNMASK"):
        read(source)


def test_a_mask_that_is_added_after_describing_fails_the_read(wire, source):
    wire.table([ID, ("n", "int", 4, 0)], result((1, 0)))
    with_masks(wire, result((1, 1)))
    assert source.restrictions() == ()
    with_masks(wire, result((1, 0)))
    with pytest.raises(TransientError, match="masking was switched on for n"):
        read(source)


def test_a_policy_on_a_table_behind_a_view_is_found(wire, source):
    wire.table([ID], result())
    as_view(wire)
    with_policies(wire, visible=1)
    wire.answers |= {
        "referencing_id IN (7)": result((8,)),
        "IN (7, 8) AND f.": result(("dbo.Base", "ByTenant")),
    }
    [found] = source.restrictions()
    assert (found.kind, found.on, "ByTenant" in found.remedy) == ("row_security", "dbo.Base", True)


@pytest.mark.parametrize(("shown", "hidden"), [(40, ["dbo.T"]), (1000, [])])
def test_a_policy_that_cannot_be_seen_shows_in_the_count_of_rows(wire, source, shown, hidden):
    wire.table([ID], result())
    with_policies(wire, visible=0)
    wire.prefer({"FROM sys.partitions": result((1000,)), "NOLOCK": result((shown,)), "IS NULL": result((0,))})
    wire.prefer(
        {"FROM sys.columns": wire.answers["FROM sys.columns"], "FROM sys.databases": result((0, 0, 0))}
    )
    assert [r.on for r in source.restrictions()] == hidden
    assert "GRANT VIEW DEFINITION TO [u];" in [f.fix for f in source.diagnose()]


def test_a_view_is_described_by_what_it_compiles_to(wire, source):
    wire.table([("v", "varchar", 5, 0)], result())
    as_view(wire)
    compiled = result(("v", "varchar", "varchar", 50, 0, 0, 1, "Latin1_General_CI_AS"))
    wire.prefer({"OBJECT_ID('sys.dm_exec_describe": result((-1,)), "FROM sys.dm_exec_describe": compiled})
    assert source.describe().column("v").source_type == "varchar(50)"


def test_a_value_that_outgrew_a_views_metadata_fails_and_is_not_left_to_the_policy(wire, source):
    wire.table([ID, ("v", "varchar", 5, 0)], result((1, "Feathers" * 2)))
    as_view(wire)
    with pytest.raises(SyncError, match=r"column v holds .* varchar\(5\).*sp_refreshview"):
        read(source)


def test_a_column_that_is_altered_between_the_check_and_the_query_fails_the_read(wire, source):
    def alter(_):
        wire.table([ID, ("v", "varchar", 9, 0)], result())
        return result((1, "Feathers"))

    wire.table([ID, ("v", "varchar", 5, 0)], alter)
    with pytest.raises(TransientError, match="column v was altered"):
        read(source)


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (3952, "Snapshot isolation transaction failed because snapshot isolation is not allowed."),
        (7420, 'Remote access is not supported for transaction isolation level "SNAPSHOT".'),
        (41332, "They cannot be accessed when the session TRANSACTION ISOLATION LEVEL is set to SNAPSHOT."),
    ],
)  # fmt: skip
def test_a_view_that_refuses_a_snapshot_is_read_without(wire, source, number, message):
    def answer(_):
        level = [sql for sql, *_ in wire.heard if "ISOLATION LEVEL" in sql][-1]
        return QueryError(message, number=number) if "SNAPSHOT" in level else result((1,))

    wire.table([ID], answer)
    assert ids(source) == [1]


def test_failovers_and_shortages_are_passing_faults(wire, source):
    for number, message in {
        922: "Database 'Shop' is being recovered. Waiting until recovery is finished.",
        976: "The database is in an availability group and is currently not accessible for queries.",
        983: "Unable to access database 'Shop' because the database replica is not in the PRIMARY or SECONDARY role.",
        1204: "The instance of the SQL Server Database Engine cannot obtain a LOCK resource at this time.",
        1219: "Your session has been disconnected because of a high priority DDL operation.",
        3958: "Transaction aborted when accessing versioned row in table 'T' in database 'Shop'.",
        4060: 'Cannot open database "Shop" requested by the login. The login failed.',
        4221: "Login to read-secondary failed due to long wait on 'HADR_DATABASE_WAIT_FOR_TRANSITION_TO_VERSIONING'.",
        6005: "SHUTDOWN is in progress.",
        10929: "However, the server is currently too busy to support requests greater than 5 for this database.",
        18401: "Login failed for user 'sync'. Reason: Server is in script upgrade mode.",
        40197: "The service has encountered an error processing your request. Please try again.",
        49918: "Cannot process request. Not enough resources to process request.",
    }.items():  # fmt: skip
        wire.table([ID], QueryError(message, number=number))
        with pytest.raises(TransientError):
            read(source)


def test_a_column_under_always_encrypted_is_named_until_it_is_excluded(wire, source):
    wire.table([ID], result((1,)))
    columns = [(7, name, "int", "int", 4, 0, 0, 1, "", 2, kind) for name, kind in (("id", 0), ("ssn", 1))]
    wire.answers["FROM sys.columns"] = result(*columns)
    with pytest.raises(SyncError, match="ciphertext for ssn.*`exclude`"):
        source.describe()
    with open_source(wire.url, "dbo.T", exclude="ssn") as without:
        assert ids(without) == [1]


def test_a_memory_optimized_table_is_cut_without_a_sample(wire, source):
    refusal = QueryError(
        "The operation 'TABLESAMPLE' is not supported with memory optimized tables.", number=10794
    )
    wire.table([ID], lambda sql: refusal if "TABLESAMPLE" in sql else result(("5",)), in_memory=1)
    wire.answers["FROM sys.partitions"] = result((1_000_000,))
    assert [str(part) for part in source.slices_within(Bounds(), 2)] == ["id < 5", "5 <= id"]


@pytest.mark.parametrize(
    ("now", "offset", "began", "instant"),
    [
        ("2026-07-01T10:00:00", 540, "2026-07-01T18:50:00", datetime(2026, 7, 1, 9, 50, tzinfo=UTC)),
        ("2026-10-25T01:10:00", 0, "2026-10-25T01:05:00", datetime(2026, 10, 25, 0, 5, tzinfo=UTC)),
    ],
)
def test_a_transactions_start_is_in_the_servers_zone_whatever_sync_yaml_says(
    wire, source, now, offset, began, instant
):
    """The second is London, whose clocks have just gone back to UTC."""
    wire.clock(result((began, "user_transaction", 51, "erp", "sync-assets")))
    wire.answers["SYSUTCDATETIME"] = result((now, offset, "READ_WRITE", -1, 3, "sync"))
    assert source.clock().oldest_open.started_at <= instant
    assert (instant - source.clock().oldest_open.started_at).total_seconds() <= 3600


def test_a_view_is_held_back_by_a_transaction_in_any_database(wire, source):
    elsewhere = result(("2026-11-01T01:30:00", "user_transaction", 51, "erp", "Orders"))
    wire.clock(lambda sql: result() if "DB_ID()" in sql else elsewhere)
    as_view(wire)
    assert source.clock().oldest_open is not None


@pytest.mark.parametrize("phrase", ["is_external = 1", "referenced_server_name IS NOT NULL"])
def test_rows_from_another_server_are_best_effort(wire, source, phrase):
    wire.clock(result())
    as_view(wire)
    assert source.clock().best_effort is None
    wire.answers[phrase] = result(("Far",))
    assert "Far are stamped on another server" in source.clock().best_effort


def test_a_shared_tier_of_azure_is_told_the_role_that_it_needs(wire, source):
    wire.clock(DENIED, edition=5)
    wire.answers["ServiceObjective"] = result(("ElasticPool",))
    assert "##MS_ServerStateReader## ADD MEMBER [sync]" in source.clock().best_effort


@pytest.mark.parametrize(
    ("database", "redone", "until"),
    [
        ((0, 0, 1), result(("2026-10-31T12:00:00", 0)), datetime(2026, 10, 31, 17, tzinfo=UTC)),
        ((0, 0, 1), result(("2026-10-31T12:00:00", 1)), datetime(2026, 11, 1, 7, 45, 0, 123456, UTC)),
        ((0, 0, 1), DENIED, EPOCH),
        ((1, 1, 0), result(), EPOCH),
        ((1, 0, 0), result(), None),
    ],
    ids=["lagging", "synchronized", "no grant", "log shipping", "merely read-only"],
)
def test_a_secondary_is_current_until_its_last_redone_commit(wire, source, database, redone, until):
    wire.clock(result(), updateability="READ_ONLY")
    wire.prefer({"is_in_standby": result(database), "FROM sys.dm_hadr_database_replica_states": redone})
    assert source.clock().replayed_until == until
