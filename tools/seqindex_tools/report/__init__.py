"""The page on which results are seen and heard: as one offline file, or in front of the server."""

from seqindex_tools.report.document import served_page
from seqindex_tools.report.offline import REPORT, write_report

__all__ = ["REPORT", "served_page", "write_report"]
