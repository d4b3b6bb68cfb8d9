"""One page, which works offline, on which to see and hear the matches."""

from seqindex_tools.report.page import write_report

__all__ = ["write_report"]
