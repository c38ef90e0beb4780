"""TLS and IAM through the real connector, with a TLS front and AWS's credential calls on loopback."""

import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from sync_assets.errors import SyncError, TransientError


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def tls_port(stack, tmp_path, monkeypatch, program):
    """The stand-in behind a trusted certificate for `localhost`."""
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(
        [program("openssl"), *make.split(), "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Front(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(8)
            self.request.sendall(b"S")
            behind = socket.create_connection((stack["REDSHIFT_HOST"], int(stack["REDSHIFT_PORT"])))
            with suppress(OSError), behind, context.wrap_socket(self.request, server_side=True) as client:
                other = {client: behind, behind: client}
                while data := (side := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[side].sendall(data)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Front)
    server.daemon_threads = True
    with serving(server) as port:
        yield port


@pytest.fixture
def aws_calls(stack, tls_port, monkeypatch):
    """The calls made to an AWS endpoint that hands out the stand-in's address and login."""
    calls, user, password = [], stack["REDSHIFT_USER"], stack["REDSHIFT_PASSWORD"]
    login = f"<DbUser>{user}</DbUser><DbPassword>{password}</DbPassword><Expiration>2999-01-01T00:00:00Z</Expiration>"
    endpoint = f"<Endpoint><Address>localhost</Address><Port>{tls_port}</Port></Endpoint>"
    answers = {
        "DescribeClusters": f"<Clusters><Cluster>{endpoint}</Cluster></Clusters>",
        "GetClusterCredentials": login,
        "GetClusterCredentialsWithIAM": login,
        "GetWorkgroup": {"workgroup": {"endpoint": {"address": "localhost", "port": tls_port}}},
        "GetCredentials": {"dbUser": user, "dbPassword": password, "expiration": 32_000_000_000},
    }

    class Aws(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            calls.append(call := self.headers.get("X-Amz-Target", "").rpartition(".")[2] or form["Action"][0])
            if form.get("DbUser") == ["forbidden"]:
                self.send_response(403)
                self.end_headers()
                self.wfile.write(b"<R><Error><Code>AccessDenied</Code><Message>No.</Message></Error></R>")
                return
            answer = answers.get(call, "")
            body = (
                json.dumps(answer)
                if isinstance(answer, dict)
                else f"<R><{call}Result>{answer}</{call}Result></R>"
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

    with serving(HTTPServer(("127.0.0.1", 0), Aws)) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        yield calls


def sign_in(world, **settings):
    world.document["warehouse"] = {"database": "${REDSHIFT_DATABASE}", "iam_role": "default", **settings}
    world.configure()
    world.put(1, "a", 1)
    world.sync(10)
    return world.items()


def test_a_password_goes_over_verified_tls_by_default(world, tls_port):
    login = {"port": tls_port, "user": "${REDSHIFT_USER}", "password": "${REDSHIFT_PASSWORD}"}
    assert sign_in(world, host="localhost", **login) == {1: "a"}

    with pytest.raises(SyncError, match="the host is the one in the certificate") as raised:
        sign_in(world, host="127.0.0.1", **login)
    assert not isinstance(raised.value, TransientError)


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"cluster_identifier": "one", "user": "sync"}, ["DescribeClusters", "GetClusterCredentials"]),
        ({"cluster_identifier": "two"}, ["DescribeClusters", "GetClusterCredentialsWithIAM"]),
        ({"workgroup": "three"}, ["GetWorkgroup", "GetCredentials"]),
    ],
)
def test_iam_finds_the_endpoint_and_gets_a_login(world, aws_calls, settings, calls):
    assert sign_in(world, **settings) == {1: "a"}
    assert sorted(aws_calls) == sorted(calls)


def test_a_login_that_iam_refuses_names_the_call_and_the_policy(world, aws_calls):
    with pytest.raises(SyncError, match="GetClusterCredentials .* Allow that action in the IAM policy"):
        sign_in(world, cluster_identifier="four", user="forbidden")
