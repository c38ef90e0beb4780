"""The landing area as a whole, and where each table's log lies in it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError
from botocore.handlers import add_expect_header

from sync_assets.errors import ConfigError
from sync_assets.landing.log import Log
from sync_assets.landing.store import Folder
from sync_assets.settings import TableConfig

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# S3 reserves these endings for directory buckets and for their access points.
_DIRECTORY_BUCKETS = ("--x-s3", "--xa-s3")


def open_root(bucket: str, prefix: str, connect: Callable[[], "S3Client"]) -> Folder:
    """The folder that `landing` names. `connect` must make a new client, since this changes one of its handlers."""
    bucket, _, path = bucket.removeprefix("s3://").partition("/")
    if bucket.endswith(_DIRECTORY_BUCKETS):
        raise ConfigError(
            f"landing.bucket: {bucket} is a directory bucket (S3 Express One Zone). Those list their files in no "
            "order, and the newest entry of a log is found by that order. Use a general purpose bucket."
        )
    try:
        client = connect()
        # botocore loops for ever if the connection is cut within a "100 Continue", so none is asked for.
        client.meta.events.unregister("before-call.s3", add_expect_header)
        return Folder(client, bucket) / path / prefix
    except (BotoCoreError, ValueError) as error:
        raise ConfigError(
            f"Cannot set up S3: {error}. Check landing.region and the AWS_* variables."
        ) from None


def log_of(root: Folder, table: TableConfig) -> Log:
    return Log(root / table.source_name / table.name)
