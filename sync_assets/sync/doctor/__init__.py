"""Checking a set-up from end to end, without changing a target or a log."""

from collections.abc import Callable, Iterable, Iterator

from sync_assets.errors import SyncError
from sync_assets.sources.base import Finding


def attempted(subject: str, check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    """The check's findings, ending in its error if it raised one. Our errors state their own fix."""
    found: list[Finding] = []
    try:
        for finding in check():
            found.append(finding)
    except SyncError as error:
        found.append(Finding(subject, str(error), fix="", fatal=True))
    return found


def passed(findings: Iterable[Finding]) -> bool:
    return not any(finding.fatal for finding in findings)
