"""Radio stations on the loopback interface: a small web server, and a real Icecast with its source."""

import base64
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from media import encoded
from sounds import RATE

ICECAST_SETTINGS = """<icecast>
  <hostname>localhost</hostname>
  <listen-socket><bind-address>127.0.0.1</bind-address><port>{port}</port></listen-socket>
  <limits><burst-size>1000000</burst-size><queue-size>4000000</queue-size></limits>
  <authentication><source-password>secret</source-password></authentication>
  <paths><logdir>{folder}</logdir><webroot>{folder}</webroot><adminroot>{folder}</adminroot></paths>
  <logging><accesslog>-</accesslog><errorlog>-</errorlog></logging>
  <security><chroot>0</chroot>{owner}</security>
</icecast>"""
OWNER = "<changeowner><user>nobody</user><group>nogroup</group></changeowner>"
"""Icecast refuses to run as root."""


def broadcast(samples, format="mp3", codec="libmp3lame", **options):
    return encoded(
        len(samples) / RATE, format, codec, rate=RATE, layout="mono", sound=lambda *_: samples, **options
    )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        answer = self.server.routes.get(self.path, 404)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        if isinstance(answer, int):
            self.send_error(answer)
        elif callable(answer):
            with suppress(ConnectionError):
                answer(self)
        else:
            body = answer.encode() if isinstance(answer, str) else answer
            if wanted := self.headers["Range"]:
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                body = body[first : last + 1]
            self.answer(206 if wanted else 200, body, {"Content-Length": len(body)})

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def web_server():
    """Each of its `routes` is a body, a status, a function of the handler, or a list of those in turn."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.routes, server.requests, server.closing = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def endless(body, *, then_stalls=False):
    """Answer with no length, as Icecast does, and then close the connection or leave it idle."""

    def answer(handler):
        handler.answer(200, body)
        if then_stalls:
            handler.server.closing.wait()

    return answer


@contextmanager
def reserved_port():
    """Yield a port that Icecast can bind, but that is not handed to any other program meanwhile."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def icecast(folder, port):
    """Run Icecast. Its burst is large enough for a listener to get all that a source has sent."""
    if not (program := shutil.which("icecast2") or shutil.which("icecast")):
        pytest.skip("Icecast is not installed")
    settings = folder / "icecast.xml"
    owner = "" if os.geteuid() else OWNER
    settings.write_text(ICECAST_SETTINGS.format(port=port, folder=folder, owner=owner))
    with subprocess.Popen([program, "-c", settings], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


@contextmanager
def icecast_source(port, mount, content_type):
    """Yield a socket on which to send a mount's sound."""
    password = base64.b64encode(b"source:secret").decode()
    head = f"PUT {mount} HTTP/1.0\r\nAuthorization: Basic {password}\r\nContent-Type: {content_type}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port)) as source:
        source.sendall(head.encode())
        assert b" 200 " in source.recv(1000)
        yield source
