import lancedb
import numpy as np
import pytest
from qdrant_client import QdrantClient, models

import seqindex
from seqindex.errors import InputError, UsageError
from seqindex.lance import SequenceReranker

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


def test_vectors_of_an_old_fit_are_refused(index):
    fit = index.vectors().fit
    index.embed(QUERY, fit=fit)
    index.add_array("much more", np.tile(WALKS[0], (100, 1)))
    with pytest.raises(UsageError, match="export them again"):
        index.embed(QUERY, fit=fit)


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


def test_qdrant_ids_are_reranked(index):
    vectors, client = index.vectors(), QdrantClient(":memory:")
    client.create_collection("chunks", models.VectorParams(size=vectors.vectors.shape[1], distance="Euclid"))
    client.upload_collection("chunks", vectors.vectors, ids=vectors.ids.tolist())
    points = client.query_points("chunks", index.embed(QUERY), limit=10).points
    best = index.rerank(QUERY, [point.id for point in points])[0]
    assert (best.source, best.start, best.end) == ("walk-7", 230, 450)
