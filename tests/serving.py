"""A real `seqindex serve` on a free port of loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")


@contextmanager
def serving(*arguments, token=None):
    """Yields a client that bears the token. Its `server` is the process, which must log no traceback."""
    command = [sys.executable, "-m", "seqindex_tools.cli", "serve", *map(str, arguments), "--port", "0"]
    environment = os.environ | {"SEQINDEX_TOKEN": token or ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            line = server.stderr.readline()
            assert line.startswith("Serving "), line
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            with httpx.Client(
                base_url=line.split()[-1], headers=headers, timeout=300, trust_env=False
            ) as client:
                client.server = server
                yield client
        finally:
            server.terminate()
            log = server.communicate()[1]
            print(log, file=sys.stderr)
    assert "Traceback" not in log
