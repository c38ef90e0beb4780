"""Our errors as Dagster's, and back: a retry for a passing fault, and one clear message for the rest."""

import random
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from sync_assets.defs import internals
from sync_assets.errors import LostRace, SyncError, TransientError, redact

RETRIES = 3
FIRST_WAIT_SECONDS = 2.0
RACE_RETRIES = 8


@contextmanager
def reported(retry_number: int = 0) -> Iterator[None]:
    """Turn what the block raises into a retry or a failure of the step, with no secret in it."""
    try:
        yield
    except LostRace as error:
        raise dg.RetryRequested(RACE_RETRIES, random.uniform(0, 1)) from error
    except TransientError as error:
        wait = FIRST_WAIT_SECONDS * 3 ** min(retry_number, RETRIES) * random.uniform(0.75, 1.25)
        raise dg.RetryRequested(RETRIES, wait) from error
    except SyncError as error:
        raise dg.Failure(str(error), metadata={"kind": error.kind}, allow_retries=False) from None
    except Exception:
        trace = traceback.format_exc()
        if redact(trace) == trace:
            raise
        raise dg.Failure(redact(trace), allow_retries=False) from None


def failure_message(event: dg.DagsterEvent) -> str:
    """Why a step failed."""
    if description := internals.failure_description(event):
        return description.strip()
    if error := internals.error_in(event):
        return root_message(error)
    return event.message or "unknown"


def root_message(error: internals.SerializableErrorInfo | None) -> str:
    """The message of the first error of ours in a chain, or else of the error at its root, with its class."""
    if error is None:
        return "unknown"
    ours = _class_names(SyncError)
    while error.cause and error.cls_name not in ours:
        error = error.cause
    message = error.message.strip()
    if error.cls_name in ours:
        # Python prints an exception as `module.Class: message`.
        return message.split(f"{error.cls_name}: ", 1)[-1]
    return message


def _class_names(base: type) -> set[str]:
    return {base.__name__}.union(*map(_class_names, base.__subclasses__()))
