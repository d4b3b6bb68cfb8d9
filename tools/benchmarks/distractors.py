"""Hours that match nothing, made from the measuring audio: reversed, or far off in pitch and speed."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from benchmarks import corpus
from seqindex import Index
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.kernels.jit import kernel

_HOUR = 3600 * SAMPLE_RATE
_GOLDEN = (5**0.5 - 1) / 2


def hours(*, reversed_only: bool = False) -> Iterator[Samples]:
    """Yield hours without end. Each pass over the audio is at a speed that is far from the earlier ones.

    A query that is itself far off in pitch can reach the passes that run forwards, as true copies.
    """
    stream = np.concatenate(
        [(corpus.read(each.path) * 2**15).astype(np.int16) for each in corpus.recordings()]
    )
    for turn in count(1, 2) if reversed_only else count():
        spread = 2 * (turn // 2 * _GOLDEN % 1) - 1
        # Forwards, the speed is 0.5 to 0.66 or 1.52 to 2 times the original, beyond the reach of `find`.
        speed = -(2 ** (0.85 * spread)) if turn % 2 else 2 ** (0.4 * spread + np.copysign(0.6, spread))
        starts = np.arange(0, len(stream) - 2 - _HOUR * abs(speed), _HOUR * abs(speed))
        for start in starts if speed > 0 else len(stream) - 2 - starts:
            yield _played(stream, start, speed)


def fill(index: Index, size_hours: int) -> None:
    """Add hours until the index has that many, going on from those that it has been given before."""
    first = len(index.sources(where={"distractor": True}))
    missing = max(size_hours - round(index.info().hours), 0)
    for number, samples in islice(enumerate(hours()), first, first + missing) if missing else ():
        index.add_array(f"distractor {number}", samples, rate=SAMPLE_RATE, metadata={"distractor": True})


@kernel
def _played(stream: NDArray[np.int16], start: float, speed: float) -> Samples:
    samples = np.empty(_HOUR, np.float32)
    for number in range(_HOUR):
        at = start + speed * number
        whole = int(at)
        samples[number] = (stream[whole] + (at - whole) * (stream[whole + 1] - stream[whole])) / 2**15
    return samples
