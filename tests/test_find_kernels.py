"""The kernels behind the default `find`, each against a slow and obvious twin."""

import numpy as np
import pytest
from pytest import approx

from seqindex.base.streams import cut
from seqindex.features.default import encoder, melspectrogram
from seqindex.features.default.evidence import NORM_PENALTY
from seqindex.features.registry import load_features, shipped_weights
from seqindex.features.stream import with_margins
from seqindex.prefilter.window_embedding import Windows
from seqindex.reader import Neighbours
from seqindex.search.detection.chaining import ChainTracker, LocalMatch
from seqindex.search.detection.line_fit import draw_lines
from seqindex.search.detection.local_alignment import WARP_PENALTY, align
from seqindex.search.detection.pieces import Piece
from seqindex.search.detection.tone_filter import variety_of
from seqindex.search.detection.voting import vote
from sounds import music, noisy

FEATURES = load_features("default", shipped_weights("default"))


def unit_frames(random, count):
    frames = random.standard_normal((count, 32)).astype(np.float32)
    return (
        frames
        * random.uniform(0.3, 1, (count, 1)).astype(np.float32)
        / np.linalg.norm(frames, axis=1)[:, None]
    )


def evidence_table(query, frames):
    return query @ frames.T - NORM_PENALTY * np.outer((query**2).sum(1), (frames**2).sum(1))


@pytest.mark.parametrize("length", [1, 639, 640, 12_345])
@pytest.mark.parametrize("pitch", [1.0, 1.04])
def test_band_power_is_a_windowed_fft_under_triangles(length, pitch):
    samples = np.random.default_rng(length).standard_normal(length).astype(np.float32)
    padded, hertz = np.pad(samples, (352, 2000)), np.fft.rfftfreq(1024, 1 / 16_000) * pitch
    triangles = [
        np.interp(hertz[:-1], melspectrogram.EDGES_HZ[b : b + 3], [0, 1, 0])
        for b in range(melspectrogram.BANDS)
    ]
    expected = [
        triangles @ np.abs(np.fft.rfft(padded[start : start + 1024] * np.hanning(1025)[:-1])[:-1] / 256) ** 2
        for start in range(0, -(-length // 640) * 640, 320)
    ]
    assert melspectrogram.pitched_power(samples, (pitch,))[0] == approx(
        np.array(expected), rel=1e-3, abs=1e-9
    )


@pytest.mark.parametrize("frames", [1, 13, 60])
def test_contrast_takes_out_the_mean_of_the_surrounding_second(frames):
    change, mean = encoder.contrast(np.random.default_rng(0).random((frames, 96), np.float32))
    expected = [(change + mean)[max(frame - 12, 0) : frame + 13].mean(0) for frame in range(frames)]
    assert mean == approx(np.stack(expected), abs=1e-5)


@pytest.mark.parametrize("frames", [1, 2, 7, 61])
def test_the_network_is_its_layers_in_numpy(frames):
    weights = {name: values.astype(float) for name, values in FEATURES.weights.items()}
    power = np.exp(np.random.default_rng(frames).normal(-8, 3, (2 * frames, 112))).astype(np.float32)

    def smoothed(values):
        return np.array([values[max(frame - 12, 0) : frame + 13].mean(0) for frame in range(frames)])

    def convolved(layer, values, spacing):
        padded = np.pad(values, [(spacing, spacing), (0, 0)])
        products = (padded[tap * spacing :][:frames] @ weights[f"{layer}.taps"][tap] for tap in range(3))
        return sum(products) + weights[f"{layer}.bias"]

    bands = (power[::2] + power[1::2])[:, 3:99].astype(float)
    near = np.exp(-0.5 * (np.subtract.outer(np.arange(96), np.arange(96)) / 6) ** 2)
    level = np.log1p(bands / (smoothed(bands) @ (0.7 * near / near.sum(0) + 0.01 / 96) + 1e-10))
    change = level - smoothed(level)
    hidden = (
        change @ weights["first.change"] + smoothed(level) @ weights["first.mean"] + weights["first.bias"]
    )
    trust = convolved("third", convolved("second", hidden.clip(0), 1).clip(0), 2)
    energy, direction = (change**2).mean(1, keepdims=True), convolved("direction", change, 1)
    length = (1 + np.tanh(trust)) / 2 * energy / (energy + encoder.STEADY)
    expected = length * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    assert FEATURES.network(power) == approx(expected, abs=1e-5)


@pytest.mark.parametrize("length", [1, 23, 150])
def test_a_window_is_a_projection_of_pooled_frames(length):
    frames, starts = unit_frames(np.random.default_rng(length), length), np.arange(-3, length, 2)
    padded = np.pad(frames, [(3, 24), (0, 0)])
    pooled = np.array([padded[start + 3 :][:24].reshape(12, 2, 32).sum(1).ravel() for start in starts])
    vectors = pooled @ FEATURES.weights["windows"]
    expected = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert Windows(FEATURES.weights).at(frames, starts) == approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_tones_have_little_variety_at_few_moments(seed):
    random = np.random.default_rng(seed)
    directions, steady = unit_frames(random, seed % 4 + 1), seed // 4 % 2
    levels = random.normal(size=(60, len(directions)))
    frames = ((np.sin(np.arange(60))[:, None] + 0.1 * levels if steady else levels) @ directions).astype("f4")
    asked, found = frames[5:55] + unit_frames(random, 50) / 20, frames[5:55]
    agreement, one, other = asked.T @ found, asked[2:] - asked[:-2], found[2:] - found[:-2]
    variety, table = agreement.trace() ** 2 / (agreement**2).sum(), one @ other.T
    lagged = sum(table.trace(lag) ** 2 for lag in range(-47, 48))
    is_tone = variety < 2.5 and table.trace() ** 4 / ((table.diagonal() ** 2).sum() * lagged) < 4
    assert variety_of(asked, frames, np.arange(5, 55, dtype="f4")) == (approx(variety, rel=1e-4), is_tone)
    assert is_tone == steady


@pytest.mark.parametrize("seed", range(8))
def test_cutting_blocks_is_slicing_the_whole(seed):
    random, whole = np.random.default_rng(seed), np.arange(50)
    spans = [(start, start + random.integers(20)) for start in np.sort(random.integers(70, size=9))] + [
        (69, None)
    ]
    found = cut(np.split(whole, np.sort(random.integers(50, size=6))), spans)
    assert [each.tolist() for each in found] == [whole[start:end].tolist() for start, end in spans]


@pytest.mark.parametrize("seed", range(4))
def test_frames_do_not_depend_on_blocks(seed):
    random = np.random.default_rng(seed)
    samples = noisy(music(seed, 12), 30)[: random.integers(100, 192_000)]
    blocks, size = np.split(samples, np.sort(random.integers(len(samples), size=9))), random.integers(10, 90)
    parts = [(FEATURES.analyse(each), lead) for each, _, lead in with_margins(FEATURES, blocks, size)]
    for name, whole in FEATURES.analyse(samples).items():
        joined = np.concatenate([frames[name][lead : lead + size] for frames, lead in parts])
        assert np.isclose(joined, whole, atol=1e-3).mean() >= (0.99 if name == "peaks" else 1)


@pytest.mark.parametrize("length", [1, 9, 10, 11, 17, 40])
def test_pieces_cover_every_frame_and_are_whole(length):
    found = Piece(0, length, np.arange(length, dtype=np.float32).reshape(1, -1, 1)).parts(10, 7)
    for piece in found:
        assert piece.variants.ravel().tolist() == list(
            range(piece.start_frame, piece.start_frame + min(10, length))
        )
    assert [piece.start_frame for piece in found] == sorted({*range(0, length - 9, 7), max(length - 10, 0)})


def best_local_total(gains):
    totals = {}
    for (i, j), gain in np.ndenumerate(gains):
        before = [0, totals.get((i - 1, j - 1), 0), totals.get((i - 1, j - 2), 0) - WARP_PENALTY]
        if i:
            before.append(max(totals.get((i - 2, j - 1), 0), 0) + gains[i - 1, j] - WARP_PENALTY)
        totals[i, j] = gain + max(before)
    return max(totals.values())


@pytest.mark.parametrize("seed", range(25))
def test_pruned_local_alignment_finds_the_best_path(seed):
    random = np.random.default_rng(seed)
    query = unit_frames(random, random.integers(1, 40))
    candidates = [unit_frames(random, random.integers(1, 70)) for _ in range(3)]
    candidates.append(query[np.sort(random.integers(len(query), size=len(query)))])
    least = random.uniform(0.05, 1)
    found = [
        (candidate, first, path[first:end].astype(int), evidence[first:end])
        for candidate, ends, path, evidence in align(
            query, np.concatenate(candidates), np.cumsum([0, *map(len, candidates)]), least
        )
        for first, end in enumerate(ends)
        if end
    ]
    for number, frames in enumerate(candidates):
        gains, totals, reached = evidence_table(query, frames), [], (0, 0)
        for _, first, path, evidence in (each for each in found if each[0] == number):
            assert evidence == approx(gains[first + np.arange(len(path)), path], abs=1e-5)
            assert set(np.diff(path)) <= {0, 1, 2} and first >= reached[0] and path[0] >= reached[1]
            reached = first + len(path), path[-1] + 1
            totals.append(evidence.sum() - WARP_PENALTY * (np.diff(path) != 1).sum())
        best = best_local_total(gains)
        assert max(totals, default=None) == (approx(best, abs=1e-4) if best > least else None)


@pytest.mark.parametrize("seed", range(10))
def test_votes_peak_where_most_agree(seed):
    random = np.random.default_rng(seed)
    sources, frames = random.integers(-1, 3, (12, 5)), random.integers(0, 90, (12, 5))
    distances, starts = np.sort(1.2 * random.random((12, 5), np.float32)), np.arange(12) * 3
    votes = [
        (
            sources[at],
            frames[at] - starts[at[0]],
            max(0.9, *distances[at[0]][sources[at[0]] >= 0]) + 0.02 - distances[at],
        )
        for at in zip(*np.nonzero(sources >= 0), strict=True)
    ]
    support = {
        (s, o): sum(w * max(1 - abs(o - p) / 6, 0) for t, p, w in votes if t == s) for s, o, _ in votes
    }
    peaks = [
        (s, o)
        for s, o in support
        if all(support[s, o] >= v for (t, p), v in support.items() if t == s and abs(o - p) < 6)
    ]
    found = list(vote(Neighbours(sources, frames, distances), starts, 6).pairs())
    assert set(found) <= set(support)
    assert [support[place] for place in found[:8]] == approx(
        sorted(map(support.get, peaks), reverse=True)[:8]
    )


def chained(*runs):
    """The query span of each chain, from runs given as (query start, query end, source start, source end)."""
    tracker = ChainTracker()
    for start, end, first, last in runs:
        path = np.linspace(first, last, end - start)
        tracker.add([LocalMatch(1, start, path, np.full(len(path), 0.3), 0.9, 0, 1.0, 1.0, 10.0)], start)
    return [chain.query_span for chain in tracker.open]


def test_runs_that_warp_into_a_pause_from_both_sides_are_one_chain():
    assert chained((125, 220, 100, 194), (200, 350, 156, 299)) == [(125, 350)]


def test_a_chain_takes_the_fuller_of_two_runs_that_add_as_much():
    tracker = ChainTracker()
    first, cut_off, full = (
        LocalMatch(1, start, np.arange(start, end, 1.0), np.full(end - start, 0.3), 0.9, 0, 1.0, 1.0, 10.0)
        for start, end in ((0, 100), (91, 150), (50, 150))
    )
    tracker.add([first], 0)
    tracker.add([cut_off, full], 50)
    assert [run.query_start for run in tracker.open[0].matches] == [0, 50]


def test_a_clip_that_starts_again_is_a_new_chain():
    assert chained((75, 100, 0, 24), (115, 155, 0, 39)) == [(75, 100), (115, 155)]


def test_a_straight_path_is_measured_on_its_diagonal():
    random = np.random.default_rng(0)
    frames = unit_frames(random, 120)
    query = frames[10:110] + unit_frames(random, 100) / 3
    query[70:] = unit_frames(random, 30)
    gains = evidence_table(query, frames[10:110]).diagonal()
    path, evidence = np.where(np.arange(100) < 70, [np.arange(10, 110), gains], [[np.nan], [0]]).astype("f4")
    lines = draw_lines(query, frames, (0, 120), np.array([70] + [0] * 99), path, evidence)
    found = frames[10:110]
    assert lines.matched == (0, 70)
    assert path == approx(np.arange(10, 110), abs=1e-3)
    assert lines.evidence == approx(gains, abs=1e-3)
    assert lines.dot == approx((query[:70] * found[:70]).sum(), abs=1e-3)
    assert lines.lengths == approx(
        np.linalg.norm(query[:70], axis=1) @ np.linalg.norm(found[:70], axis=1), abs=1e-3
    )
    assert lines.overlap_cosine == approx(
        np.vdot(query, found) / np.linalg.norm(query) / np.linalg.norm(found), abs=1e-3
    )


@pytest.mark.parametrize("long_part_first", [True, False])
def test_the_slope_of_an_edited_match_is_that_of_its_longest_part(long_part_first):
    frames, kink = unit_frames(np.random.default_rng(0), 300), 70 if long_part_first else 30
    steps = np.where((np.arange(100) < kink) == long_part_first, 1, 2)
    columns, ends = steps.cumsum() + 40 * (np.arange(100) >= kink), np.zeros(100, int)
    ends[[0, kink]] = kink, 100
    lines = draw_lines(frames[columns], frames, (0, 300), ends, columns.astype("f4"), np.ones(100, "f4"))
    assert (lines.number, lines.slope) == (2, approx(1, abs=0.01))
