"""Checking the options that several searches share."""

from numbers import Real

from seqindex.errors import UsageError

PREFILTERS = ("embeddings", "histograms", "both")


def checked_prefilter(prefilter: str | None) -> str:
    if prefilter not in (None, *PREFILTERS):
        raise UsageError(f"prefilter is {prefilter!r}; expected one of {', '.join(PREFILTERS)}")
    return prefilter or "embeddings"


def checked_confidence(min_confidence: float | None) -> float:
    if min_confidence is None:
        return 0.5
    if not (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1):
        raise UsageError(f"min_confidence is {min_confidence!r}; expected a number from 0 to 1")
    return min_confidence
