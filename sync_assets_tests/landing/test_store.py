import uuid

import boto3
import pytest
from botocore.stub import Stubber

from sync_assets.errors import SyncError, TransientError
from sync_assets.landing.store import Folder


@pytest.fixture
def own_bucket(stack):
    client, name = boto3.Session().client("s3"), f"b{uuid.uuid4().hex}"
    client.create_bucket(Bucket=name)
    return Folder(client, name)


def test_a_file_replaced_by_one_of_its_size_has_another_etag(own_bucket):
    first, second = own_bucket.put("part", b"one"), own_bucket.put("part", b"two")
    assert [item.etag for item in own_bucket.list()] == [second]
    assert first != second


def test_replaced_and_deleted_files_count_as_old_versions(own_bucket):
    own_bucket.client.put_bucket_versioning(
        Bucket=own_bucket.bucket, VersioningConfiguration={"Status": "Enabled"}
    )
    ours = own_bucket / "ours"
    for folder in (ours, own_bucket / "theirs"):
        folder.put("kept", b"1")
        folder.put("deleted", b"1")
    assert ours.old_versions() == 0
    ours.put("kept", b"2")
    (own_bucket / "theirs").put("kept", b"2")
    ours.delete(["deleted"])
    assert ours.old_versions() == 2


@pytest.mark.parametrize(
    ("status", "code", "message", "remedy"),
    [
        (403, "AccessDenied", "User: u is not authorized to perform: kms:GenerateDataKey on k", "KMS key"),
        (403, "AccessDenied", "User: u may not, with an explicit deny in a resource-based policy", "a Deny"),
        (403, "AccessDenied", "because no VPC endpoint policy allows the s3:PutObject action", "Allow the"),
        (403, "AccessDenied", "Access Denied", "Grant the IAM policy"),
        (400, "KMS.DisabledException", "The key is disabled.", "is enabled"),
        (403, "InvalidAccessKeyId", "No such key.", "Check the AWS credentials"),
        (403, "InvalidObjectState", "Not valid for the object's storage class", "Restore the file"),
        (403, "RequestTimeTooSkewed", "The difference is too large.", "clock"),
    ],
)
def test_each_of_s3s_refusals_has_its_own_remedy(own_bucket, status, code, message, remedy):
    with Stubber(own_bucket.client) as s3:
        s3.add_client_error("put_object", code, message, status)
        with pytest.raises(SyncError) as raised:
            own_bucket.put("file", b"")
    assert not isinstance(raised.value, TransientError)
    assert remedy in str(raised.value).partition(message.rstrip("."))[2]


def test_a_server_fault_within_a_bulk_delete_is_a_passing_one(own_bucket):
    with Stubber(own_bucket.client) as s3:
        s3.add_response("delete_objects", {"Errors": [{"Key": "file", "Code": "InternalError"}]})
        with pytest.raises(TransientError):
            own_bucket.delete(["file"])


def test_what_a_run_needs_no_right_to_ask_is_unknown_without_that_right(own_bucket):
    with Stubber(own_bucket.client) as s3:
        s3.add_client_error("list_object_versions", "AccessDenied", http_status_code=403)
        s3.add_client_error("get_bucket_lifecycle_configuration", "AccessDenied", http_status_code=403)
        assert (own_bucket.old_versions(), own_bucket.expiry_rules()) == (None, {})


@pytest.mark.parametrize("bucket", ["landing--use1-az4--x-s3", "s3://landing--use1-az4--x-s3/data"])
def test_a_directory_bucket_is_refused_by_every_run(world, bucket):
    world.document["landing"]["bucket"] = bucket
    world.configure()
    run = world.run(10)
    assert (run.success, "Use a general purpose bucket" in run.failure) == (False, True)
