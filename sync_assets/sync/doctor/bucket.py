"""The checks of the bucket."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from sync_assets.config import Config
from sync_assets.errors import SyncError
from sync_assets.landing.log import Log
from sync_assets.landing.root import log_of
from sync_assets.landing.store import Folder
from sync_assets.sources.base import Finding
from sync_assets.warehouse.work import new_attempt

_REGION_IN_HOST = re.compile(r"\.([a-z0-9-]+)\.redshift(?:-serverless)?\.amazonaws\.")


@contextmanager
def scratch(parent: Folder, name: str) -> Iterator[Folder]:
    """A folder that is emptied afterwards. A failure to empty it does not hide an earlier one."""
    folder = parent / name
    try:
        yield folder
    except BaseException:
        with suppress(SyncError):
            folder.clear()
        raise
    folder.clear()


def check_bucket(config: Config, root: Folder) -> Iterator[Finding]:
    with scratch(root / "_doctor", uuid.uuid4().hex) as probe:
        probe.create("probe", b"first")
        kept = probe.create("probe", b"second") == b"first"
        # Without ListBucket on the whole bucket, S3 calls an absent file forbidden.
        probe.get("absent")
    if kept:
        yield Finding("bucket", f"{root.url()} can be listed, read, written and cleaned")
    else:
        fix = "Use an S3 that honours If-None-Match: the log's order depends on it."
        yield Finding("bucket", f"{root.url()} overwrote a file on a conditional PUT", fix, fatal=True)
    yield _region(config, root.region())
    logs = [log_of(root, table).folder.prefix for table in config.tables]
    for rule, prefix in root.expiry_rules().items():
        if any(folder.startswith(prefix) for folder in logs):
            yield Finding(
                "bucket lifecycle",
                f"the rule {rule} deletes or archives files of the log as they age",
                f"Keep the rule away from {root.url()}, and free space with `sync-assets prune`.",
            )


def _region(config: Config, region: str) -> Finding:
    warehouse = config.warehouse
    in_host = _REGION_IN_HOST.search(warehouse.host.get()) if warehouse.host else None
    theirs = warehouse.region.get() if warehouse.region else in_host and in_host[1]
    if theirs and theirs != region:
        fix = f"COPY reads parquet only within one region: use a bucket in {theirs}."
        return Finding("bucket region", f"the bucket is in {region} and Redshift in {theirs}", fix, True)
    return Finding("bucket region", f"{region}, {'as is Redshift' if theirs else 'and Redshift names none'}")


def try_folder(log: Log, now: datetime) -> None:
    """Write in the table's own folder, since a policy may treat each prefix differently."""
    with scratch(log.staging, new_attempt("diff", now)) as probe:
        probe.put("probe", b"")
    # S3 asks the policy before it finds that the entry exists, so this changes nothing.
    entries = log.folder / "_log"
    if (newest := next(entries.list(page_size=1), None)) and (data := entries.get(newest.name)):
        entries.create(newest.name, data)
