"""This package measures searches against known answers, for `seqindex evaluate` and the benchmarks."""
