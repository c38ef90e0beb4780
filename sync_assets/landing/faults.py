"""Our errors for S3's."""

from sync_assets.errors import SyncError, TransientError

_PASSING = {
    "SlowDown", "RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "Throttling", "ExpiredToken",
    "InternalError", "ServiceUnavailable", "KMS.ThrottlingException",
}  # fmt: skip
_CREDENTIALS = "Check the AWS credentials."
_REGION = "Set landing.region to the bucket's region."
_BUCKET = "Create the bucket, or correct landing.bucket."
# The answer to a HEAD has no body, so its code is its status.
_REMEDIES = {
    **dict.fromkeys(("NoSuchBucket", "InvalidBucketName", "404"), _BUCKET),
    **dict.fromkeys(("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"), _CREDENTIALS),
    **dict.fromkeys(("PermanentRedirect", "AuthorizationHeaderMalformed", "301"), _REGION),
    "IllegalLocationConstraintException": _REGION,
    "RequestTimeTooSkewed": "Correct this machine's clock.",
    "InvalidObjectState": "Restore the file from its archive, and keep lifecycle rules away from landing.prefix.",
}


def s3_error(failed: str, code: str, message: str, status: int = 0) -> SyncError:
    """Turn an answer of S3 into our error. `failed` says what could not be done."""
    problem = f"{failed}: {code}" + (f" ({message.rstrip('.')})." if message else ".")
    if code in _PASSING or status >= 500:
        return TransientError(f"{problem} This usually passes; run again.")
    if code.startswith("KMS."):
        return SyncError(f"{problem} Check that the bucket's KMS key exists and is enabled.")
    if code in ("AccessDenied", "403"):
        return SyncError(f"{problem} {_against_denial(message)}")
    remedy = _REMEDIES.get(code, "Check landing.bucket, landing.region and the AWS credentials.")
    return SyncError(f"{problem} {remedy}")


def _against_denial(message: str) -> str:
    """The remedy for a denied request.

    S3 names the action and the kind of policy only to a caller of the bucket's own organization.
    """
    if "perform: kms:" in message:
        return "Allow kms:GenerateDataKey and kms:Decrypt on the bucket's KMS key, in IAM and in the key's policy."
    if "explicit deny" in message:
        return "No grant overrides a Deny: exempt this role in the policy that the message names."
    if "VPC endpoint policy" in message or "service control policy" in message or "boundary" in message:
        return "Allow the action in the policy that the message names."
    return (
        "Grant the IAM policy in docs/going-live.md, and check that the bucket's own policy does not deny it."
    )
