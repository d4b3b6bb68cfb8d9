"""Many live feeds against many clips: how soon each airing is reported, and whether memory stays flat.

Another process serves one programme as endless MP3 on the loopback interface, as Icecast does, and each feed
starts at its own offset in it. `live` sends it in real time. `week` sends it as fast as it is taken, and
closes each connection after one pass, so that reconnecting is part of the week.
"""

import argparse
import multiprocessing
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil

import seqindex
from benchmarks import corpus, distractors
from benchmarks.tables import print_table
from seqindex import Airing
from seqindex.base.types import SAMPLE_RATE

_ADVERTS, _ADVERT_SECONDS, _SLOT_SECONDS = 30, 20, 40
_PROGRAMME_SECONDS = _ADVERTS * _SLOT_SECONDS
_BYTES_PER_SECOND = 128_000 // 8
_CODEC_DELAY_SECONDS = 1105 / 48_000
_SEND_SECONDS = 0.12  # Five MP3 frames.
_TARGET_SECONDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["live", "week"])
    parser.add_argument("--clips", type=int, default=10_000)
    parser.add_argument("--feeds", type=int, help="100 for live, and 2 for week")
    parser.add_argument("--hours", type=float, help="of each feed: 0.1 for live, and 168 for week")
    arguments = parser.parse_args()
    folder = corpus.cached("feeds", _make_programme)
    with corpus.scratch_index() as index:
        _add_clips(index, folder, arguments.clips)
        list(index.monitor(iter([corpus.read(folder / "00.wav")]), rate=SAMPLE_RATE))
        if arguments.job == "live":
            _live(index, folder / "programme.mp3", arguments.feeds or 100, 3600 * (arguments.hours or 0.1))
        else:
            _week(index, folder / "programme.mp3", arguments.feeds or 2, 3600 * (arguments.hours or 168))


def _make_programme(folder: Path) -> None:
    """Each slot is speech and then an advert, which is music."""
    generator, everything = np.random.default_rng(0), corpus.recordings()
    parts = []
    for is_speech, seconds in ((True, _SLOT_SECONDS - _ADVERT_SECONDS), (False, _ADVERT_SECONDS)):
        paths = [each.path for each in everything if each.is_speech == is_speech and each.seconds > 60]
        chosen = [paths[number] for number in generator.permutation(len(paths))[:_ADVERTS]]
        parts.append(
            [corpus.read(path, corpus.audible_start(path, seconds, generator), seconds) for path in chosen]
        )
    talk, adverts = parts
    for number, advert in enumerate(adverts):
        corpus.write(folder / f"{number:02}.wav", advert)
    slots = [part for number, advert in enumerate(adverts) for part in (talk[number % len(talk)], advert)]
    corpus.write(folder / "programme.wav", np.concatenate(slots))
    coding = ["-ar", "48000", "-ac", "2", "-b:a", "128k", "-write_xing", "0", "-id3v2_version", "0"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "programme.wav", *coding, "programme.mp3"], cwd=folder, check=True
    )


def _add_clips(index: seqindex.Index, adverts: Path, count: int) -> None:
    """The other clips are cut from the distractors."""
    sounds = {f"advert {number}": corpus.read(adverts / f"{number:02}.wav") for number in range(_ADVERTS)}
    index.add_arrays(sounds, rate=SAMPLE_RATE)
    hours = distractors.hours()
    while (added := index.info().sources) < count:
        clips = next(hours).reshape(-1, _ADVERT_SECONDS * SAMPLE_RATE)[: count - added]
        index.add_arrays({f"other {n}": clip for n, clip in enumerate(clips, added)}, rate=SAMPLE_RATE)
    index.compact()


@dataclass(frozen=True)
class _Station:
    """At the Unix time `began`, feed number n was `offset(n)` seconds into the programme."""

    url: str
    began: float
    feeds: int

    @property
    def addresses(self) -> dict[str, str]:
        return {str(feed): f"{self.url}/{self.offset(feed)}" for feed in range(self.feeds)}

    def offset(self, feed: int) -> float:
        return feed * 0.618034 % 1 * _PROGRAMME_SECONDS

    def ends(self, first: float, last: float) -> dict[tuple[str, str], float]:
        """Return when each advert that lay wholly between two Unix times ended, by feed and clip."""
        ends = {}
        for feed in range(self.feeds):
            for advert in range(_ADVERTS):
                end = self.began + (advert + 1) * _SLOT_SECONDS - self.offset(feed) + _CODEC_DELAY_SECONDS
                end = first + (end - first) % _PROGRAMME_SECONDS
                if first + _ADVERT_SECONDS < end < last:
                    ends[str(feed), f"advert {advert}"] = end
        return ends


@contextmanager
def _station(programme: Path, feeds: int, *, paced: bool) -> Iterator[_Station]:
    context, began = multiprocessing.get_context("spawn"), time.time()
    ports: multiprocessing.SimpleQueue[int] = context.SimpleQueue()
    server = context.Process(target=_serve, args=(programme, began if paced else None, ports), daemon=True)
    server.start()
    try:
        yield _Station(f"http://127.0.0.1:{ports.get()}", began, feeds)
    finally:
        server.kill()


def _serve(programme: Path, began: float | None, ports: "multiprocessing.SimpleQueue[int]") -> None:
    data = programme.read_bytes()[: _PROGRAMME_SECONDS * _BYTES_PER_SECOND]
    step = round(_SEND_SECONDS * _BYTES_PER_SECOND)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            with suppress(ConnectionError):
                if began is None:
                    self.wfile.write(data)
                    return
                zero = began - float(self.path[1:])
                sent = int((time.time() - zero) / _SEND_SECONDS)
                while True:  # Sound leaves once its last sample has been broadcast.
                    time.sleep(max(zero + (sent + 1) * _SEND_SECONDS - time.time(), 0))
                    self.wfile.write(data[(first := sent * step % len(data)) : first + step])
                    sent += 1

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 1024
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        ports.put(server.server_port)
        server.serve_forever()


def _live(index: seqindex.Searchable, programme: Path, feeds: int, seconds: float) -> None:
    """An airing is timed from its last sample's broadcast until the caller has its row."""
    seconds = min(seconds, _PROGRAMME_SECONDS - _SLOT_SECONDS)
    with _station(programme, feeds, paced=True) as station, index.follow(station.addresses) as watch:
        first, cpu = time.time(), time.process_time()
        threading.Timer(seconds, watch.stop).start()
        results = [(time.time(), result, _megabytes()) for result in watch]
        cores = (time.process_time() - cpu) / (time.time() - first)
    truth = station.ends(first + 2, first + seconds - 2 * _TARGET_SECONDS)
    heard = [
        (received - end, abs(each.time.timestamp() - end + _ADVERT_SECONDS - each.start), each.complete)
        for received, each, _ in results
        if isinstance(each, Airing) and each.time and (end := truth.get((str(each.stream), each.source)))
    ]
    delays, errors, complete = np.array(heard).T
    row = {
        "Airings": f"{len(truth)}",
        "Their rows": f"{len(delays)}",
        "Complete": f"{complete.sum():.0f}",
        f"Within {_TARGET_SECONDS} s": f"{(delays <= _TARGET_SECONDS).sum()}",
        "Median delay": f"{np.median(delays):.1f} s",
        "Longest": f"{delays.max():.1f} s",
        "Largest error of time": f"{errors.max():.2f} s",
        "Outages": f"{sum(getattr(each, 'kind', None) == 'outage' for _, each, _ in results) // 2}",
        "Cores used": f"{cores:.2f}",
        "Memory": f"{max(memory for _, _, memory in results):,.0f} MB",
    }
    print_table(f"{index.info().sources:,} clips", {f"{feeds} feeds, {seconds:.0f} s": row})


def _week(index: seqindex.Searchable, programme: Path, feeds: int, seconds: float) -> None:
    """Report the peak memory in each seventh of the sound, which for a week is a day."""
    positions, rows, memory = dict.fromkeys(map(str, range(feeds)), 0.0), [0] * 7, [0.0] * 7
    with _station(programme, feeds, paced=False) as station, index.follow(station.addresses) as watch:
        for airing in watch:
            if isinstance(airing, Airing):
                positions[str(airing.stream)] = airing.query_end
                if (day := int(7 * sum(positions.values()) / feeds / seconds)) >= 7:
                    break
                rows[day] += 1
                memory[day] = max(memory[day], _megabytes())
    table = {
        "Rows": {f"{day + 1}/7": f"{count:,}" for day, count in enumerate(rows)},
        "Memory, MB": {f"{day + 1}/7": f"{size:,.0f}" for day, size in enumerate(memory)},
    }
    print_table(f"{index.info().sources:,} clips, {feeds} feeds of {seconds / 3600:g} hours", table)


def _megabytes() -> float:
    return float(psutil.Process().memory_info().rss / 1e6)


if __name__ == "__main__":
    main()
