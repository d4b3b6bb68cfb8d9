import os
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

from seqindex import rerank
from seqindex.base.text import printable
from seqindex.errors import UsageError
from seqindex.results import Match, Matches

FIELDS = ["source", "start", "end", "query_start", "query_end", "distance", "confidence"]
LATIN_1 = os.fsdecode(b"caf\xe9.wav")


def test_a_data_frame_has_the_fields_and_the_metadata():
    frame = Matches(
        [Match("a", 1, 2, 0, 1, 0.5, 0.9, {"start": "x"}), Match(LATIN_1, 3, 4, 0, 1, 0.7)]
    ).to_pandas()
    assert list(frame.columns) == [*FIELDS, "metadata.start"]
    assert list(frame.source) == ["a", LATIN_1]
    assert list(frame.start) == [1, 3]
    assert list(Matches().to_pandas().columns) == FIELDS


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(UsageError, match=r"seqindex\[pandas\]"):
        Matches().to_pandas()


def test_a_notebook_gets_a_short_table_of_text():
    page = Matches([Match("<b>&.wav", 1.0, 2.0, 0.0, 1.0, 0.5)] * 1200)._repr_html_()
    assert page.count("<td>&lt;b&gt;&amp;.wav</td><td>1.000</td>") == 50
    assert "the first 50 of 1,200 matches" in page
    assert "0 matches" in Matches()._repr_html_()


def test_a_match_plots_its_alignment():
    path = np.array([[0, 10], [1, 11.5], [2, 12]])
    axes = Match(r"/a/$\oops$.wav", 10, 12, 0, 2, 0.5, alignment=path).plot(Figure().add_subplot())
    axes.figure.draw_without_rendering()
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), path[:, ::-1])
    [ranked] = rerank([1, 2], [[1, 2]], alignments=True)
    assert ranked.plot(Figure().add_subplot()).get_xlabel() == "time in 0"
    with pytest.raises(UsageError, match="no alignment"):
        Match("a", 10, 12, 0, 2, 0.5).plot()


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("ラジオ é [b].wav", "ラジオ é [b].wav"),
        (LATIN_1, r"caf\xe9.wav"),
        ("a\nb\t\x1b[2J\x9b\u202e", r"a\nb\t\x1b[2J\x9b\u202e"),
    ],
)
def test_names_are_shown_as_one_line_of_text(name, shown):
    assert printable(name) == shown
