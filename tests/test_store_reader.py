"""What searches see of an index: frames, filters, nearest vectors, the fit and stored models."""

import mmap
from dataclasses import dataclass

import numpy as np
import pytest

from seqindex.base import limits
from seqindex.errors import InputError, UsageError
from seqindex.ingest import indexing
from seqindex.ingest.add import add_array, add_files
from seqindex.ingest.fit import fit_reranker
from seqindex.ingest.maintenance import compact, remove
from seqindex.prefilter import faiss_index
from seqindex.prefilter.faiss_index import FaissIndex
from seqindex.reader import corpus_fit, open_reader, segments
from seqindex.reader.listing import info, sources
from seqindex.reranking.contract import Reranker
from seqindex.store import encoding
from seqindex.store.store import Store
from stores import RATE, assert_holds, contents, keys, names, nearest_wholes, tune, walk


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "index", "raw")


def fill(store, tmp_path, count, frames):
    """Many walks in one call. Returns them by name."""
    arrays = {str(tmp_path / f"{seed:05}.npy"): walk(seed, frames) for seed in range(count)}
    for name, array in arrays.items():
        np.save(name, array)
    add_files(store, arrays)
    return arrays


def test_any_span_is_read_exactly_and_clipped(store):
    add_array(store, "a", array := walk(1, 700))
    with open_reader(store) as reader:
        for start, end in [(0, 700), (-9, 3), (255, 257), (256, 512), (699, 999), (700, 800), (9, 2)]:
            frames = reader.frames("alignment", 1, start, end)
            np.testing.assert_array_equal(frames, array[max(start, 0) : end])
            assert frames.flags.writeable and frames.flags.aligned


def test_a_reader_keeps_its_moment(store):
    add_array(store, "a", walk(1, 300))
    with open_reader(store) as reader:
        remove(store, ["a"])
        add_array(store, "b", walk(2, 300))
        compact(store)
        np.testing.assert_array_equal(reader.frames("alignment", 1), walk(1, 300))
        assert reader.neighbours("whole", np.zeros((1, 32), np.float32), 2).sources.tolist() == [[1, -1]]
    assert [source.id for source in sources(store)] == [2]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"year": 2020}, "ab"),
        ({"year": "2020"}, "ab"),
        ({"year": [2021, "2020"]}, "abc"),
        ({"year": 2020, "live": "true"}, "a"),
        ({"live": 1}, "c"),
        ({"live": True}, "a"),
        ({"gain": "2.50"}, "b"),
        ({"code": "7"}, ""),
        ({"tags": "rain"}, "c"),
        ({"unknown": 1}, ""),
    ],
)
def test_filters(store, where, expected):
    metadata = {
        "a": {"year": np.int64(2020), "live": True, "code": "007"},
        "b": {"year": "2020", "gain": 2.5},
        "c": {"year": 2021.0, "live": 1, "tags": ("rain", "wind")},
    }
    for seed, name in enumerate(metadata):
        add_array(store, name, walk(seed, 20), metadata=metadata[name])
    assert names(store, where) == sorted(nearest_wholes(store, walk(0, 20), where)) == list(expected)


def test_changing_returned_metadata_does_not_change_the_index(store):
    add_array(store, "a", walk(1, 9), metadata={"tags": ["x"]})
    sources(store)[0].metadata["tags"].append("y")
    assert sources(store)[0].metadata == {"tags": ["x"]}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"data": np.zeros((2, limits.DIMENSIONS + 1))}, InputError, "4,097.*limit"),
        ({"data": [[1.0], [np.nan]]}, InputError, "frame 1"),
        ({"metadata": {"notes": "x" * limits.METADATA_BYTES}}, UsageError, "metadata.*limit"),
        ({"metadata": {"when": object()}}, UsageError, "'when'"),
        ({"metadata": {1: 2}}, UsageError, "text keys"),
        ({"metadata": ["year"]}, UsageError, "expected a dict"),
        ({"name": "n" * (limits.NAME_CHARACTERS + 1)}, UsageError, "name.*limit"),
        ({"name": None}, UsageError, "name"),
        ({"rate": float("nan")}, UsageError, "rate"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(store, options, error, cause):
    with pytest.raises(error, match=cause):
        add_array(store, **{"name": "a", "data": walk(1, 9), **options})
    add_array(store, "b", walk(1, 9, dims=5))
    assert names(store) == ["b"]


def test_npy_files_must_be_numbers_of_the_indexs_width(store, tmp_path):
    np.save(tmp_path / "a.npy", walk(1, 50))
    np.save(tmp_path / "b.npy", walk(1, 50, dims=4))
    np.save(tmp_path / "c.npy", np.array([{}]))
    (tmp_path / "d.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    (tmp_path / "e.npy").touch()
    with pytest.raises(InputError, match=r"b\.npy has shape \(50, 4\).*3 more"):
        add_files(store, [tmp_path], rate=10)
    assert [source.duration for source in sources(store)] == [5]


@pytest.mark.parametrize(("rows", "dims"), [(1, 5), (3000, 7), (20_000, 7), (140_000, 8)])
def test_a_segment_of_any_size_agrees_with_a_full_scan(rows, dims, monkeypatch):
    monkeypatch.setattr(faiss_index, "_PRODUCT_ROWS", 10_000)
    vectors = np.random.default_rng(0).random((rows, dims), np.float32) * np.float32(100)
    segment = FaissIndex.build(lambda: np.array_split(vectors, min(rows, 3)), rows, coarse=False)
    queries, odd = vectors[:20], np.arange(rows) % 2 == 1
    exact = np.linalg.norm(queries[:, None] - vectors, axis=2)
    assert segment.search(queries, 1, 1e-9, None)[1][:, 0].tolist() == list(range(len(queries)))
    distances, found = segment.search(queries, 3, np.inf, np.packbits(~odd, bitorder="little"))
    assert not odd[found[found >= 0]].any()
    np.testing.assert_allclose(np.sqrt(distances[:, :rows]), np.sort(exact[:, ~odd])[:, :3], atol=0.6)
    np.testing.assert_allclose(np.concatenate(list(segment.vectors(~odd))), vectors[~odd], atol=0.2)


@pytest.mark.parametrize("rows", [1, 33, 3000, 20_000])
def test_a_coarse_segment_is_searched_in_place_by_its_rounded_vectors(rows, monkeypatch, tmp_path):
    monkeypatch.setattr(faiss_index, "_PRODUCT_ROWS", 10_000)
    vectors = np.random.default_rng(0).standard_normal((rows, 64), np.float32) / 8
    with (tmp_path / "segment").open("w+b") as file:
        FaissIndex.build(lambda: np.array_split(vectors, min(rows, 3)), rows, coarse=True, workers=2).save(
            file
        )
        file.flush()
        data = mmap.mmap(file.fileno(), 0)
    segment, queries, even = FaissIndex.load(data), vectors[:20], np.arange(rows) % 2 == 0
    assert segment.rows == rows
    assert segment.search(queries, 1, 1e-9, None)[1][:, 0].tolist() == list(range(len(queries)))
    levels = np.array([-1.51, -0.453, 0.453, 1.51]) / 8
    exact = 2 - 2 * queries @ levels[np.abs(vectors[..., None] - levels).argmin(2)].T
    for k in (3, 30):
        distances, found = segment.search(queries, k, np.inf, np.packbits(even, bitorder="little"))
        assert even[found[found >= 0]].all() and np.isinf(distances[found < 0]).all()
        np.testing.assert_allclose(distances[:, : even.sum()], np.sort(exact[:, even])[:, :k], atol=0.03)
    data[-64:] = bytes(64)  # The ids at the end of the last list.
    assert np.count_nonzero(segment.search(queries[:1], rows + 5000, np.inf, None)[1] == 0) > 1


def test_vectors_do_not_depend_on_the_blocks_they_are_made_in(store, monkeypatch):
    add_array(store, "a", array := walk(1, 5000))
    monkeypatch.setattr(corpus_fit, "_BLOCK_VALUES", 99)
    with store.snapshot() as snapshot, open_reader(store) as reader:
        for name, embedding in reader.embeddings.items():
            blocks = list(corpus_fit.FittedFrames(snapshot, snapshot.fit()).vectors(embedding, np.array([1])))
            whole = embedding.embed([array], reader.embedding_model(name))
            np.testing.assert_allclose(np.concatenate(blocks), whole, atol=1e-5)


@pytest.mark.parametrize("kept", [1, 30])
def test_a_filter_loses_no_neighbour(store, tmp_path, kept):
    arrays = fill(store, tmp_path, 200, 400)
    add_files(store, list(arrays)[-kept:], metadata={"kept": True})
    with open_reader(store, {"kept": True}) as reader:
        embedding, model = reader.embeddings["shapes-16"], reader.embedding_model("shapes-16")
        own = reader.neighbours("shapes-16", embedding.embed([walk(199, 400)], model), 1)
        foreign = reader.neighbours("shapes-16", embedding.embed([walk(0, 400)], model), 10)
    assert own.sources[:, 0].tolist() == [200] * 100
    assert own.start_frames[:90, 0].tolist() == list(range(0, 360, 4))
    assert (foreign.sources > 200 - kept).all()


def test_vectors_that_are_too_many_to_hold_give_the_same_segments(store, tmp_path, monkeypatch):
    arrays = fill(store, tmp_path, 5, 900)
    monkeypatch.setattr(segments, "_HELD_ROWS", 10)
    add_files(other := Store.create(tmp_path / "other", "raw"), arrays)
    for segment in (store.path / "segments").iterdir():
        assert segment.read_bytes() == (other.path / "segments" / segment.name).read_bytes()


def test_segments_stay_few_and_large_ones_are_left_alone(store, tmp_path, monkeypatch):
    for name, value in {"MIN_FLUSH_CHUNKS": 0, "_SMALL_ROWS": 1, "_YOUNG_CHUNKS": 0}.items():
        monkeypatch.setattr(indexing, name, value)
    arrays = fill(store, tmp_path, 100, 100)
    first = set((store.path / "segments").iterdir())
    for seed in range(100, 130):
        arrays[str(seed)] = walk(seed, 100)
        add_array(store, seed, arrays[str(seed)])
    assert first < set((store.path / "segments").iterdir())
    assert info(store).settings["segments"] <= 4 * len(first)
    assert all(nearest_wholes(store, array)[0] == name for name, array in arrays.items())
    compact(store)
    assert len(list((store.path / "segments").iterdir())) == len(first)


def test_compact_returns_the_space_and_keeps_nothing_removed(store, tmp_path):
    arrays = fill(store, tmp_path, 40, 2000)
    full = info(store).bytes
    remove(store, list(arrays)[:1])
    assert compact(store) > 0
    assert walk(0, 4).tobytes() not in (store.path / "data.mdb").read_bytes()
    remove(store, list(arrays)[1:30])
    compact(store)
    assert info(store).bytes < 0.35 * full
    assert_holds(store, dict(list(arrays.items())[30:]))


def test_scaling_follows_a_corpus_that_is_built_file_by_file(tmp_path):
    store = Store.create(tmp_path / "index", "tavenard")
    add_array(store, "noise", np.random.default_rng(0).normal(0, 0.01, RATE), rate=RATE)
    for seed in range(12):
        add_array(store, seed, tune(seed, 4), rate=RATE)
    frames = np.concatenate(list(contents(store).values()))
    np.testing.assert_allclose([frames.mean(0) + 1, frames.std(0)], 1, atol=0.1)


FITTED = []


@dataclass(frozen=True, kw_only=True)
class Means(Reranker):
    power: int = 1

    def prepare(self, query, context):
        raise NotImplementedError

    def fit_chunk(self, frames, context):
        FITTED.append(len(frames))
        return {"mean": (frames**self.power).mean(0).astype(np.float32)}


@dataclass(frozen=True, kw_only=True)
class Centred(Means):
    def fit_corpus(self, sample, context):
        return {"mean": np.concatenate(sample).mean(0)}


def chunk_means(store, reranker, start, end):
    with open_reader(store) as reader:
        chunks = reader.candidate(reranker, 1, start, end).chunks()
        return {chunk.start_frame: chunk.model["mean"].tolist() for chunk in chunks}


def test_stored_models_are_the_ones_a_query_would_fit(store):
    add_array(store, "a", array := walk(1, 600))
    before = (store.path / "data.mdb").read_bytes()
    unstored = chunk_means(store, Means(), 300, 600)
    assert unstored == {-44: pytest.approx(array[256:512].mean(0)), 212: pytest.approx(array[512:].mean(0))}
    assert (store.path / "data.mdb").read_bytes() == before
    assert (fit_reranker(store, Means()), fit_reranker(store, Means())) == (3, 0)
    FITTED.clear()
    assert chunk_means(Store.open(store.path), Means(), 300, 600) == unstored
    assert not FITTED
    assert chunk_means(store, Means(power=2), 300, 600) != unstored


def test_models_go_with_the_chunks_and_the_fit_that_they_describe(store):
    add_array(store, "a", walk(1, 600))
    assert (fit_reranker(store, Means()), fit_reranker(store, Centred())) == (3, 4)
    add_array(store, "a", array := walk(1, 760))
    assert chunk_means(store, Means(), 512, 513) == {0: pytest.approx(array[512:].mean(0))}
    assert (fit_reranker(store, Means()), fit_reranker(store, Centred())) == (1, 4)
    remove(store, ["a"])
    assert (
        keys(store, encoding.MODEL)
        == keys(store, encoding.FITTED_MODEL)
        == keys(store, encoding.CORPUS_MODEL)
        == []
    )


def test_one_fit_always_has_the_same_sample(store, tmp_path):
    arrays = list(fill(store, tmp_path, 40, 100))
    with open_reader(store) as reader:
        fit, model = reader.fit, reader.corpus_model(Centred())
    remove(store, arrays[:1])
    add_array(store, arrays[1], walk(1, 150))
    with open_reader(Store.open(store.path)) as reader:
        assert reader.fit == fit
        np.testing.assert_array_equal(reader.corpus_model(Centred())["mean"], model["mean"])
