"""What the two ways of running SQL on Redshift have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from sync_assets.config.warehouse import WarehouseConfig
from sync_assets.errors import SyncError, TransientError

Row = tuple[Any, ...]

_PASSING = (
    "serializable isolation violation", "could not serialize", "deadlock detected", "concurrent transaction",
    "terminating connection", "too many connections", "connection limit", "system is starting up",
    "system is shutting down", "slowdown", "please reduce your request rate",
)  # fmt: skip
_REMEDIES = {
    "permission denied": "Grant what docs/going-live.md lists.",
    "authentication failed": "Check warehouse.user and warehouse.password.",
    "statement timeout": "Raise warehouse.timeout if the statement needs longer.",
}


class Executor(ABC):
    """Connects when first used, and again after a lost connection."""

    keeps_session: bool
    """Whether one call sees the temporary tables of the call before."""

    max_statement_bytes: int
    """The longest statement that this route takes, in UTF-8."""

    def __init__(self, config: WarehouseConfig) -> None:
        self.config = config

    @abstractmethod
    def query(self, sql: str) -> list[Row]:
        """Run one statement by itself and return its rows, if it has any."""

    @abstractmethod
    def transaction(self, statements: Sequence[str]) -> list[int]:
        """Run all statements or none, and return how many rows each one touched."""

    @abstractmethod
    def close(self) -> None: ...

    def require_database(self, connected_to: str) -> None:
        wanted = self.config.database.get()
        if connected_to.lower() != wanted.lower():
            raise SyncError(
                f"The warehouse answers as database {connected_to}, but warehouse.database is {wanted}. Nothing "
                "was written. Check the host, and any proxy in front of it."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def refusal(message: str, sql: str = "") -> SyncError:
    """Our error for what Redshift said."""
    lowered = message.lower()
    what = f"`{' '.join(sql.split())[:160]}`" if sql else "the connection"
    text = f"Redshift refused {what}: {message.strip().rstrip('.')}."
    if any(sign in lowered for sign in _PASSING):
        return TransientError(f"{text} This usually passes; run again.")
    remedy = next(
        (r for sign, r in _REMEDIES.items() if sign in lowered), "`sync-assets doctor` checks the set-up."
    )
    return SyncError(f"{text} {remedy}")
