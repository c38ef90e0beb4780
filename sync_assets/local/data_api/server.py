"""The Data API's JSON protocol over HTTP."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sync_assets.local.data_api.service import Conditions, Rejected, Service


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serve_data_api(redshift_url: str, workgroup: str, conditions: Conditions | None = None) -> Iterator[str]:
    """Serve from this process, and give the endpoint's URL. The workgroup's name is also a cluster's."""
    service = Service(redshift_url, workgroup, conditions or Conditions())

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            operation = self.headers.get("X-Amz-Target", "").removeprefix("RedshiftData.")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            # There is no IAM here, so an access key stands for the role of the same name.
            caller = self.headers.get("Authorization", "").partition("Credential=")[2].partition("/")[0]
            try:
                status, answer = 200, service.answer(operation, json.loads(body), caller)
            except Rejected as rejection:
                status, answer = rejection.status, {"__type": rejection.kind, "Message": str(rejection)}
            except (KeyError, ValueError) as error:
                status, answer = 400, {"__type": "ValidationException", "Message": f"Bad request: {error}"}
            body = json.dumps({name: value for name, value in answer.items() if value is not None}).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/x-amz-json-1.1")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
