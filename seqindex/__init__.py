"""Search audio, and any other multidimensional sequence, by example."""
