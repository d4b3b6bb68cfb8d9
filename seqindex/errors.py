"""Every error that seqindex raises on purpose. A message is one line, and names the cause."""


class SeqindexError(Exception):
    """The base of all errors below."""


class UsageError(SeqindexError, ValueError):
    """A wrong option, name or combination of them."""


class InputError(SeqindexError, ValueError):
    """A file, array or query that cannot be used: unreadable, silent, too short, past a limit."""


class StoreError(SeqindexError):
    """An index that is missing, too new, read-only or cannot be written."""


class DamagedIndexError(StoreError):
    """An index whose stored bytes are not what was written."""
