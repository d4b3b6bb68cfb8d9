"""`seqindex demo`."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from seqindex import UsageError
from seqindex.base.text import clock
from seqindex_tools.cli import indexing, searching
from seqindex_tools.cli.options import Report
from seqindex_tools.cli.terminal import say


def demo(
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the audio and the index in this new folder.")
    ] = None,
    report: Report = None,
) -> None:
    """Find a distorted jingle in a synthetic broadcast."""
    from seqindex import audio
    from seqindex_tools import synthesis

    if keep and keep.exists():
        raise UsageError(f"--keep is {keep}, which exists; expected a new folder")
    if keep:
        keep.mkdir(parents=True)
    report = report and report.absolute()
    with TemporaryDirectory(prefix="seqindex-") as scratch, chdir(keep or scratch):
        audio.save("broadcast.wav", synthesis.broadcast())
        audio.save("jingle.wav", synthesis.distorted_jingle())
        say(f"broadcast.wav is synthetic music, with a jingle at {', '.join(map(clock, synthesis.AIRINGS))}.")
        say(f"jingle.wav is that jingle {synthesis.SPEED - 1:.0%} faster, muffled, and with noise.")
        say("")
        say("$ seqindex add demo.idx broadcast.wav")
        indexing.add(Path("demo.idx"), ["broadcast.wav"])
        say("")
        say("$ seqindex find demo.idx jingle.wav")
        searching.find(Path("demo.idx"), ["jingle.wav"], report=report)
