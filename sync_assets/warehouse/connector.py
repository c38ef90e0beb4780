"""Redshift through redshift-connector."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from ssl import SSLError
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from sync_assets.errors import ConfigError, SyncError, TransientError
from sync_assets.settings.warehouse import WarehouseConfig
from sync_assets.warehouse.aws import aws_error
from sync_assets.warehouse.causes import CANCELLED, cause_of
from sync_assets.warehouse.executor import SESSION_SETTING, Executor, Row, Statement, refusal, sql_of

_SSL_MODES = ("verify-full", "verify-ca", "require", "disable")
_IDLE_SECONDS = 1
_CREATES_TEMPORARY = re.compile(r"CREATE TEMP TABLE (.+?) (?:\(|AS )")


def connect_arguments(config: WarehouseConfig) -> dict[str, Any]:
    mode = config.sslmode.get().lower()
    if mode not in _SSL_MODES:
        raise ConfigError(
            f"{config.sslmode.location}: expected one of {', '.join(_SSL_MODES)}; got {mode!r}."
        )
    arguments: dict[str, Any] = {
        "database": config.database.get(),
        "port": config.port.integer(),
        "ssl": mode != "disable",
        "sslmode": "verify-full" if mode == "verify-full" else "verify-ca",
        "application_name": "sync-assets",
        # This socket time-out also cuts a long COPY, so the server's own limit comes first.
        "timeout": int(config.timeout.total_seconds()) + 60,
        # A NAT gateway drops a connection that is silent for 350 s, as it is during a COPY.
        "tcp_keepalive_idle": 60,
        "tcp_keepalive_interval": 20,
        "tcp_keepalive_count": 6,
        # Another session's DDL makes a cached statement stale.
        "max_prepared_statements": 0,
    }
    if config.password:
        named = {"host": config.host, "user": config.user}
        arguments["password"] = config.password.secret()
    else:
        named = {"host": config.host}
        # The connector would look for the region in DNS, and not in the AWS settings.
        region = (
            config.region.get() if config.region else None if config.host else boto3.Session().region_name
        )
        arguments |= {"iam": True, "region": region}
        if config.workgroup:
            arguments |= {"is_serverless": True, "serverless_work_group": config.workgroup.get()}
        else:
            named |= {"cluster_identifier": config.cluster_identifier, "db_user": config.user}
            # Without a user, Redshift derives one from the IAM identity.
            arguments["group_federation"] = config.user is None
    return arguments | {name: value.get() for name, value in named.items() if value}


class Connector(Executor):
    keeps_session = True
    max_statement_bytes = 16_000_000

    def __init__(self, config: WarehouseConfig) -> None:
        super().__init__(config)
        self._connection: Any = None
        self._pid: int | None = None
        self._last_used = 0.0
        self._temporary: set[str] = set()

    def query(self, sql: str) -> list[Row]:
        self._ensure_session()
        cursor = self._run(sql)
        self._track_temporary([sql])
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def transaction(self, statements: Sequence[Statement]) -> list[int]:
        self._ensure_session()
        self._run("BEGIN")
        counts: list[int] = []
        try:
            for statement in statements:
                counts.append(max(self._run(sql_of(statement, counts)).rowcount, 0))
            self._run("COMMIT")
        except SyncError:
            if self._connection:
                with suppress(SyncError):
                    self._run("ROLLBACK")
            raise
        except BaseException:
            self.close()
            raise
        self._track_temporary([sql for sql in statements if isinstance(sql, str)])
        return counts

    def close(self) -> None:
        self._temporary.clear()
        connection, self._connection = self._connection, None
        if connection:
            with suppress(Exception):
                connection.close()

    def _ensure_session(self) -> None:
        """Connect, also in place of a session that Redshift ended while it was idle and held nothing of ours.

        A statement that fails with its session may have taken effect, so an idle session is tried first.
        """
        if self._connection and not self._temporary and time.monotonic() - self._last_used > _IDLE_SECONDS:
            with suppress(TransientError):
                self._run("SELECT 1")
        if self._connection is None:
            self._connect()

    def _track_temporary(self, statements: Sequence[str]) -> None:
        for sql in statements:
            if created := _CREATES_TEMPORARY.match(sql):
                self._temporary.add(created[1])
            elif sql.startswith("DROP TABLE "):
                dropped = sql.removeprefix("DROP TABLE ").removeprefix("IF EXISTS ")
                self._temporary.difference_update(dropped.split(", "))

    def _connect(self) -> None:
        import redshift_connector  # Only now, since a run that only extracts, or defers, may never connect.

        arguments = connect_arguments(self.config)
        try:
            self._connection = redshift_connector.connect(**arguments)
        except Exception as error:
            raise _connect_error(error, arguments) from None
        self._connection.autocommit = True
        try:
            [(database, self._pid)] = self._run("SELECT current_database(), pg_backend_pid()").fetchall()
            self.require_database(database)
            self._run(f"SET statement_timeout TO {int(self.config.timeout.total_seconds() * 1000)}")
            self._run(SESSION_SETTING)
        except BaseException:
            self.close()
            raise

    def _run(self, sql: str) -> Any:
        started = time.monotonic()
        try:
            return self._connection.cursor().execute(sql)
        except Exception as error:
            said = _server_message(error)
            if said and error.args[0].get("S") != "FATAL":
                # Redshift words its statement_timeout as it does a cancellation by hand.
                late = time.monotonic() - started >= self.config.timeout.total_seconds()
                if late and cause_of(said) == CANCELLED:
                    raise self.out_of_time(sql) from None
                raise refusal(said, sql) from None
            self.close()
            raise TransientError(
                f"The connection to Redshift was lost: {said or error}. Run again."
            ) from None
        except BaseException:
            self._cancel()
            raise
        finally:
            self._last_used = time.monotonic()

    def _cancel(self) -> None:
        """Cancel the running statement.

        The run is being terminated, and Redshift would go on working for a client that has left.
        """
        pid, self._pid = self._pid, None
        if pid:
            with suppress(SyncError), Connector(self.config) as other:
                other.query(f"SELECT pg_cancel_backend({pid})")
        self.close()


def _server_message(error: Exception) -> str | None:
    fields = error.args[0] if error.args else None
    return " ".join(fields[k] for k in "MD" if fields.get(k)) if isinstance(fields, dict) else None


def _connect_error(error: Exception, arguments: dict[str, Any]) -> SyncError:
    if said := _server_message(error):
        return refusal(said)
    for cause in (error, *error.args):
        if isinstance(cause, ClientError | BotoCoreError):
            return aws_error(cause, "Signing in to Redshift with IAM")
    failed = f"Cannot connect to Redshift at {arguments.get('host', 'its IAM endpoint')}:{arguments['port']}: {error}."
    if "SSL" in str(error) or any(isinstance(cause, SSLError) for cause in error.args):
        return SyncError(
            f"{failed} Check warehouse.sslmode, and that the host is the one in the certificate."
        )
    if any(isinstance(cause, OSError) for cause in (error, *error.args)) or "BrokenPipe" in str(error):
        return TransientError(f"{failed} Check the host, the port and the security group.")
    return SyncError(f"{failed} Check the warehouse section and the AWS credentials.")
