"""Our errors as Dagster's: a retry for a passing fault, one clear message for the rest."""

import random
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import dagster as dg

from sync_assets.errors import LostRace, SyncError, TransientError, redact

if TYPE_CHECKING:
    from dagster_shared.error import SerializableErrorInfo

RETRIES = 3
FIRST_WAIT_SECONDS = 2.0
RACE_RETRIES = 8


@contextmanager
def reported(retry_number: int = 0) -> Iterator[None]:
    try:
        yield
    except LostRace as error:
        raise dg.RetryRequested(RACE_RETRIES, random.uniform(0, 1)) from error
    except TransientError as error:
        wait = FIRST_WAIT_SECONDS * 3 ** min(retry_number, RETRIES) * random.uniform(0.75, 1.25)
        raise dg.RetryRequested(RETRIES, wait) from error
    except SyncError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    except Exception:
        trace = traceback.format_exc()
        if redact(trace) == trace:
            raise
        raise dg.Failure(redact(trace), allow_retries=False) from None


def failure_message(event: dg.DagsterEvent) -> str:
    """The last word on why a step failed."""
    error = event.step_failure_data.error
    return root_message(error) if error else event.message or "unknown"


def root_message(error: "SerializableErrorInfo | None") -> str:
    """The message of the error at the root of a chain, with its class only if that is none of ours."""
    if error is None:
        return "unknown"
    while error.cause and not _is_ours(error):
        error = error.cause
    return error.message.strip().partition(": ")[2] if _is_ours(error) else error.message.strip()


def _is_ours(error: "SerializableErrorInfo") -> bool:
    kind = error.message.partition(": ")[0]
    return kind.startswith("sync_assets.") or kind.endswith(".Failure")
