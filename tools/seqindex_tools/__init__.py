"""The command line, reports and evaluation, built on the public API alone."""

try:
    import seqindex  # noqa: F401
except ImportError as error:  # The system is not supported, which needs no traceback.
    raise SystemExit(f"error: {error}") from None
