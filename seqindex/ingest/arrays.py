"""An array or a table on its way into a raw index."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqindex.base import limits
from seqindex.base.tables import TableOptions, is_table, read_table
from seqindex.base.types import Frames
from seqindex.base.validation import as_frames, load_array, warn_if_transposed
from seqindex.errors import InputError
from seqindex.features.base import Track
from seqindex.ingest.analysis import AnalysedSource, FrameBlock
from seqindex.ingest.identity import SourceTable
from seqindex.store.schema import FileSignature

_BLOCK_VALUES = 1 << 18


class AnalysedArray(AnalysedSource):
    """`data` is an array, a DataFrame or the `Path` of a file, and is only read when frames are asked for.

    It must be read in its turn, since the sources before it settle the dimensions and their names.
    """

    def __init__(
        self,
        name: str,
        data: Any,
        stamp: FileSignature | None,
        sources: SourceTable,
        track: Track,
        rate: float | None,
        options: TableOptions,
    ) -> None:
        super().__init__(name, rate, self._encoded(data, sources, track, options), stamp)

    def _encoded(
        self, data: Any, sources: SourceTable, track: Track, options: TableOptions
    ) -> Iterator[FrameBlock]:
        if is_table(data):
            data = self._table(data, sources, options)
        frames = as_frames(load_array(data) if isinstance(data, Path) else data, self.name, dims=sources.dims)
        advice = "arrays are (frames, dims), so transpose it or reduce it"
        limits.refuse_past(
            limits.DIMENSIONS, frames.shape[1], f"the number of dimensions of {self.name}", advice
        )
        if sources.dims is None:
            warn_if_transposed(frames, self.name)
        step = _BLOCK_VALUES // frames.shape[1]
        for start in range(0, len(frames), step):
            yield {track.name: track.encode(frames[start : start + step])}

    def _table(self, data: Any, sources: SourceTable, options: TableOptions) -> Frames:
        given = read_table(data, self.name, options)
        table = given.select(sources.columns, self.name)
        if table.frames.shape != given.frames.shape:
            raise InputError(
                f"{self.name} has the columns {', '.join(given.columns or ())}, and the index has only "
                f"{', '.join(table.columns or ())}: name those with --column (columns=)"
            )
        self.columns, self.row_times = table.columns, table.times
        if table.times:
            self.rate = 1 / table.times.step
        return table.frames
