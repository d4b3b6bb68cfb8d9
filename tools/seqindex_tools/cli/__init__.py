"""The `seqindex` command. Commands import what is slow to load only when they run."""

import gc
import io
import sys
from collections.abc import Callable, Sequence

import typer

from seqindex import SeqindexError, UsageError
from seqindex_tools.cli import demo, evaluating, indexing, listing, monitoring, repeats, searching, serving
from seqindex_tools.cli.terminal import complain, show_library_log

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "add": indexing.add,
    "find": searching.find,
    "similar": searching.similar,
    "monitor": monitoring.monitor,
    "repeats": repeats.repeats,
    "serve": serving.serve,
    "list": listing.list_sources,
    "info": listing.info,
    "remove": indexing.remove,
    "check": indexing.check,
    "upgrade": indexing.upgrade,
    "compact": indexing.compact,
    "backup": indexing.backup,
    "restore": indexing.restore,
    "fit": indexing.fit,
    "merge": indexing.merge,
    "forget": indexing.forget,
    "evaluate": evaluating.evaluate,
    "rerankers": listing.rerankers,
    "features": listing.features,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 when some input failed, 2 for wrong usage."""
    if arguments is not None:
        return _run(arguments)
    # Combing through numba's and NumPy's objects, on loading and at exit, took a quarter of a short run.
    gc.set_threshold(10_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = _run(sys.argv[1:])
    if not status:  # A traceback can hold a resampler in a cycle, which soxr would report as a leak.
        gc.freeze()
    return status


def _run(arguments: Sequence[str]) -> int:
    # Plain help, because loading rich to draw it would double the time that it takes.
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_start)
    for name, command in COMMANDS.items():
        app.command(name)(command)
    try:
        with show_library_log() as log:
            return app(arguments, prog_name="seqindex", standalone_mode=False) or int(bool(log.errors))
    except typer.TyperException as error:
        complain(" ".join(error.format_message().split()))
        return error.exit_code
    except SeqindexError as error:
        complain(error)
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1


def _start(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
) -> None:
    """Search audio, and any other multidimensional sequence, by example."""
    if version:
        from importlib import metadata

        print("seqindex", metadata.version("seqindex"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(2)
