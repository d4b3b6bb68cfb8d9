"""The conformance suite for extractors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Frames, Samples
from seqindex.features import registry
from seqindex.features.base import AudioFeatures
from seqindex.features.extractor import Extractor
from seqindex.features.stream import analyse_stream
from seqindex.prefilter.registry import embeddings_of
from seqindex.reranking.contract import Context, Locator
from seqindex.reranking.registry import resolve
from seqindex.testing.promises import require, run_checks

_TOLERANCE = 0.01
"""Frames count as equal if they differ by less than this share of their spread."""


def check_extractor(extractor: str | Extractor) -> None:
    """Raise `AssertionError`, naming the promise, unless the extractor keeps all those of the contract.

    Every array that it is given is read-only.
    """
    features = registry.new_features(
        registry.extractor(extractor) if isinstance(extractor, str) else extractor
    )
    assert isinstance(features, AudioFeatures)
    checks = [
        _makes_a_frame_for_each_started_hop,
        _copes_with_silence_and_full_scale,
        _tells_sounds_apart,
        _is_deterministic_on_any_thread,
        _ignores_where_blocks_are_cut,
        _names_installed_parts,
    ]
    run_checks(extractor, features, checks)


def _sound(length: int, seed: int = 0) -> Samples:
    """Make noisy notes whose level drifts, so that anything computed over a whole block changes with it."""
    random = np.random.default_rng(seed)
    notes = length // 2000 + 1
    pitches, levels = (random.uniform(*span, notes).repeat(2000)[:length] for span in [(100, 900), (0.2, 1)])
    tone = np.sin(2 * np.pi * pitches.cumsum() / SAMPLE_RATE) ** 3 + random.normal(0, 0.05, length)
    samples: Samples = (tone * levels * np.geomspace(0.5, 0.01, length)).astype(np.float32)
    return samples


def _frames(features: AudioFeatures, samples: Samples) -> Frames:
    """`analyse` itself refuses frames of the wrong shape, and values that are not finite."""
    samples.flags.writeable = False
    [frames] = features.analyse(samples).values()
    return frames


def _makes_a_frame_for_each_started_hop(features: AudioFeatures) -> None:
    hop = features.hop_samples
    lengths = {1, 2, hop - 1, hop, hop + 1, 2 * hop, 7 * hop + hop // 2, SAMPLE_RATE} - {0}
    dims = {_frames(features, _sound(length)).shape[1] for length in sorted(lengths)}
    require(len(dims) == 1, f"the number of dimensions varies: {sorted(dims)}")


def _copes_with_silence_and_full_scale(features: AudioFeatures) -> None:
    for length in 1, SAMPLE_RATE:
        for level in 0, 1e-30, 1:
            _frames(features, np.full(length, level, np.float32))
    _frames(features, np.pad(np.sign(_sound(SAMPLE_RATE)), SAMPLE_RATE))


def _tells_sounds_apart(features: AudioFeatures) -> None:
    track = features.tracks["alignment"]
    one, other = (track.encode(_frames(features, _sound(SAMPLE_RATE, seed))) for seed in (0, 1))
    require((one != other).any(), f"two sounds have the same frames, once stored as {track.dtype}")


def _is_deterministic_on_any_thread(features: AudioFeatures) -> None:
    sounds = [_sound(SAMPLE_RATE, seed) for seed in range(2)]
    first = [_frames(features, sound).copy() for sound in sounds]
    with ThreadPoolExecutor(2) as pool:
        again = list(pool.map(lambda sound: _frames(features, sound), sounds))
    require(all(map(np.array_equal, first, again)), "the same sound gave other frames the second time")


def _ignores_where_blocks_are_cut(features: AudioFeatures) -> None:
    chunk = features.chunk_frames
    samples = _sound((2 * chunk + features.margin_frames + chunk // 3) * features.hop_samples + 1)
    whole = _frames(features, samples)
    blocks = analyse_stream(features, [samples], block_frames=chunk)
    errors = np.abs(np.concatenate([frames for block in blocks for frames in block.values()]) - whole)
    [wrong] = np.nonzero((errors > _TOLERANCE * whole.std(axis=0) + 1e-6 * np.abs(whole).max()).any(axis=1))
    require(
        not len(wrong),
        f"frames {wrong[:5].tolist()} change when blocks are cut every {chunk} frames: raise margin_frames, "
        "and compute nothing over a whole block",
    )


def _names_installed_parts(features: AudioFeatures) -> None:
    embeddings_of(features)
    rerankers = {search: resolve(name) for search, name in features.default_rerankers.items()}
    scorer = rerankers["find"].prepare(_frames(features, _sound(SAMPLE_RATE)), Context())
    require(
        isinstance(scorer, Locator), f"{rerankers['find']!r} is the default of find, but locates no spans"
    )
