import os
import subprocess
import sys

import numpy as np
import pytest

from seqindex.features.default import DefaultFeatures
from seqindex.kernels.jit import kernel
from seqindex.kernels.kmeans import assign, kmeans
from seqindex.kernels.matmul import add_product, pad_columns
from seqindex.kernels.simd import LANES, load, log, reduce_sum, store, transpose, zeros
from sounds import music

ANALYSE = """
import sys, numpy
from seqindex.features.default import DefaultFeatures
from seqindex.kernels.simd import LANES
tracks = DefaultFeatures(DefaultFeatures.shipped_weights()).analyse(numpy.load(sys.argv[1]))
numpy.savez(sys.argv[2], lanes=LANES, **tracks)
"""


@kernel
def logs_transposed(values):
    result = zeros(LANES, LANES)
    transpose(values, 3, values.shape[1], result, 0, LANES)
    for at in range(0, result.size, LANES):
        store(result, at, log(load(result, at)))
    return result, reduce_sum(load(result, 0))


def test_lanes_transpose_take_logarithms_and_add_up():
    values = np.exp(np.random.default_rng(0).uniform(-60, 60, (LANES, 40))).astype(np.float32)
    result, first_row = logs_transposed(values)
    assert result == pytest.approx(np.log(values[:, 3 : 3 + LANES].T), abs=1e-5)
    assert first_row == pytest.approx(result[0].sum(), abs=1e-3)
    assert result.ctypes.data % 64 == 0


@kernel
def product_added(left, right, result):
    add_product(left, right, result)


@pytest.mark.parametrize(("rows", "inner", "columns"), [(0, 3, 32), (1, 1, 1), (6, 33, 70), (13, 5, 64)])
def test_a_product_is_added_once_to_each_row(rows, inner, columns):
    random = np.random.default_rng(rows)
    left, right = random.random((rows, inner), np.float32), pad_columns(random.random((inner, columns)))
    result = np.ones((rows, right.shape[1]), np.float32)
    product_added(left, right, result)
    assert result == pytest.approx(1 + left @ right, rel=1e-5)


@pytest.mark.parametrize("count", [1, 16, 37])
def test_a_round_of_k_means_is_the_mean_of_the_nearest(count):
    random = np.random.default_rng(count)
    points = random.standard_normal((301, 7), np.float32)
    centroids = np.concatenate([points[:count], points[:1]])
    nearest = np.linalg.norm(points[:, None] - centroids, axis=2).argmin(1)
    assert assign(points, centroids).tolist() == nearest.tolist()
    means = [points[nearest == cell].mean(0) for cell in range(count)]
    assert kmeans(points, centroids, 1) == pytest.approx(np.array([*means, points[0]]), abs=1e-5)


def test_a_processor_with_narrow_vectors_stores_the_same_frames(tmp_path):
    np.save(tmp_path / "music.npy", samples := music(1, 6))
    command = [sys.executable, "-c", ANALYSE, tmp_path / "music.npy", tmp_path / "tracks.npz"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_CPU_NAME": "generic"})
    ours = DefaultFeatures(DefaultFeatures.shipped_weights()).analyse(samples)
    with np.load(tmp_path / "tracks.npz") as theirs:
        assert theirs["lanes"] == 8
        assert theirs["alignment"] == pytest.approx(ours["alignment"], abs=1e-3)
        assert theirs["timbre"] == pytest.approx(ours["timbre"], abs=0.1)
        assert (theirs["peaks"] == ours["peaks"]).mean() > 0.99
