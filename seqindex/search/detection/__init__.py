"""Calibrated search for copies of a sound: `find`, `monitor` and `repeats`."""
