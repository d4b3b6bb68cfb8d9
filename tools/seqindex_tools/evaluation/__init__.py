"""Measuring searches against known answers: `seqindex evaluate` and the benchmarks share this."""
