import shutil
from functools import partial
from pathlib import Path

import lancedb
import numpy as np
import pandas as pd
import pytest
from scipy import fft

import seqindex
from seqindex.errors import InputError, UsageError
from seqindex.lance import SequenceReranker
from seqindex.store import encoding
from seqindex.store.database import Put
from textures import KINDS, RATE, take

WALKS = np.random.default_rng(0).normal(size=(12, 600, 3)).cumsum(axis=1)
QUERY = WALKS[7, 230:450]


@pytest.fixture
def index(tmp_path):
    with seqindex.create(tmp_path / "walks.idx", features="raw") as index:
        for number, frames in enumerate(WALKS):
            index.add_array(f"walk-{number}", frames)
        yield index


def id_of(vectors, source, start):
    return next(
        id
        for id, *place in zip(vectors.ids, vectors.sources, vectors.starts, strict=True)
        if place == [source, start]
    )


def test_there_is_a_vector_for_each_chunk_or_source(index):
    chunks, whole = index.vectors(), index.vectors(whole=True)
    assert len({*chunks.ids, *whole.ids}) == len(chunks.vectors) + len(whole.vectors) == 36 + 12
    assert (chunks.starts[:4].tolist(), chunks.ends[:4].tolist()) == ([0, 256, 512, 0], [256, 512, 600, 256])
    np.testing.assert_array_equal(index.embed(WALKS[0, 256:512]), chunks.vectors[1])
    assert index.rerank(WALKS[3], whole.ids, reranker="dtw-whole")[0].id == whole.ids[3]
    assert len(index.vectors(where={"no": "such"}).ids) == 0


def test_a_match_may_reach_out_of_its_chunk(index):
    vectors = index.vectors()
    (match,) = index.rerank(QUERY, vectors.ids, k=1)
    assert (match.id, match.start, match.end, match.distance) == (id_of(vectors, "walk-7", 256), 230, 450, 0)


def test_removed_missing_and_repeated_ids_are_left_out(index):
    ids = index.vectors().ids
    index.remove(["walk-0"])
    matches = index.rerank(QUERY, [ids[0], -1, ids[3], ids[3]])
    assert [match.id for match in matches] == matches.to_pandas()["id"].tolist() == [ids[3]]
    for wrong in "7", 3, ids[3] + 100:
        with pytest.raises(InputError, match="expected one"):
            index.rerank(QUERY, [wrong])


def test_the_callers_own_keys_are_names_and_spans(index, caplog):
    index.add_array(41, WALKS[7] + 1, rate=100)
    keys = ["walk-2", ("walk-7", 0, 300), np.str_("walk-7"), [41, 2.3, 4.5], np.int64(41), "gone"]
    matches = index.rerank(QUERY, keys)
    assert {match.id for match in matches} == {"walk-2", ("walk-7", 0, 300), "walk-7", (41, 2.3, 4.5), 41}
    assert (matches[0].id, matches[0].start, matches[0].end) == ("walk-7", 230, 450)
    assert next(match for match in matches if match.id == ("walk-7", 0, 300)).end <= 300
    assert "'gone'" in caplog.text
    [match] = index.rerank(QUERY, [(41, 2.3, 4.5)], reranker="dtw-whole")
    [expected] = seqindex.rerank(QUERY, [QUERY + 1], reranker="dtw-whole")
    assert (match.start, match.end, match.distance) == (2.3, 4.5, pytest.approx(expected.distance))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([("walk-1", 700, 800)], "lasts 600 frames"),
        ([("walk-1", 5, 5)], "holds nothing"),
        ([("walk-1", 0, np.nan)], "holds nothing"),
        ([("walk-1", 5)], "a key is"),
        ([None], "a key is"),
        ("walk-1", "expected a list"),
        ([1 << 24], "both a source's name and an id"),
    ],
)
def test_a_wrong_key_is_named(index, keys, message):
    index.add_array(1 << 24, WALKS[0])
    with pytest.raises(seqindex.SeqindexError, match=message):
        index.rerank(QUERY, keys)


def test_overlap_leaves_one_match_for_a_span_that_two_chunks_reach(index):
    ids, query = index.vectors().ids, WALKS[7, 200:320]
    assert [match.distance for match in index.rerank(query, ids, k=2)] == [0, 0]
    first, second = index.rerank(query, ids, k=2, overlap=0)
    assert first.source != second.source or second.end <= first.start or first.end <= second.start
    assert index.rerank(query, [first.id]) == [first]


def test_a_table_has_its_own_times_and_no_match_crosses_a_gap(tmp_path):
    days = np.r_[0:200, 300:700]
    table = pd.DataFrame({"time": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "x": WALKS[0, :, 0]})
    with seqindex.create(tmp_path / "table.idx", features="raw") as index:
        index.add_array("table", table)
        vectors = index.vectors()
        assert (vectors.starts / 86400).tolist() == [0, 356, 612]
        [match] = index.rerank(
            WALKS[0, 250:300, 0], [("table", 350 * 86400, 400 * 86400)], reranker="dtw-whole"
        )
        assert (match.start, match.end, match.distance) == (350 * 86400, 400 * 86400, 0)
        [match] = index.rerank(WALKS[0, 180:220, 0], ["table"])
        assert match.end <= 200 * 86400 or match.start >= 300 * 86400


def test_the_vectors_of_arrays_are_cosine_coefficients_whatever_else_is_indexed(index):
    before = index.vectors()
    index.add_array("much more", np.tile(WALKS[0], (20, 1)) * 1000)
    index.compact()
    np.testing.assert_array_equal(index.vectors().vectors[:36], before.vectors)
    expected = fft.dct(QUERY.repeat(64, 0), axis=0, norm="ortho")[:32].ravel() / (64 * len(QUERY)) ** 0.5
    np.testing.assert_allclose(index.embed(QUERY, fit=before.fit), expected, atol=1e-4)
    np.testing.assert_allclose(index.embed(QUERY.repeat(100, 0)), expected, atol=1e-4)
    moved, plain = (index.embed(each, embedding="normalized") for each in (5 * QUERY + 9, QUERY))
    np.testing.assert_allclose(moved, plain, atol=1e-6)


@pytest.mark.parametrize(
    ("features", "embedding"), [("default", "summaries"), ("default", "histograms"), ("helen", "summaries")]
)
def test_the_vectors_of_sound_outlive_refits_until_the_user_asks(tmp_path, features, embedding):
    with seqindex.create(tmp_path / "index", features=features) as index:
        index.add_array("barks", take("barks", 0), rate=RATE)
        before = index.vectors(embedding=embedding)
        for kind in KINDS:
            index.add_array(f"more {kind}", take(kind, 1, 10), rate=RATE)
        index.remove("barks")
        index.compact()
    with seqindex.open(tmp_path / "index") as index:
        embed = partial(index.embed, take("barks", 0), rate=RATE, embedding=embedding, fit=before.fit)
        np.testing.assert_allclose(embed(), before.vectors[0], atol=1e-6)
        index.refit_vectors()
        if (features, embedding) == ("default", "summaries"):
            np.testing.assert_allclose(embed(), before.vectors[0], atol=1e-6)
            return
        for call in embed, partial(index.vectors, embedding=embedding, since=before.cursor):
            with pytest.raises(UsageError, match="export them again"):
                call()


def rows(vectors):
    columns = vectors.vectors.tolist(), vectors.sources, vectors.starts, vectors.ends
    return {
        id: (*row, vectors.metadata[row[1]]) for id, *row in zip(vectors.ids.tolist(), *columns, strict=True)
    }


@pytest.mark.parametrize("options", [{}, {"whole": True}, {"where": {"group": 1}}])
def test_applying_each_change_gives_a_full_export(tmp_path, options):
    random, lengths, copy, cursor = np.random.default_rng(0), {}, {}, None
    with seqindex.create(tmp_path / "index", features="raw") as index:
        for _ in range(60):
            name, action = int(random.integers(5)), random.choice(["grow", "tag", "replace", "remove"])
            if action == "remove" and lengths.pop(name, 0):
                index.remove(str(name))
            else:
                old = 0 if action == "replace" else lengths.get(name, 0)
                lengths[name] = old + (0 if action == "tag" and old else int(random.integers(1, 300)))
                metadata = {"group": int(random.integers(2))} if action == "tag" or not old else None
                frames = np.resize(WALKS[name], (lengths[name], 3))
                index.add_array(name, frames, metadata=metadata, replace=True)
            if random.random() < 0.4:
                change = index.vectors(since=cursor, **options)
                copy = {id: row for id, row in copy.items() if id not in change.removed}
                assert copy.keys().isdisjoint(change.ids.tolist())
                copy, cursor = copy | rows(change), change.cursor
                assert copy == rows(index.vectors(**options))


def test_an_export_holds_only_what_has_changed(index):
    everything = index.vectors()
    nothing = index.vectors(since=everything.cursor)
    assert (nothing.vectors.shape, len(nothing.removed), nothing.cursor) == ((0, 96), 0, everything.cursor)
    index.add_array("walk-1", np.tile(WALKS[1], (2, 1))[:800])
    index.remove("walk-2")
    index.compact()
    change = index.vectors(since=everything.cursor)
    assert (change.sources, change.starts.tolist()) == (["walk-1"] * 2, [512, 768])
    assert change.removed.tolist() == everything.ids[5:9].tolist()


def test_a_cursor_of_another_index_or_other_options_is_refused(index, tmp_path):
    shutil.copytree(index.path, tmp_path / "copy")
    index.add_array("one", WALKS[0])
    cursor = index.vectors().cursor
    with seqindex.open(tmp_path / "copy") as copy:
        copy.add_array("other", WALKS[1])
        with pytest.raises(UsageError, match="not of this index"):
            copy.vectors(since=cursor)
    for options in {"whole": True}, {"where": {"a": 1}}, {"embedding": "normalized"}, {"since": "yesterday"}:
        with pytest.raises(UsageError, match=r"export them again|expected the cursor"):
            index.vectors(**{"since": cursor} | options)


def test_a_damaged_history_is_never_taken_for_no_change(index):
    cursor = index.vectors().cursor
    index.remove("walk-0")
    index._store.database.write([Put(encoding.key(encoding.HISTORY, len(WALKS) + 1), b"damaged")])
    assert "past changes" in seqindex.check(index.path).rebuilt[0]
    with pytest.raises(UsageError, match="export them again"):
        index.vectors(since=cursor)


def test_an_index_of_format_1_is_exported_and_followed(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "data" / "format-1.zip", tmp_path)
    with seqindex.open(tmp_path) as index:
        first = index.vectors()
        index.compact()
        index.add_array("barks", take("barks", 0), rate=RATE)
        assert (len(first.ids), index.vectors(since=first.cursor).sources) == (6, ["barks"])


def test_lancedb_reranks_by_the_clip_that_its_query_names(index, tmp_path):
    vectors = index.vectors()
    rows = [
        {"id": id, "vector": vector} for id, vector in zip(vectors.ids.tolist(), vectors.vectors, strict=True)
    ]
    table = lancedb.connect(tmp_path / "lance").create_table("chunks", rows)
    np.save(tmp_path / "query.npy", QUERY)
    for reranker, text in (
        (SequenceReranker(index), str(tmp_path / "query.npy")),
        (SequenceReranker(index, query=QUERY, return_score="all"), "unused"),
    ):
        found = table.search(index.embed(QUERY)).limit(10).rerank(reranker, query_string=text).to_list()
        assert len(found) == 10 and found[0]["id"] == id_of(vectors, "walk-7", 256)
        expected = index.rerank(QUERY, [row["id"] for row in found])
        assert [-row["_relevance_score"] for row in found] == pytest.approx([m.distance for m in expected])
        assert ("_distance" in found[0]) == (reranker.score == "all")
    assert table.search(index.embed(QUERY)).where("id < 0").rerank(reranker, query_string="x").to_list() == []


def test_lancedb_reranks_rows_with_the_callers_own_vectors_and_keys(index, tmp_path):
    spans = [(name, start) for name in ("walk-3", "walk-7") for start in (0, 200, 200)]
    rows = [{"file": name, "from": start, "to": start + 300, "vector": [start, 1.0]} for name, start in spans]
    search = lancedb.connect(tmp_path / "lance").create_table("own", rows).search([0.0, 1.0])
    reranker = SequenceReranker(index, query=QUERY, column="file", span=("from", "to"))
    found = search.rerank(reranker, query_string="unused").to_list()
    assert len(found) == 6
    assert [(row["file"], row["from"], row["_relevance_score"]) for row in found[:2]] == [
        ("walk-7", 200, 0)
    ] * 2
