"""A query may be a path, bytes or a file object, and a match turns into plain JSON."""

import io
import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

import seqindex
from seqindex import Airing, InputError, Match, UsageError, audio
from seqindex_tools.output.rows import csv_line, json_line
from sounds import cut, music


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("suffix", ["wav", "mp3", "m4a"])
def test_bytes_and_file_objects_give_the_matches_of_the_path(index_of, tmp_path, suffix):
    index, path = index_of(song=music(1, 12)), tmp_path / f"clip.{suffix}"
    audio.save(path, cut(music(1, 12), 3, 7))
    data, expected = path.read_bytes(), index.find(path)
    assert [round(match.start) for match in expected] == [3]
    past_a_header = io.BytesIO(b"header" + data)
    past_a_header.seek(6)
    with path.open("rb") as file:
        queries = [data, bytearray(data), io.BytesIO(data), Pipe(data), past_a_header, file]
        assert index.find_many(queries) == [expected] * len(queries)
    assert index.similar([data, Pipe(data)]) == index.similar([path, path])


def test_bytes_that_are_no_query_get_a_clear_error(index_of):
    index = index_of(song=music(1, 12))
    with pytest.raises(InputError, match="the query: not audio"):
        index.find(b"some text")
    with pytest.raises(InputError, match="the query: the file is empty"):
        index.find(b"")
    with pytest.raises(UsageError, match="'rb'"):
        index.find(io.StringIO("some text"))
    with pytest.raises(UsageError, match="one path"):
        index.find([b"RIFF"])


def test_an_index_of_arrays_takes_the_bytes_of_an_npy_file(tmp_path):
    def npy(array):
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    walk = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0)
    with seqindex.create(tmp_path / "walks.idx", features="raw") as index:
        index.add_array("walk", walk)
        assert index.find(npy(walk[100:140]), k=1) == index.find(walk[100:140], k=1)
        for broken in (npy(walk)[:200], npy(np.array([{}], object))):
            with pytest.raises(InputError, match=r"not a whole \.npy file"):
                index.find(broken)


def test_a_match_is_plain_json():
    time = datetime(2020, 5, 1, 6, 30, tzinfo=timezone(timedelta(hours=2)))
    airing = Airing(
        "a.wav", np.float32(1), 0.1 + 0.2, 0, 2, np.inf, alignment=np.eye(2), time=time, missing=((1.0, 2.0),)
    )
    fields = json.loads(json.dumps(airing.to_dict(), allow_nan=False))
    assert fields == airing.to_dict() and tuple(fields) == Airing.json_fields()
    assert (fields["end"], fields["distance"], fields["missing"]) == (0.3, None, [[1, 2]])
    assert datetime.fromisoformat(fields["time"]) == time
    assert airing.to_dict(alignment=True)["alignment"] == [[1, 0], [0, 1]]
    assert Match("a", 0, 1, 0, 1, 0.5, id=7).to_dict()["id"] == 7


def test_numbers_in_metadata_keep_every_digit():
    metadata = {"at": 1700000000.1234567, "more": [{"gain": 0.1 + 0.2}], "serial": 2**63 + 1}
    fields = Match("a", 0, 1, 0, 1, 0.5, metadata=metadata).to_dict()
    assert json.loads(json_line(fields))["metadata"] == metadata
    assert "1700000000.1234567" in csv_line(fields.values())
