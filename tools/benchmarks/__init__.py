"""Benchmarks, and the training of the shipped weights. Not part of the wheel."""
