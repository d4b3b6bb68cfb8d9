"""An index as searches see it: sources, frames, nearest vectors and models, all of one moment."""

from seqindex.archive.neighbours import Neighbours
from seqindex.archive.view import Archive, store_archive
from seqindex.store.snapshot import FrameSpan

__all__ = ["Archive", "Neighbours", "FrameSpan", "store_archive"]
