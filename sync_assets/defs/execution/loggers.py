"""Dagster's console logger, and one that prints only our own lines."""

import logging
import sys

import dagster as dg

from sync_assets.defs import internals


class _OwnLines(logging.Handler):
    def __init__(self, least: int) -> None:
        super().__init__()
        self._least = least

    def emit(self, record: logging.LogRecord) -> None:
        event, text = internals.logged_in(record)
        if event is None and record.levelno >= self._least:
            print(f"warning: {text}" if record.levelno >= logging.WARNING else text, file=sys.stderr)
        elif event and event.is_step_up_for_retry:
            print(f"warning: {event.step_key}: {event.message}", file=sys.stderr)


@dg.logger(
    {"quiet": dg.Field(bool, False)},
    description="Only the lines that sync-assets writes, without Dagster's events.",
)
def plain(context: dg.InitLoggerContext) -> logging.Logger:
    logger = logging.Logger("sync-assets")
    logger.addHandler(_OwnLines(logging.WARNING if context.logger_config["quiet"] else logging.INFO))
    return logger


LOGGERS = {"console": dg.colored_console_logger, "plain": plain}
