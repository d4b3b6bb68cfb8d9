"""Starting and stopping the server."""

import socket
from collections.abc import Callable

import uvicorn

from seqindex import UsageError
from seqindex_tools.server import jobs
from seqindex_tools.server.app import create_app
from seqindex_tools.server.guard import is_loopback
from seqindex_tools.server.limits import Limits
from seqindex_tools.server.pool import Opener
from seqindex_tools.server.service import Service


def serve(
    opener: Opener,
    limits: Limits,
    *,
    host: str,
    port: int,
    token: str | None,
    writable: bool,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until SIGTERM or Ctrl-C. `on_ready` is given the URL once the workers have opened the index."""
    if not token and not is_loopback(host):
        raise UsageError(f"other machines could reach {host}, so it needs a token: set SEQINDEX_TOKEN")
    service = Service(opener, limits)
    config = uvicorn.Config(
        create_app(service, token=token, writable=writable),
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=round(3 * limits.seconds) + 1,  # An upload, a wait and a search.
    )

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            try:
                await service.searches.start(jobs.warm_up)
                await super().startup(sockets)
            except BaseException:
                service.close()
                raise
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            service.stopping.set_result(None)
            await super().shutdown(sockets)
            service.close()

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=config.backlog) as listener:
        Server(config).run([listener])
