"""Downloads from a loopback server that has no range support."""

import gzip
import socket
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from pcqa import PcqaError, PointCloud, io
from pcqa.batch.inputs import expand_paths
from pcqa.io import http

TEXT = b"1 2 3\n4 5 6\n"


class ScriptedHandler(BaseHTTPRequestHandler):
    """Sends the server's responses, (status, headers, body), in order, and repeats the last."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        status, headers, body = self.server.responses[min(len(self.server.requests), len(self.server.responses)) - 1]
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=(delays := []).append, time=time.time))
    return delays


@pytest.fixture
def start_server():
    servers = []

    def start_server(*responses):
        servers.append(server := HTTPServer(("127.0.0.1", 0), ScriptedHandler))
        server.responses, server.requests, server.url = responses, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return server

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("headers", [{}, {"Content-Length": None}])
@pytest.mark.parametrize("name", ["a.ply", "a.las"])
def test_large_file_takes_one_request(name, headers, start_server, tmp_path):
    xyz = np.random.default_rng(0).integers(0, 1000, (900_000, 3))
    io.write(tmp_path / name, PointCloud(xyz))
    server = start_server((200, headers, (tmp_path / name).read_bytes()))
    np.testing.assert_array_equal(io.read(f"{server.url}/é {name}?token=a/b").xyz, xyz)
    assert server.requests == [(f"/%C3%A9%20{name}?token=a/b", None)]


@pytest.mark.parametrize("name", ["a.xyz", "a.xyz.gz"])
def test_gzip_content_encoding_is_decoded_once(name, start_server):
    server = start_server((200, {"Content-Encoding": "gzip"}, gzip.compress(TEXT)))
    assert len(io.read(f"{server.url}/{name}")) == 2


@pytest.mark.parametrize(
    ("response", "message", "request_count"),
    [
        ((401, {}, b""), "credentials .HTTP 401", 1),
        ((403, {}, b""), "denied.*HTTP 403", 1),
        ((404, {}, b""), "no such file .HTTP 404", 1),
        ((429, {}, b""), "rate .HTTP 429.*after 4 attempts", 4),
        ((429, {"Retry-After": 3600}, b""), "HTTP 429.*retry in 3600 s", 1),
        ((503, {}, b""), "unavailable .HTTP 503", 4),
        ((302, {"Location": "/a.xyz"}, b""), "redirects form a loop", 5),
        ((200, {"Content-Length": 99}, TEXT), "incomplete", 4),
        ((200, {"Content-Length": None, "Transfer-Encoding": "chunked"}, b"6\r\n1 2 3\n\r\n"), "incomplete", 4),
    ],
)
def test_failure_names_its_cause(response, message, request_count, start_server):
    server = start_server(response)
    with pytest.raises(PcqaError, match=f"^{server.url}/a.xyz: [^/]*{message}"):
        io.read(f"{server.url}/a.xyz")
    assert len(server.requests) == request_count


def test_refused_connection_is_retried_and_named(delays):
    with socket.socket() as reserved:  # bound but not listening
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(PcqaError, match="connection was refused"):
            io.read(f"http://127.0.0.1:{reserved.getsockname()[1]}/a.xyz")
    assert delays == [0.25, 0.5, 1]


def test_transient_failures_are_retried_after_the_requested_delay(start_server, delays):
    server = start_server(
        (429, {"Retry-After": 2}, b""),
        (503, {"Retry-After": formatdate(time.time() + 20, usegmt=True)}, b""),
        (200, {"Content-Length": 99}, TEXT * 3),
        (200, {}, TEXT),
    )
    assert io.read(f"{server.url}/a.xyz").xyz.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert delays == [2, pytest.approx(15, abs=5), 1]


def test_credentials_follow_only_redirects_to_the_same_origin(start_server):
    target = start_server((200, {}, TEXT))
    server = start_server((301, {"Location": "/b"}, b""), (307, {"Location": f"{target.url}/c"}, b""))
    assert len(io.read(server.url.replace("//", "//user:p%40ss@") + "/a.xyz")) == 2
    assert server.requests == [("/a.xyz", "Basic dXNlcjpwQHNz"), ("/b", "Basic dXNlcjpwQHNz")]
    assert target.requests == [("/c", None)]


def test_remote_mesh_requests_files_only_within_its_directory(start_server):
    mesh = b"mtllib ../../a#1.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 .001 0\nf 1 2 3\n"
    server = start_server((200, {}, mesh), (200, {}, b"newmtl m\nKd 1 0 0"))
    assert (io.read(f"{server.url}/set/a.obj?key=a/b").rgb == [255, 0, 0]).all()
    assert [path for path, _ in server.requests] == ["/set/a.obj?key=a/b", "/set/a%231.mtl"]


def test_query_is_not_expanded_as_a_pattern(start_server):
    server = start_server((200, {}, TEXT))
    urls = [f"{server.url}/a.xyz?key=a*", f"{server.url}/a.xyz?key=a/"]
    assert (expand_paths(urls), server.requests) == (urls, [])


def test_secrets_stay_out_of_the_cache(start_server, run, tmp_path, monkeypatch):
    monkeypatch.setenv("PCQA_CACHE", str(tmp_path))
    server = start_server((200, {}, TEXT))
    url = server.url.replace("//", "//user:SECRET@") + "/a.xyz?token=SECRET"
    completed = run("score", url, "-r", url, "-m", "d1-mse")
    assert completed.returncode == 0, completed.stderr
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and not any(b"SECRET" in bytes(path) + path.read_bytes() for path in files)
