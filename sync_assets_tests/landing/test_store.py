import uuid

import boto3
import pytest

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
