"""Pictures of results, for those who have matplotlib."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING

from seqindex.base.extras import import_extra
from seqindex.base.text import printable
from seqindex.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from seqindex.base.types import Floats


def plot_alignment(alignment: Floats | None, source: object, axes: Axes | None) -> Axes:
    """The alignment, over the straight line that a steady tempo would give."""
    if alignment is None:
        raise UsageError(
            "this match has no alignment: use a reranker that aligns, such as dtw, and in `rerank` "
            "pass alignments=True"
        )
    if axes is None:
        axes = import_extra("matplotlib.pyplot", extra="plot").figure().add_subplot()
    axes.plot(alignment[:, 1], alignment[:, 0])
    axes.plot(alignment[[0, -1], 1], alignment[[0, -1], 0], color="grey", linestyle=":", zorder=1)
    axes.set_xlabel(f"time in {printable(PurePath(str(source)).name)}", parse_math=False)
    axes.set_ylabel("time in the query")
    return axes
