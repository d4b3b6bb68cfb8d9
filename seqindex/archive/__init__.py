"""An index as searches see it: sources, frames, nearest vectors and models, all of one moment."""

from seqindex.archive.neighbours import Neighbours
from seqindex.archive.view import Archive, store_archive
from seqindex.store.snapshot import Span

__all__ = ["Archive", "Neighbours", "Span", "store_archive"]
