"""An index as a search sees it: the sources, frames, nearest vectors and models of one commit."""

from seqindex.reader.knn import Neighbours
from seqindex.reader.reader import IndexReader
from seqindex.reader.store_reader import StoreReader, open_reader
from seqindex.store.snapshot import FrameSpan

__all__ = ["FrameSpan", "IndexReader", "Neighbours", "StoreReader", "open_reader"]
