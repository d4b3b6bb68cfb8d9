"""`seqindex serve`."""

from functools import partial
from typing import Annotated

from typer import Option

from seqindex import UsageError
from seqindex.base.extras import import_extra
from seqindex_tools.cli import options
from seqindex_tools.cli.terminal import say
from seqindex_tools.server.limits import Limits

_MAX_DEFAULT_WORKERS = 8


def serve(
    path: options.IndexPath,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="SEQINDEX_TOKEN", metavar="TEXT", help="What every request must bear.")
    ] = None,
    writable: Annotated[bool, Option("--writable", help="Let requests add and remove sources.")] = False,
    workers: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help=f"Searches at once. Default: the cores, up to {_MAX_DEFAULT_WORKERS}."
        ),
    ] = None,
    queue: Annotated[int, Option(min=0, metavar="N", help="Requests that may wait.")] = Limits.queue,
    streams: Annotated[int, Option(min=0, metavar="N", help="Streams monitored at once.")] = Limits.streams,
    max_upload: Annotated[float, Option(min=0.001, max=1e5, metavar="MB", help="The largest upload.")] = (
        Limits.upload_bytes / 1e6
    ),
    timeout: Annotated[
        float, Option(min=0.001, max=1e6, metavar="SECONDS", help="For each of upload, wait and search.")
    ] = Limits.seconds,
    also: options.Also = None,
    cluster: options.Cluster = None,
) -> None:
    """Answer searches over HTTP."""
    if writable and also:
        raise UsageError("--writable needs one index to add to, and --also joins several; choose one")
    for module in ("fastapi", "uvicorn"):
        import_extra(module, extra="serve")
    from seqindex.base.threads import cores
    from seqindex_tools.server import running

    limits = Limits(
        workers=workers or min(cores(), _MAX_DEFAULT_WORKERS),
        queue=queue,
        streams=streams,
        upload_bytes=round(max_upload * 1e6),
        seconds=timeout,
    )
    running.serve(
        partial(options.open_index, path, also, cluster),
        limits,
        host=host,
        port=port,
        token=token,
        writable=writable,
        on_ready=lambda url: say(f"Serving {path} at {url}"),
    )
