"""Small things that every layer needs. This package imports only `seqindex.errors`."""
