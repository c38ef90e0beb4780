"""What Redshift's errors become."""

import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.config import Config

from sync_assets.errors import SyncError, TransientError
from sync_assets.local.redshift.actions import Copy
from sync_assets.local.redshift.copy import Loader
from sync_assets.local.redshift.tokens import Refusal
from sync_assets.warehouse.executor import refusal
from sync_assets_tests.world import WAREHOUSES


@pytest.mark.parametrize(
    "message",
    [
        "Spectrum Scan Error: Access throttled",
        "Spectrum Scan Error: Access throttled context: throttled by AWS KMS key",
        "could not open relation with OID 123456",
        "S3ServiceException:Please reduce your request rate.,Status 503,Error SlowDown",
        "S3ServiceException:We encountered an internal error.,Status 500,Error InternalError",
    ],
)
def test_a_fault_on_the_way_to_s3_or_from_other_ddl_passes(message):
    assert isinstance(refusal(message), TransientError)


def test_a_copy_that_cannot_reach_s3_is_a_passing_fault(free_port):
    once = Config(retries={"total_max_attempts": 1})
    loader = Loader(boto3.client("s3", endpoint_url=f"http://127.0.0.1:{free_port}", config=once), "role")
    with pytest.raises(Refusal, match="Retries exceeded") as raised:
        list(loader.stream(Copy("t", (), "s3://bucket/manifest", "role", True), []))
    assert isinstance(refusal(str(raised.value)), TransientError)


@pytest.mark.parametrize(
    ("message", "remedy"),
    [
        ("permission denied for relation slowdown", "Grant"),
        ('relation "slowdown" does not exist', "sync-assets doctor"),
        ("must be owner of relation items", "OWNER TO"),
        ('User u does not have ASSUMEROLE permission on IAM role "r" for COPY', "GRANT ASSUMEROLE"),
        ("User arn:aws:redshift:x is not authorized to assume IAM Role r", "Attach warehouse.iam_role"),
        ("Cannot find default IAM role on this cluster", "Attach warehouse.iam_role"),
        ("S3ServiceException:r is not authorized to perform: kms:Decrypt,Status 403", "kms:Decrypt on"),
        ("S3ServiceException:Access Denied,Status 403,Error AccessDenied s3://kms-data/x", "bucket's policy"),
        ("S3ServiceException:Use the specified endpoint,Status 301,Error PermanentRedirect", "region"),
        ('database "dv" does not exist', "warehouse.database"),
        ("Disk Full", "space"),
    ],
)
def test_each_lasting_refusal_has_its_own_remedy(message, remedy):
    error = refusal(message)
    assert not isinstance(error, TransientError)
    assert remedy in str(error).partition(message)[2]


@pytest.mark.parametrize("via", WAREHOUSES)
def test_a_statement_that_someone_cancelled_is_not_blamed_on_our_time_limit(world, via):
    world.document["warehouse"] = WAREHOUSES[via]
    world.configure()
    cancel = (
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE %s"
    )
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(world.query, f"SELECT pg_sleep(300) AS {world.name}")
        while not world.target(cancel, f"%{world.name}%"):
            time.sleep(0.02)
        with pytest.raises(SyncError, match="Someone cancelled it") as raised:
            sent.result()
    assert "warehouse.timeout" not in str(raised.value)
