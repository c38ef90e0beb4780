"""Why Redshift refused something, and what to do about it.

The cause is read from the message, since the Data API passes on no SQLSTATE.
"""

import re
from dataclasses import dataclass

from sync_assets.errors import SyncError


@dataclass(frozen=True)
class Cause:
    pattern: str
    remedy: str


PASSING = Cause(
    "serializable isolation violation|could not serialize|deadlock detected|concurrent transaction"
    "|could not open relation with oid|terminating connection|too many connections|connection limit"
    "|system is starting up|system is shutting down|retries exceeded|access throttled"
    r"|reduce your request rate|(status|error code:) 5\d\d|(error|message:) slowdown",
    "This usually passes; run again.",
)
CANCELLED = Cause(
    "cancell?ed on user's request",
    "Someone cancelled it, or it passed a time limit that is set in Redshift. Run again, or raise that limit.",
)
NO_GRANT = Cause("permission denied", "Grant what is missing: `sync-assets doctor` prints the statement.")
NO_ASSUMEROLE = Cause(
    "does not have assumerole",
    "Have a superuser run GRANT ASSUMEROLE ON 'the role' TO the user FOR COPY.",
)
UNKNOWN = Cause("", "`sync-assets doctor` checks the set-up.")

# The first that matches is taken.
_CAUSES = (
    NO_GRANT,
    NO_ASSUMEROLE,
    CANCELLED,
    PASSING,
    Cause("must be owner", "Give the table to the user that syncs, with ALTER TABLE … OWNER TO."),
    Cause(
        "authentication failed", "Check warehouse.user and warehouse.password, or the secret that holds them."
    ),
    Cause('user "[^"]*" does not exist', "Create the user in Redshift, or correct warehouse.user."),
    Cause('database "[^"]*" does not exist', "Create the database, or correct warehouse.database."),
    Cause(
        "not authorized to (assume|get credentials)|default iam role",
        "Attach warehouse.iam_role to the cluster or namespace, and let Redshift assume it. For `default`, "
        "make one of the attached roles the default.",
    ),
    Cause(
        r"kms:decrypt|kms\.\w+exception",
        "Allow warehouse.iam_role kms:Decrypt on the bucket's KMS key, and check that the key is enabled.",
    ),
    Cause(
        "permanentredirect|(status|error code:) 301",
        "COPY reads parquet only within one region: use a bucket in Redshift's.",
    ),
    Cause(
        "(status|error code:) 403",
        "Let warehouse.iam_role read the bucket. If it may, the bucket's policy blocks COPY, which uses "
        "presigned URLs from outside your VPC: see docs/going-live.md.",
    ),
    Cause(
        "packet for query is too large|response (has )?exceeded",
        "The Data API returns at most 64 KB a row and 500 MB a result. Set `via: connector` under warehouse.",
    ),
    Cause("disk full", "Free space in the warehouse, or give it more."),
    UNKNOWN,
)


def cause_of(message: str) -> Cause:
    return next(cause for cause in _CAUSES if re.search(cause.pattern, message, re.IGNORECASE))


class Refused(SyncError):
    """Redshift refused a statement or a sign-in, for a cause that does not pass by itself."""

    def __init__(self, problem: str, cause: Cause = UNKNOWN) -> None:
        super().__init__(problem, cause.remedy)
        self.cause = cause


class OutOfTime(SyncError):
    """A statement was cancelled because it ran for longer than `warehouse.timeout`."""
