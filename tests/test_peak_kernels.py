"""The kernels behind the spectral peaks, each against a slow and obvious twin."""

import itertools

import numpy as np
import pytest
from pytest import approx

from seqindex.features.default.peaks import WEIGHTS, query_spectrum
from seqindex.prefilter.peak_grid import PeakGrid, PeakRows, tables_of
from seqindex.search.detection.peak_evidence import best_lines, best_pitch, peak_statistics
from seqindex.search.detection.presence import present_frames
from sounds import cut, join, music, noisy, resampled

HERTZ = np.arange(1024) * 16_000 / 2048


def naive_spectrum(samples):
    """Return the salience and the contrast of every bin."""
    frames, padded = -(-len(samples) // 640), np.pad(samples.astype(float), (704, 3000))
    windows = np.array([padded[640 * frame :][:2048] * np.hanning(2049)[:-1] for frame in range(frames)])
    magnitudes = np.abs(np.fft.rfft(windows))[:, :1024] / 512 * (HERTZ > 0)

    def across(values):
        return np.array([np.convolve(row, np.ones(15) / 15, "same") for row in values])

    def over_time(values, radius, least):
        spans = [values[max(frame - radius, 0) : frame + radius + 1] for frame in range(frames)]
        return np.array([span.sum(0) / max(len(span), least) for span in spans])

    ratios = magnitudes / (across(magnitudes) + 2e-6 + 0.002 * magnitudes.mean(1, keepdims=True))
    change = ratios - over_time(ratios, 20, 21)
    contrast = change / (np.linalg.norm(change, axis=1, keepdims=True) + 0.5)
    mean, tilt = over_time(magnitudes, 20, 21), np.sqrt(HERTZ.clip(100, 3000) / 1000)
    loudness = (magnitudes - 0.7 * mean) / (
        across(mean) + ((mean * tilt).mean(1, keepdims=True) + 2e-6) / tilt
    )
    return (loudness + 25 * over_time(contrast, 2, 5)) * (HERTZ > 60) * (HERTZ < 7700), contrast


@pytest.mark.parametrize("seconds", [0.01, 0.3, 1.7, 4.1])
def test_peaks_are_the_most_salient_maxima_of_a_plain_spectrum(seconds):
    samples = noisy(cut(music(1, 5), 0, seconds), 20)
    (peaks, contrast), (salience, expected) = query_spectrum(samples), naive_spectrum(samples)
    assert contrast[:, 16:-16] == approx((expected * 512).clip(-127, 127)[:, 16:-16], abs=1.5)
    shared = wanted = 0
    for codes, row in zip(peaks, salience, strict=True):
        bins, strengths = codes[codes > 0] >> 6, codes[codes > 0] & 63
        maxima = [bin for bin in range(1, 1023) if row[bin] >= max(row[bin - 1], row[bin + 1], 1.07)]
        best = sorted(maxima, key=lambda bin: -row[bin])[:16]
        assert strengths == approx(12 * np.log2(row[bins]) - 0.5, abs=0.8)
        assert (np.diff(strengths.astype(int)) <= 0).all()
        shared, wanted = shared + len({*best} & {*bins.tolist()}), wanted + len(best)
    assert shared >= 0.93 * wanted  # A lane offers only three.


def test_silence_has_no_peaks_and_no_contrast():
    assert not any(each.any() for each in query_spectrum(np.zeros(20_000, np.float32)))


def test_a_row_holds_the_heaviest_bins_that_are_not_neighbours():
    peaks = query_spectrum(noisy(music(2, 1.9), 10))[0]
    for number, row in enumerate(PeakRows().embed([peaks], {})):
        codes = peaks[4 * number : 4 * number + 4].ravel()
        weights = np.convolve(np.bincount(codes >> 6, WEIGHTS[codes & 63], 1024), [1, 2, 1], "same")
        left = set((codes >> 6).tolist())
        for bin in row.tolist():
            assert weights[bin] == approx(max(weights[each] for each in left), abs=0.01)
            left -= {bin - 1, bin, bin + 1}


@pytest.mark.parametrize(("rows", "frames"), [(1, 3), (200, 30), (77, 130), (50, 256), (301, 601)])
def test_a_scan_is_a_cross_correlation(rows, frames):
    random = np.random.default_rng(rows)
    bins, contrast = random.integers(1024, size=(rows, 8)), random.integers(-60, 90, (frames, 1024), np.int8)
    pooled = np.pad(contrast, [(0, -frames % 4), (0, 0)]).reshape(-1, 4, 1024).sum(1, dtype=np.float32)
    table = np.rint(pooled * np.float32(1 / 4 / 2.7)).clip(-11, 15)
    deviation, table[:, 0] = np.sqrt(8 * (table**2).mean(1).sum()), 0
    scores = {
        start: sum(
            table[row, bins[start + row]].sum() for row in range(len(table)) if 0 <= start + row < rows
        )
        for start in range(-len(table) - 1, rows + 1)
    }
    expected = {s: v / deviation for s, v in scores.items() if v > 0 and scores[s - 1] < v >= scores[s + 1]}
    found = PeakGrid(bins.astype(np.uint16)).scan(tables_of(contrast), 0)
    whole = found.end_rows - found.first_rows == len(table)
    assert dict(zip(found.query_rows[whole].tolist(), found.scores[whole], strict=True)) == approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("pitch", [1.0, 1.3])
def test_the_statistics_are_sums_over_the_stored_peaks(pitch):
    peaks, (own, contrast) = query_spectrum(music(3, 3))[0], query_spectrum(noisy(music(3, 3), 0))
    evidence, first, end = np.empty(len(own), np.float32), 10, 50
    found = peak_statistics(contrast, own, peaks, np.arange(len(own)), first, end, pitch, evidence)
    bins = ((peaks >> 6).astype(np.float32) * np.float32(pitch) + np.float32(0.5)).astype(int)
    weights = WEIGHTS[peaks & 63] * (bins < 1024)
    cells = weights * (np.take_along_axis(contrast, bins % 1024, 1) / 16).clip(-1.8, 2.5)
    inside = (np.arange(len(own)) >= first) & (np.arange(len(own)) < end)

    def score(mask):
        return cells[mask].sum() / np.linalg.norm(weights[mask])

    def grouped(groups):
        return cells[inside].sum() / np.linalg.norm(
            np.bincount(groups[inside].ravel(), cells[inside].ravel())
        )

    blocks = np.broadcast_to((np.arange(len(own))[:, None] - first) // 8, bins.shape)
    assert evidence == approx(cells.sum(1) / np.sqrt((weights**2).sum(1) + 1), abs=1e-3)
    assert (*found[:7], found.outside_score) == approx(
        (
            score(inside),
            cells[inside].sum() / (weights[inside].sum() + 1),
            *map(grouped, (bins // 4, blocks, blocks * 1024 + bins // 4)),
            score(inside[:, None] & (bins >= 128)),
            score(inside[:, None] & (np.arange(16) >= 8)),
            score(~inside),
        ),
        abs=1e-2,
    )


@pytest.mark.parametrize("percent", [-2, 0, 1, 2])
def test_the_pitch_is_measured_finely(percent):
    peaks, contrast = query_spectrum(music(4, 5))[0], query_spectrum(resampled(music(4, 5), percent))[1]
    path = np.rint(np.arange(len(contrast)) * (1 + percent / 100)).astype(int)
    assert best_pitch(contrast, peaks, path, 0, len(path), 1.0) == approx(1 + percent / 100, abs=0.002)


@pytest.mark.parametrize("error", [-3, 0, 2])
def test_a_line_is_moved_onto_the_match_and_cut_to_it(error):
    peaks = query_spectrum(music(5, 20))[0]
    contrast = query_spectrum(noisy(join(music(6, 4), cut(music(5, 20), 8, 12), music(7, 2)), 0))[1]
    offsets, spans, scores = np.array([100 + error, 200]), np.empty((2, 2), int), np.empty(2)
    best_lines(contrast, np.tile(peaks, (2, 1)), np.array([0, 500, 1000]), offsets, spans, scores)
    assert (offsets[0], *spans[0]) == (100, approx(100, abs=3), approx(200, abs=3))
    assert scores[0] > 4 * scores[1]


@pytest.mark.parametrize("seed", range(8))
def test_presence_is_the_best_labelling_when_changes_cost(seed):
    logits = np.random.default_rng(seed).normal(0, 12, 9)

    def merit(labels):
        return logits @ labels - 14 * np.abs(np.diff(labels)).sum() + 7 * (labels[0] + labels[-1])

    best = max(itertools.product([0, 1], repeat=9), key=merit)
    assert present_frames(logits, np.zeros((9, 32), np.float32)).tolist() == list(map(bool, best))
