"""The statements of one request: running them, and describing their progress and results."""

import base64
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import pq
from psycopg.pq.abc import PGconn, PGresult

from sync_assets.local.data_api.sessions import Failed, Session, execute

Json = dict[str, Any]

LARGEST_ROW = 64 * 1024

_FIELDS: dict[str, tuple[str, Callable[[str], object]]] = {
    "bool": ("booleanValue", lambda text: text == "t"),
    "varbyte": ("stringValue", lambda text: base64.b64encode(bytes.fromhex(text[2:])).decode()),
    **dict.fromkeys(("int2", "int4", "int8", "oid"), ("longValue", int)),
    **dict.fromkeys(("float4", "float8"), ("doubleValue", float)),
}
_TYPE_NAMES = {"bytea": "varbyte", "jsonb": "super"}


@dataclass
class Statement:
    id: str
    sql: str
    status: str = "SUBMITTED"
    error: str | None = None
    row_count: int = -1
    columns: list[Json] | None = None
    records: list[list[Json]] = field(default_factory=list)

    def run(self, connection: PGconn) -> None:
        self.status = "STARTED"
        try:
            result = execute(connection, self.sql)
            if result.status == pq.ExecStatus.TUPLES_OK:
                self.columns, self.records = _read(result)
        except Failed as failure:
            self.status, self.error = "FAILED", str(failure)
            raise
        self.status, self.row_count = "FINISHED", result.command_tuples or 0

    def describe(self) -> Json:
        return {
            "Id": self.id,
            "QueryString": self.sql,
            "Status": self.status,
            "Error": self.error,
            "ResultRows": self.row_count,
            "HasResultSet": self.columns is not None,
        }


class Call:
    """One ExecuteStatement or BatchExecuteStatement."""

    def __init__(self, request: Json, session: Session) -> None:
        self.id = str(uuid.uuid4())
        self.request = request
        self.is_batch = "Sqls" in request
        self.statements = (
            [Statement(f"{self.id}:{number}", sql) for number, sql in enumerate(request["Sqls"], 1)]
            if self.is_batch
            else [Statement(self.id, request["Sql"])]
        )
        self.done = threading.Event()
        self.status = "SUBMITTED"
        self._error: str | None = None
        self._created = self._updated = time.time()
        self._cancelled = False
        self._session = session
        self._pid: int | None = None

    def run(self) -> None:
        status = "FAILED"
        try:
            connection = self._session.connection()
            self._pid, self.status = connection.info.backend_pid, "STARTED"
            try:
                self._run_statements(connection.pgconn)
            except Failed:
                # The transaction's locks must be gone by the time that the client hears of its end.
                # One that the client began itself is the client's to end.
                if self.is_batch:
                    with suppress(Failed):
                        execute(connection.pgconn, "rollback")
                raise
            status = "FINISHED"
        except (Failed, psycopg.OperationalError) as failure:
            if self._cancelled:
                status = "ABORTED"
            else:
                self._error = str(failure)
        finally:
            for statement in self.statements:
                if statement.status == "SUBMITTED" or (statement.error and self._cancelled):
                    statement.status = "ABORTED"
            self._session.release()
            self.status, self._updated = status, time.time()
            self.done.set()

    def _run_statements(self, connection: PGconn) -> None:
        atomic = self.is_batch and self.request.get("ExecutionMode") != "AUTO_COMMIT"
        if atomic:
            execute(connection, "begin")
        for number, statement in enumerate(self.statements, 1):
            if self._cancelled:
                raise Failed
            try:
                statement.run(connection)
            except Failed as failure:
                raise Failed(f"Query #{number} failed with {failure}" if self.is_batch else failure) from None
        if atomic:
            execute(connection, "commit")

    def cancel(self) -> None:
        self._cancelled = True
        # A request that arrives just before its statement starts is lost, so it is repeated.
        while not self.done.is_set():
            if self._pid:
                with self._session.connect() as connection:
                    execute(connection.pgconn, f"select pg_cancel_backend({self._pid})")
            self.done.wait(0.05)

    def describe(self) -> Json:
        # The status is read first: once it is final, so is everything else.
        description: Json = {"Status": self.status, "Error": self._error, "Id": self.id}
        parts = [statement.describe() for statement in self.statements]
        description |= {
            name: self.request.get(name) for name in ("Database", "WorkgroupName", "ClusterIdentifier")
        }
        description |= {
            "SessionId": self._session.id if self._session.keep_alive else None,
            "CreatedAt": self._created,
            "UpdatedAt": self._updated,
            "Duration": int((self._updated - self._created) * 1e9),
            "HasResultSet": any(part["HasResultSet"] for part in parts),
        }
        return ({"SubStatements": parts, "ResultRows": -1} if self.is_batch else parts[0]) | description


def _read(result: PGresult) -> tuple[list[Json], list[list[Json]]]:
    columns = []
    for place in range(result.nfields):
        known = psycopg.postgres.types.get(result.ftype(place))
        type_name = _TYPE_NAMES.get(known.name, known.name) if known else "varchar"
        name = (result.fname(place) or b"").decode()
        columns.append({"name": name, "label": name, "typeName": type_name})
    kinds = [_FIELDS.get(column["typeName"], ("stringValue", str)) for column in columns]
    records: list[list[dict[str, object]]] = []
    for row in range(result.ntuples):
        values = [result.get_value(row, place) for place in range(result.nfields)]
        if sum(map(len, filter(None, values))) > LARGEST_ROW:
            raise Failed("ERROR: Packet for query is too large: a row exceeds 64 KB")
        records.append(
            [
                {"isNull": True} if value is None else {kind: convert(value.decode())}
                for value, (kind, convert) in zip(values, kinds, strict=True)
            ]
        )
    return columns, records
