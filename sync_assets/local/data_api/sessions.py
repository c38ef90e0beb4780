"""The database sessions that the Data API runs statements in."""

import threading
import uuid

import psycopg
from psycopg import pq
from psycopg.pq.abc import PGconn, PGresult

from sync_assets.local.redshift.tokens import literal


class Failed(Exception):
    """The database refused a statement."""


class Session:
    """A connection that ends with its call, or `keep_alive` seconds after its last one.

    It acts as `user` if the database has such a user, and else as the owner of the stand-in.
    """

    def __init__(self, url: str, database: str, user: str | None) -> None:
        self.id = str(uuid.uuid4())
        self.keep_alive = 0
        self.ended = False
        self._url, self._database, self._user = url, database, user
        self._connection: psycopg.Connection | None = None
        self._expiry: threading.Timer | None = None
        self._busy = False
        self._lock = threading.Lock()

    def claim(self) -> bool:
        """Take the session for one call. False if it has ended or runs another."""
        with self._lock:
            if self.ended or self._busy:
                return False
            self._busy = True
            if self._expiry:
                self._expiry.cancel()
            return True

    def connection(self) -> psycopg.Connection:
        if self._connection is None:
            self._connection = self.connect()
            if self._user:
                execute(
                    self._connection.pgconn,
                    "select set_config('session_authorization', rolname, false) from pg_roles "
                    f"where rolname = {literal(self._user)}",
                )
        return self._connection

    def connect(self) -> psycopg.Connection:
        # Not libpq's blocking connect or cancel: they hold the GIL, which the proxy needs to answer them.
        return psycopg.connect(self._url, dbname=self._database, autocommit=True, gssencmode="disable")

    def release(self) -> None:
        self._busy = False
        if self.keep_alive:
            self._expiry = threading.Timer(self.keep_alive, self._end)
            self._expiry.daemon = True
            self._expiry.start()
        else:
            self._end()

    def _end(self) -> None:
        with self._lock:
            if self._busy:
                return
            self.ended = True
        if self._connection:
            self._connection.close()


def execute(connection: PGconn, sql: str) -> PGresult:
    try:
        result = connection.exec_(sql.encode())
    except psycopg.OperationalError as error:
        raise Failed(f"ERROR: {error}") from None
    if result.status == pq.ExecStatus.FATAL_ERROR:
        message = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        if detail := result.error_field(pq.DiagnosticField.MESSAGE_DETAIL):
            message += b"\n  Detail: " + detail
        raise Failed(f"ERROR: {message.decode(errors='replace')}")
    return result
