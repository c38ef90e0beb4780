"""The server that Redshift clients connect to. Statements are rewritten; results pass through."""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from sync_assets.local.redshift import wire
from sync_assets.local.redshift.actions import Copy, Steps
from sync_assets.local.redshift.backend import Backend, Failed, cancel
from sync_assets.local.redshift.copy import Loader
from sync_assets.local.redshift.dialect import translate

SERVER_VERSION = b"8.0.2"
PASSED_PARAMETERS = (b"user", b"database", b"application_name")
SESSION_SETTINGS = {
    b"client_encoding": b"UTF8",
    b"default_transaction_isolation": b"repeatable read",
    b"standard_conforming_strings": b"off",
    b"escape_string_warning": b"off",
}
# PostgreSQL's error codes, and the fields that Redshift sends in their place.
ERRORS = {
    b"28P01": {b"C": b"28000"},
    b"40001": {b"C": b"XX000", b"M": b"1023", b"D": b"Serializable isolation violation on table"},
    b"57014": {b"M": b"Query (1) canceled on user's request"},
}
_NEEDS_NO_ANSWER = (b"\0\0\0\0", b"\0\0\0\x0c")


class _Session:
    def __init__(self, client: wire.Peer, backend: Backend) -> None:
        self._client = client
        self._backend = backend
        self._statements: dict[bytes, Steps | Copy | None] = {}
        self._portals: dict[bytes, Steps | Copy | None] = {}

    def log_in(self, parameters: dict[bytes, bytes]) -> None:
        passed = {name: value for name, value in parameters.items() if name in PASSED_PARAMETERS}
        self._backend.socket.sendall(wire.startup(passed | SESSION_SETTINGS))
        for kind, body in self._backend.replies():
            if kind == b"S" and body.startswith(b"server_version\0"):
                # The driver decides by this which statements have a row count.
                body = b"server_version\0" + SERVER_VERSION + b"\0"
            self._answer(kind, body)
            if kind == b"R" and body[:4] not in _NEEDS_NO_ANSWER:
                self._client.flush()
                self._backend.queue(*self._client.receive())
                self._backend.flush()
        self._ready()

    def serve(self) -> None:
        while True:
            kind, body = self._client.receive()
            match kind:
                case b"X":
                    return
                case b"Q":
                    self._query(body[:-1])
                case b"P":
                    self._parse(body)
                case b"B":
                    portal, statement, _ = body.split(b"\0", 2)
                    self._portals[portal] = self._statements.get(statement)
                    self._backend.queue(kind, body)
                case b"E" if action := self._portals.get(body.partition(b"\0")[0]):
                    if self._sync():
                        self._perform(action)
                case b"S":
                    self._sync()
                    self._ready()
                case _:
                    self._backend.queue(kind, body)

    def _query(self, sql: bytes) -> None:
        action = translate(sql.decode())
        if isinstance(action, str):
            self._backend.queue(b"Q", action.encode() + b"\0")
            self._relay()
        else:
            self._perform(action)
        self._ready()

    def _parse(self, body: bytes) -> None:
        name, sql, parameter_types = body.split(b"\0", 2)
        action = translate(sql.decode())
        # An empty statement holds the place of one that the proxy performs itself.
        text, self._statements[name] = (action, None) if isinstance(action, str) else ("", action)
        self._backend.queue(b"P", b"\0".join((name, text.encode(), parameter_types)))

    def _perform(self, action: Steps | Copy) -> None:
        try:
            self._answer(b"C", self._backend.perform(action))
        except Failed as failure:
            self._answer(b"E", failure.body)

    def _sync(self) -> bool:
        self._backend.queue(b"S")
        return self._relay()

    def _relay(self) -> bool:
        succeeded = True
        for kind, body in self._backend.replies():
            succeeded &= kind != b"E"
            self._answer(kind, body)
        return succeeded

    def _answer(self, kind: bytes, body: bytes) -> None:
        if kind == b"E":
            fields = wire.error_fields(body)
            if b"standin_" in fields.get(b"W", b""):
                fields = {code: fields[code] for code in (b"S", b"C", b"M")}
            body = wire.error_body(fields | ERRORS.get(fields[b"C"], {}))
        self._client.queue(kind, body)

    def _ready(self) -> None:
        self._client.queue(b"Z", self._backend.status)
        self._client.flush()


def _attend(client: wire.Peer, postgres_port: int, loader: Loader) -> None:
    _, first = client.receive(kind_size=0)
    while first in wire.ENCRYPTION_REQUESTS:
        client.socket.sendall(b"N")
        _, first = client.receive(kind_size=0)
    if first.startswith(wire.CANCEL_REQUEST):
        cancel(postgres_port, first[4:])
        return
    with closing(Backend(postgres_port, client, loader)) as backend:
        session = _Session(client, backend)
        try:
            session.log_in(wire.startup_parameters(first))
            session.serve()
        finally:
            # A fatal error is PostgreSQL's last message.
            client.flush()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256


@contextmanager
def serve_redshift(postgres_port: int, loader: Loader) -> Iterator[int]:
    """Serve from this process, and give the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(EOFError, ConnectionError):
                _attend(wire.Peer(self.request), postgres_port, loader)

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
