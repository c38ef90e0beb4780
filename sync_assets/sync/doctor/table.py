"""The checks of a source, and of each of its tables."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from logging.handlers import BufferingHandler

from sync_assets.model.manifest import Header
from sync_assets.model.window import stamp
from sync_assets.settings import TableConfig
from sync_assets.sources.base import Finding
from sync_assets.sources.sql.settings import SqlSourceConfig
from sync_assets.sync.doctor import passed
from sync_assets.sync.doctor.bucket import try_folder
from sync_assets.sync.doctor.warehouse import check_access, check_targets
from sync_assets.sync.extract import plan
from sync_assets.sync.readers import Request, open_reader
from sync_assets.sync.task import Task

_MOST_WARNINGS = 10_000


def check_source(table: TableConfig) -> Iterator[Finding]:
    """The table stands for its source."""
    if isinstance(table.source, SqlSourceConfig):
        from sync_assets.sources.sql.diagnose import diagnose_source

        yield from diagnose_source(table.source_name, table.source)
    else:
        from sync_assets.sources.oneroster.source import OneRosterSource

        with OneRosterSource(table) as source:
            yield from source.diagnose()


def check_table(
    task: Task, said: Sequence[Finding], *, has_bucket: bool, has_warehouse: bool
) -> Iterator[Finding]:
    """`said` is what was found of its source. A bucket or warehouse that failed its own checks is left out."""
    table = task.table
    with open_reader(task) as reader:
        faults = [finding for finding in reader.diagnose() if finding.fix and finding not in said]
        yield from faults
        if not passed(faults):
            return
        summary = "answers"
        if isinstance(table.source, SqlSourceConfig):
            clock, key = reader.span(Request(task.now()), "initial", None).clock, reader.describe().key
            summary = f"{table.strategy}, " + (f"key ({', '.join(key)})" if key else "no key")
            if clock and table.strategy == "window":
                summary += f", source clock {stamp(clock.now.replace(microsecond=0))} agrees"
    if has_warehouse:
        yield from (denied := list(check_access(task)))
        if denied:
            return
    # Such a table's window starts from what its target holds.
    needs_warehouse = table.strategy == "modified_since"
    if has_bucket and (has_warehouse or not needs_warehouse):
        try_folder(task)
        unread = needs_warehouse and not task.log.length()
        header, warnings = _planned(task, Request(task.now(), full=unread))
        for warning in warnings:
            if not any(_repeats(warning, finding) for finding in (*said, *faults)):
                yield Finding(str(table), warning.removeprefix(f"{table}: "), fix="")
        if has_warehouse:
            yield from (targets := list(check_targets(task, header)))
            if not passed(targets):
                return
        if unread:
            yield Finding(str(table), "has never been read", f"sync-assets run {table} --full")
            return
    yield Finding(str(table), summary)


def _planned(task: Task, request: Request) -> tuple[Header, list[str]]:
    """What a run would read, and the warnings that it would log first."""
    logger, warnings = logging.Logger("doctor", logging.WARNING), BufferingHandler(_MOST_WARNINGS)
    logger.addHandler(warnings)
    extraction = plan(replace(task, logger=logger), request)
    extraction.reader.close()
    messages = [record.getMessage() for record in warnings.buffer]
    # The source's own checks say when late commits are best effort.
    reason = extraction.header.best_effort
    return extraction.header, [message for message in messages if not (reason and reason in message)]


def _repeats(warning: str, finding: Finding) -> bool:
    """Whether a run's warning asks for what the finding already does."""
    return bool(finding.fix) and str(finding.fix).rstrip(".").casefold() in warning.casefold()
