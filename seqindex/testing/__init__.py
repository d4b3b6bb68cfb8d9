"""The conformance suites for plugins. Call `check_reranker` or `check_extractor` from a test of your own."""

from seqindex.testing.extractors import check_extractor
from seqindex.testing.rerankers import check_reranker

__all__ = ["check_extractor", "check_reranker"]
