"""The stated limits. Each is far above real use, and input past one is refused at once."""

from seqindex.errors import InputError, SeqindexError

SHORTEST_SECONDS = 0.3
"""This applies to a query to `find`, and to a recording that it can match."""
QUERY_SECONDS = 3600
"""Longer sound is a stream, for `monitor`."""
QUERY_BYTES = 1 << 30
"""This applies to a query that has to be read into memory, such as one from a pipe."""
QUERY_FRAMES = 1_000_000
DIMENSIONS = 4096
K = 1_000_000
METADATA_BYTES = 65_536
"""This is the stored size of one source's metadata."""
NAME_CHARACTERS = 4096
FEEDS = 1000
"""One monitor follows at most this many feeds at once."""


def refuse_past(
    limit: float, found: float, what: str, advice: str, *, error: type[SeqindexError] = InputError
) -> None:
    """`what` names the quantity, such as "the number of dimensions of walk-17"."""
    if found > limit:
        raise error(f"{what} is {found:,.0f}, past the limit of {limit:,}: {advice}")
