"""An index as searches see it: sources, frames, nearest vectors and models, all of one moment."""

from seqindex.reader.knn import Neighbours
from seqindex.reader.reader import IndexReader, open_reader
from seqindex.store.snapshot import FrameSpan

__all__ = ["FrameSpan", "IndexReader", "Neighbours", "open_reader"]
