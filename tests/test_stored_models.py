"""A reranker is given only the models that belong with it."""

from dataclasses import dataclass

import numpy as np
import pytest

import seqindex
from seqindex.plugin import Reranker, Scorer
from seqindex.reader.store_reader import _digest
from sounds import RATE, music
from stores import walk


class Difference(Scorer):
    """The distance is how far the first chunk's model is from the scorer's."""

    def __init__(self, value):
        self.value = value

    def score(self, candidates, limit):
        return np.array([abs(each.chunks()[0].model["value"] - self.value) for each in candidates], float)


def release(value, version):
    """Return one release of a plugin, whose chunk models hold `value`."""
    source = f"""
@dataclass(frozen=True, kw_only=True)
class Plugin(Reranker):
    {f"version = {version}" if version else ""}
    def prepare(self, query, context):
        return Difference(0)
    def fit_chunk(self, frames, context):
        return {{"value": np.array({value})}}"""
    exec(source, scope := dict(globals()))
    return scope["Plugin"]()


@pytest.mark.parametrize(("before", "after", "distance"), [(1, 2, 7), (None, None, 7), (1, 1, 5)])
def test_a_changed_plugin_gets_no_old_models_unless_it_keeps_its_version(tmp_path, before, after, distance):
    with seqindex.create(tmp_path, features="raw") as index:
        index.add_array("a", walk(0, 20))
        assert index.fit(release(5, before)) == 1
        assert index.fit(release(5, before)) == 0
        assert index.similar(walk(0, 20), reranker=release(7, after))[0].distance == distance


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("svr", "3c7a7be21f75a6c8b205a96e"),
        ("hmm", "a8245ff3799aca3e03d14c82"),
        ("lrt", "ad95fc88125d5147ad01f549"),
        ("histogram", "cab52a441be5a058a4495b62"),
    ],
)
def test_models_that_the_first_release_stored_keep_their_keys(name, digest):
    assert _digest(seqindex.reranker(name), "fit").hex() == digest


def test_labels_give_chunk_models_the_fit_of_the_scorer(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Counting(Reranker):
        def prepare(self, query, context):
            return Difference(context.model["value"])

        def fit_corpus(self, sample, context):
            return {"value": np.array(len(context.labels))}

        def fit_chunk(self, frames, context):
            return context.model

    with seqindex.create(tmp_path) as index:
        index.add_arrays(
            {seed: music(seed, 6) for seed in (1, 2)}, rate=RATE, metadata=lambda seed: {"of": seed}
        )
        index.fit(Counting())
        matches = index.similar(music(1, 5), rate=RATE, reranker=Counting(), labels="of")
        assert {match.distance for match in matches} == {0}
        ids = index.vectors().ids
        assert index.rerank(music(1, 5), ids, rate=RATE, reranker=None) == index.rerank(
            music(1, 5), ids, rate=RATE
        )
