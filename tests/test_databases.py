"""The same tests run on each database. pgvector's need a server, which SEQINDEX_TEST_POSTGRES names."""

import os
import secrets
from contextlib import closing

import lancedb
import numpy as np
import psycopg
import pytest
from lancedb.expr import col
from psycopg import sql
from psycopg.rows import dict_row
from qdrant_client import QdrantClient, models

import seqindex
from seqindex import UsageError
from seqindex.databases import LanceDB, Pgvector, Qdrant, SyncReport
from textures import KINDS, RATE, take

WALKS = np.random.default_rng(0).normal(size=(8, 600, 3)).cumsum(axis=1)
QUERY = WALKS[7, 230:450]
AWKWARD = '\'); DROP TABLE chunks; -- "50%s" $1 {table} \\ é'


@pytest.fixture(params=[Pgvector, Qdrant, LanceDB])
def kind(request):
    return request.param


@pytest.fixture
def client(kind, tmp_path):
    if kind is LanceDB:
        yield lancedb.connect(tmp_path / "lance")
    elif kind is Qdrant:
        with closing(QdrantClient(":memory:")) as client:
            yield client
    else:
        server = os.environ.get("SEQINDEX_TEST_POSTGRES") or pytest.skip("SEQINDEX_TEST_POSTGRES is not set")
        name = f"seqindex_test_{secrets.token_hex(4)}"
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
            with psycopg.connect(server, dbname=name, row_factory=dict_row) as connection:
                yield connection
                assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            admin.execute(f"DROP DATABASE {name}")


@pytest.fixture
def index(tmp_path):
    with seqindex.create(tmp_path / "walks.idx", features="raw") as index:
        walks = {f"walk-{number}": frames for number, frames in enumerate(WALKS)}
        index.add_arrays(walks, metadata=lambda name: {"odd": int(name[-1]) % 2})
        yield index


def held_ids(table):
    return sorted(table.nearest(table.index.embed(QUERY), 1000, [], None))


def sources(matches):
    return {match.source for match in matches}


def test_sync_follows_the_index_and_search_reranks(kind, client, index):
    table = kind(index, client, "Chunks-1")
    with pytest.raises(UsageError, match="call sync"):
        table.search(QUERY)
    assert (table.sync(), table.sync()) == (SyncReport(24, 0), SyncReport(0, 0))
    matches = table.search(QUERY, k=3)
    assert (matches[0].source, matches[0].start, matches[0].end) == ("walk-7", 230, 450)
    assert matches == index.rerank(QUERY, index.vectors().ids, k=3, overlap=0)

    index.remove("walk-7")
    assert "walk-7" not in sources(table.search(QUERY))
    index.add_array("walk-1", np.vstack([WALKS[1], QUERY]))
    assert kind(index, client, "Chunks-1").sync() == SyncReport(2, 3)
    assert held_ids(table) == index.vectors().ids.tolist()
    assert [(match.source, match.start) for match in table.search(QUERY, k=1)] == [("walk-1", 600)]


def test_filters_apply_before_the_candidates_are_counted(kind, client, index):
    metadata = {AWKWARD: AWKWARD, "year": 2020.0, "tags": ["rain", True], "bad": ["\0\udce9", np.nan]}
    index.add_array(AWKWARD, WALKS[0] + 500, metadata=metadata)
    index.add_array("caf\udce9\0", WALKS[0] + 600, metadata={"year": "2020"})
    table = kind(index, client, "chunks")
    table.sync()
    index.add_array("walk-2", WALKS[2], metadata={"odd": None, "tags": "rain"})
    table.sync()
    filters = [{AWKWARD: AWKWARD}, {"year": 2020}, {"tags": "true"}, {"tags": "rain", "year": [1, "2020"]}]
    for where in *filters, {"odd": 0}, {"tags": "rain"}, {"bad": "\0\udce9"}, {"odd": []}, {"no": "such"}:
        expected = {source.name for source in index.sources(where=where)}
        assert sources(table.search(QUERY, where=where, candidates=3 * len(expected) or 1)) == expected

    own = {
        Pgvector: sql.SQL("source = {} OR false").format(AWKWARD),
        Qdrant: models.Filter(
            must=models.FieldCondition(key="source", match=models.MatchValue(value=AWKWARD))
        ),
        LanceDB: col("source") == AWKWARD,
    }[kind]
    assert sources(table.search(QUERY, filter=own, where={"year": 2020}, candidates=1)) == {AWKWARD}
    assert table.search(QUERY, filter=own, where={"odd": 1}) == []
    with pytest.raises(UsageError, match="filter is a str"):
        table.search(QUERY, filter="source = 'walk-1'")
    with pytest.raises(UsageError, match="table's name"):
        kind(index, client, AWKWARD)


def test_the_next_sync_finishes_one_that_was_interrupted(kind, client, index):
    class Interrupted(kind):
        def upsert(self, rows):
            super().upsert(rows)
            raise ConnectionError

    table = kind(index, client, "chunks")
    for _ in "the first sync", "a later one":
        index.add_array("brief", WALKS[0])
        with pytest.raises(ConnectionError):
            Interrupted(index, client, "chunks").sync()
        index.remove("brief")
        table.sync()
        assert held_ids(table) == index.vectors().ids.tolist()


def test_only_rebuild_replaces_a_table_and_never_one_of_the_users(kind, client, index):
    kind(index, client, "chunks").sync()
    other = kind(index, client, "chunks", whole=True, embedding="normalized")
    for call in other.sync, lambda: other.search(QUERY):
        with pytest.raises(UsageError, match="rebuild=True"):
            call()
    assert other.sync(rebuild=True) == SyncReport(8, 0)
    [match] = other.search(3 * WALKS[5] + 100, k=1, candidates=1)
    assert (match.source, match.distance) == ("walk-5", pytest.approx(0, abs=1e-3))
    with pytest.raises(UsageError, match="go together"):
        other.search(QUERY, reranker="dtw")

    with other.transaction():
        other.write_mark("The user's own table")
    with pytest.raises(UsageError, match="did not create it"):
        other.sync(rebuild=True)
    assert len(held_ids(other)) == 8


def test_sound_is_searched_by_what_it_sounds_like(kind, client, tmp_path):
    with seqindex.create(tmp_path / "sounds.idx") as index:
        table = kind(index, client, "sounds")
        assert table.sync() == SyncReport(0, 0)
        for seed in range(2):
            index.add_arrays({f"{name} {seed}": take(name, seed) for name in KINDS}, rate=RATE)
            table.sync()
        assert sources(table.search(take("barks", 9), rate=RATE, k=2, candidates=3)) == {"barks 0", "barks 1"}
