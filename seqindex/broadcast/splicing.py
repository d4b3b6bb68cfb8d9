"""Joining sound across a seam: filling a gap, and finding what the second part repeats of the first."""

from collections import deque

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Samples

SILENCE_RMS = 10 ** (-50 / 20)

_MIN_CORRELATION = 0.9


class Gap(np.ndarray[tuple[int], np.dtype[np.float32]]):
    """Silence that stands in for sound that never arrived, and so is not dead air."""


def gap(seconds: float) -> Samples:
    return np.zeros(max(round(seconds * SAMPLE_RATE), 0), np.float32).view(Gap)


class Tail:
    """The last audible second of a stream, by which a repeat of its end can be recognised."""

    def __init__(self) -> None:
        self._blocks: deque[Samples] = deque()
        self._silent_samples = 0

    def hear(self, block: Samples) -> None:
        if not len(block) or np.dot(block, block) < SILENCE_RMS**2 * len(block):
            self._silent_samples += len(block)
            return
        if self._silent_samples > SAMPLE_RATE:
            self._blocks.clear()
        elif self._silent_samples:
            self._blocks.append(np.zeros(self._silent_samples, np.float32))
        self._silent_samples = 0
        self._blocks.append(block[-SAMPLE_RATE:])
        while sum(map(len, self._blocks)) - len(self._blocks[0]) >= SAMPLE_RATE:
            self._blocks.popleft()

    def repeated(self, head: Samples) -> int:
        """Return how many of the first samples of `head` have been heard already."""
        probe = np.concatenate([np.empty(0), *self._blocks])[-SAMPLE_RATE:]
        if not SAMPLE_RATE // 10 <= len(probe) <= len(head):
            return 0
        size, wide = 1 << len(head).bit_length(), head.astype(float)
        dots = np.fft.irfft(np.fft.rfft(wide, size) * np.fft.rfft(probe, size).conj())
        energy = np.concatenate([[0], np.cumsum(wide**2)])
        energies = np.maximum(energy[len(probe) :] - energy[: -len(probe)], 1e-9)
        correlations = dots[: len(energies)] / np.sqrt(energies * np.dot(probe, probe))
        best = int(correlations.argmax())
        if correlations[best] < _MIN_CORRELATION:
            return 0
        return min(best + len(probe) + self._silent_samples, len(head))
