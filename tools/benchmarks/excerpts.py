"""The data of benchmark A: an archive, and distorted excerpts of recordings in it and left out of it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Recording
from benchmarks.distortions import distortions, unclipped
from seqindex.base.types import Samples


@dataclass(frozen=True)
class Excerpt:
    path: Path
    distortion: str
    source: Path
    indexed: bool
    start: float
    speed: float

    def original(self) -> Samples:
        """Return the excerpt as it was before the damage."""
        return corpus.read(self.source, self.start, corpus.seconds_of(self.path) * self.speed)

    def source_time(self, query_time: float) -> float:
        """Return where a moment of the excerpt falls in its source."""
        return self.start + self.speed * query_time


@dataclass(frozen=True)
class Excerpts:
    archive: list[Path]
    left_out: list[Path]
    queries: list[Excerpt]


def build(
    seed: int = 0,
    *,
    recordings: Sequence[Recording] | None = None,
    name: str = "a",
    present: int = 60,
    absent: int = 15,
) -> Excerpts:
    """Draw `present` and `absent` excerpts for each distortion. Other `recordings` need their own `name`."""
    generator = np.random.default_rng(seed)
    archive, left_out = corpus.leave_out(recordings or corpus.recordings(), generator)

    def draw(folder: Path) -> None:
        talk = np.concatenate([corpus.read(r.path) for r in left_out if r.is_speech])
        drawn: list[Excerpt] = []
        for distortion in distortions(talk):
            for indexed in [True] * present + [False] * absent:
                choices = archive if indexed else left_out
                source = choices[generator.integers(len(choices))].path
                start = corpus.audible_start(source, distortion.seconds, generator)
                samples = distortion.apply(corpus.read(source, start, distortion.seconds), generator)
                path = folder / f"{len(drawn):05}.wav"
                corpus.write(path, unclipped(samples))
                drawn.append(Excerpt(path, distortion.name, source, indexed, start, distortion.speed))
        corpus.write_rows(folder / "truth.jsonl", [asdict(excerpt) for excerpt in drawn])

    queries = read_excerpts(corpus.cached(f"{name}-{seed}-{present}-{absent}", draw))
    return Excerpts([r.path for r in archive], [r.path for r in left_out], queries)


def read_excerpts(folder: Path) -> list[Excerpt]:
    rows = corpus.read_rows(folder / "truth.jsonl")
    return [Excerpt(path=Path(row.pop("path")), source=Path(row.pop("source")), **row) for row in rows]
