from dataclasses import replace

import numpy as np
import pytest

import naive_sound
from seqindex.descriptors import texture
from seqindex.descriptors.codebook import histograms, train_codebook
from seqindex.descriptors.lda import discriminants
from seqindex.descriptors.linear import mean_and_deviation, principal_axes, unit, whitening
from seqindex.descriptors.texture_embedding import embed
from seqindex.features.default import timbre
from seqindex.features.default.melspectrogram import EDGES_HZ, band_power
from seqindex.features.helen import COLUMNS, HelenFeatures
from seqindex.features.registry import new_features
from seqindex.features.stream import analyse_stream
from seqindex.plugin import Candidate, Context
from seqindex_plugins.texture import Texture, _neighbourhoods
from textures import KINDS, RATE, take

CONTEXT = Context(has_timbre=True)


def stored(samples):
    return timbre.TIMBRE.decode(timbre.TIMBRE.encode(timbre.timbre_frames(band_power(samples))))


def sine(hertz, seconds=1):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)).astype(np.float32)


@pytest.mark.parametrize("length", [1, 16 * 640, 33_333])
def test_the_timbre_kernel_equals_its_twin(length):
    power = band_power(take("barks", 0)[:length])
    expected = naive_sound.timbre_frames(power, EDGES_HZ, timbre.COSINES)
    assert timbre.timbre_frames(power) == pytest.approx(expected, abs=0.01)


def test_gain_moves_only_the_level():
    loud, quiet = (timbre.timbre_frames(band_power(take("hiss", 0) * gain)) for gain in (1, 0.1))
    assert (loud - quiet)[:, timbre.LEVEL] * timbre.LEVEL_STEP_DB == pytest.approx(20, abs=0.01)
    assert loud[:, 1:] == pytest.approx(quiet[:, 1:], abs=0.05)


def test_partials_persist_and_noise_does_not():
    tone, noise = (stored(samples)[5:-5].mean(0) for samples in (sine(1500), take("hiss", 0)))
    assert tone[timbre.PERSISTENCE][2] > 90
    assert abs(noise[timbre.PERSISTENCE]).max() < 20
    assert tone[timbre.PEAKINESS][2] > noise[timbre.PEAKINESS][2] + 50


def test_a_timbre_frame_looks_back_no_further_than_its_margin():
    power = band_power(take("barks", 0))
    whole, part = timbre.timbre_frames(power), timbre.timbre_frames(power[40:100])
    assert part[timbre.MARGIN_FRAMES :] == pytest.approx(whole[20 + timbre.MARGIN_FRAMES : 50], abs=0.01)


@pytest.mark.parametrize("length", [1, 640, 1281, RATE])
def test_silence_has_finite_frames_and_a_vector(length):
    frames = stored(np.zeros(length, np.float32))
    assert (frames[:, timbre.LEVEL] == timbre.SILENT_LEVEL).all()
    assert np.linalg.norm(embed([frames], True, {})) == pytest.approx(1)


def test_the_texture_kernel_equals_its_twin():
    spans = [stored(take(kind, 0)) for kind in KINDS]
    spans += [stored(np.pad(take("barks", 1), RATE)), spans[0][:1], spans[0][2:7]]
    found = [np.zeros((len(spans), *shape), np.float32) for shape in ((5, 32), (2, 4, 7, 2), (60,), (2, 4))]
    texture._measure(np.concatenate(spans), np.cumsum([0, *map(len, spans)]), *found)
    for span, *parts in zip(spans, *found, strict=True):
        for part, expected in zip(parts, naive_sound.measure(span, texture._TO_LEVELS), strict=True):
            np.testing.assert_allclose(part, expected, rtol=1e-3, atol=1e-3)


def test_a_vector_does_not_depend_on_the_batch():
    spans = [stored(take(kind, seed, 1)) for kind in KINDS for seed in range(5)]
    alone = np.concatenate([embed([span], True, {}) for span in spans])
    np.testing.assert_allclose(embed(spans, True, {}), alone, atol=1e-6)


def test_the_vectors_that_indexes_and_databases_hold_stay_valid():
    """If this fails, the statistics or the shipped weights have changed, and need a new embedding name."""
    [vector] = embed([stored(take("barks", 0))], True, {})
    assert vector[:4] == pytest.approx([-0.074, 0.4044, -0.1985, 0.1409], abs=0.003)


def test_scraps_and_silence_do_not_skew_the_landmarks():
    spans = [stored(take(kind, seed, 1)) for kind in KINDS for seed in range(3)]
    junk = [span[-1:] for span in spans] + [stored(np.zeros(RATE, np.float32))] * 5
    clean, skewed = (Texture().fit_corpus(sample, CONTEXT)["landmarks"] for sample in (spans, junk + spans))
    np.testing.assert_array_equal(clean, skewed)


def test_the_cut_at_the_ends_of_a_steady_sound_is_no_part_of_its_texture():
    plain, padded = embed([stored(np.pad(take("hiss", 9), pad)) for pad in (0, 10 * 640)], True, {})
    assert plain @ padded > 0.98


def test_a_corpus_of_other_kinds_does_not_change_distances():
    barks, hisses = ([stored(take(kind, seed, 1)) for seed in range(50)] for kind in ("barks", "hiss"))
    context = replace(CONTEXT, model=Texture().fit_corpus(hisses, CONTEXT))
    distances = Texture().prepare(barks[0], context).score(list(map(Candidate, barks)), np.inf)
    vectors = embed(barks, True, {})
    np.testing.assert_allclose(distances, 1 - vectors @ vectors[0], atol=1e-6)


def test_landmarks_draw_a_kind_together():
    points = unit(np.random.default_rng(0).normal(np.eye(4, 64).repeat(50, 0), 0.07))
    means, radii = _neighbourhoods(points, points, points)
    assert means.reshape(4, 50, -1).var(1).sum() < 0.5 * points.reshape(4, 50, -1).var(1).sum()
    assert radii == pytest.approx(np.sort(1 - points @ points.T)[:, 1:8].mean(1))


def test_principal_axes_and_whitening_have_their_textbook_values():
    rows = np.random.default_rng(0).normal(7, [1, 5, 0], (4000, 3))
    centre, deviation = mean_and_deviation(rows)
    assert deviation == pytest.approx([1, 5, 1], rel=0.05)
    np.testing.assert_allclose(abs(principal_axes(rows - centre)), np.eye(3)[[1, 0, 2]], atol=0.02)
    mixed = (rows - centre)[:, :2] @ [[1, 2], [0, 1]]
    np.testing.assert_allclose(np.cov(mixed @ whitening(mixed, 0), rowvar=False), np.eye(2), atol=0.01)


@pytest.mark.parametrize("levels", [2, 5, 8])
def test_lbg_finds_the_clusters(levels):
    random = np.random.default_rng(0)
    centres = 10.0 * np.arange(levels)[:, None] * [1, -1]
    frames = (centres.repeat(50, 0) + random.normal(0, 0.3, (50 * levels, 2))).astype(np.float32)
    codebook = train_codebook(frames, levels)
    np.testing.assert_allclose(codebook[codebook[:, 0].argsort()], centres, atol=0.2)
    np.testing.assert_allclose(histograms([frames], codebook), 1 / levels)


def test_the_first_discriminant_is_the_one_that_tells_classes_apart():
    random = np.random.default_rng(0)
    groups = [random.normal(0, [5, 1, 1], (200, 3)) + np.array([0, shift, 0]) for shift in (0, 4, 100)]
    first = discriminants(groups, ["a", "b", None])[:, 0]
    assert abs(first[1]) > 0.99 * np.linalg.norm(first)


def helen(samples):
    frames = HelenFeatures().extract(samples)
    return dict(zip(COLUMNS, np.median(frames, axis=0), strict=True))


def test_helen_descriptors_have_their_textbook_values():
    tone, noise, barks = helen(sine(400)), helen(take("hiss", 0)), helen(take("barks", 0))
    expected = {"zero crossing rate": 0.05, "crest factor": 2**0.5, "spectral centroid": 0.4, "lag": 2.5}
    expected |= {"power": -9.03, "harmonic ratio": 0.96}
    assert {name: tone[name] for name in expected} == pytest.approx(expected, rel=0.03)
    for name in "noise likeness", "spectral spread", "spectral flux":
        assert noise[name] > tone[name] + 0.2
    assert noise["harmonic ratio"] < 0.2
    assert noise["pause rate"] == 0 < 0.5 < barks["pause rate"]
    assert noise["power variance"] < 1 < 100 < barks["power variance"]


def test_helen_frames_do_not_depend_on_blocks():
    features, samples = (
        new_features("helen"),
        np.concatenate([take("barks", 0), np.zeros(RATE + 7, np.float32)]),
    )
    blocks = [block["descriptors"] for block in analyse_stream(features, [samples], block_frames=30)]
    whole = features.analyse(samples)["descriptors"]
    assert whole.shape == (101, len(COLUMNS))
    np.testing.assert_allclose(np.concatenate(blocks), whole, rtol=1e-3, atol=1e-2)
